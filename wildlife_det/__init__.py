"""Light wildlife detectors, from a few labelled images to a count.

Names load on first use, so that predicting from an exported model never imports torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# albumentations asks the network for updates when imported, unless told not to.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

if TYPE_CHECKING:
    from wildlife_det.analysis import compare_runs, load_runs
    from wildlife_det.api import audit, census, convert, evaluate, export_model, predict, profile, train
    from wildlife_det.core.detections import Detections
    from wildlife_det.core.errors import UserError
    from wildlife_det.inference.predictor import Predictor

__version__ = "0.1.0"
__all__ = [
    "Detections",
    "Predictor",
    "UserError",
    "audit",
    "census",
    "compare_runs",
    "convert",
    "evaluate",
    "export_model",
    "load_runs",
    "predict",
    "profile",
    "train",
]

_HOMES = {
    "Detections": "core.detections",
    "Predictor": "inference.predictor",
    "UserError": "core.errors",
    "compare_runs": "analysis",
    "load_runs": "analysis",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
