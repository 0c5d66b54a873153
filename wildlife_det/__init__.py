"""Light wildlife detectors, from a few labelled images to a count.

Names load on first use, so that predicting need not import torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Unless told otherwise before they are imported, albumentations asks for updates and the hub's client reports its use.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# wandb, which timm imports, would send crash reports to its makers even when offline.
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

if TYPE_CHECKING:
    from wildlife_det.analysis import compare_runs, load_runs
    from wildlife_det.api.functions import (
        audit,
        build,
        census,
        convert,
        evaluate,
        events,
        export_model,
        heatmap,
        label,
        predict,
        profile,
        sweep,
        train,
    )
    from wildlife_det.core.detections import Detections
    from wildlife_det.core.errors import UserError
    from wildlife_det.data.datamodule import WildlifeDataModule
    from wildlife_det.evaluation.plots import plot_training_samples
    from wildlife_det.heat_maps.mapper import HeatMapper
    from wildlife_det.inference.predictor import Predictor
    from wildlife_det.training.averaging import MovingAverage
    from wildlife_det.training.cpu_tuning import CpuTuning
    from wildlife_det.training.mining import FalseAlarmMining
    from wildlife_det.training.module import DetectionModule

__version__ = "0.1.0"
__all__ = [
    "CpuTuning",
    "DetectionModule",
    "Detections",
    "FalseAlarmMining",
    "HeatMapper",
    "MovingAverage",
    "Predictor",
    "UserError",
    "WildlifeDataModule",
    "audit",
    "build",
    "census",
    "compare_runs",
    "convert",
    "evaluate",
    "events",
    "export_model",
    "heatmap",
    "label",
    "load_runs",
    "plot_training_samples",
    "predict",
    "profile",
    "sweep",
    "train",
]

_HOMES = {
    "CpuTuning": "training.cpu_tuning",
    "FalseAlarmMining": "training.mining",
    "DetectionModule": "training.module",
    "Detections": "core.detections",
    "HeatMapper": "heat_maps.mapper",
    "MovingAverage": "training.averaging",
    "Predictor": "inference.predictor",
    "UserError": "core.errors",
    "WildlifeDataModule": "data.datamodule",
    "compare_runs": "analysis",
    "load_runs": "analysis",
    "plot_training_samples": "evaluation.plots",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.functions')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
