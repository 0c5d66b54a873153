"""Runtimes that run a network. Each is imported only when a file of its kind is opened."""

from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.weights.finding import find_weights

_MODULE_BY_SUFFIX = {".safetensors": "pytorch", ".onnx": "onnx", ".xml": "openvino", ".engine": "tensorrt"}


class Backend(Protocol):
    """A network that is ready to run."""

    info: ModelInfo

    def __call__(self, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (B, S, S, 3) uint8 RGB to float32 boxes (B, N, 4) in the square's pixels and scores (B, N, classes)."""
        ...


def open_backend(weights: str | Path, *, device: str = "auto", allow: Collection[str] = ()) -> Backend:
    """Open anything that ``weights=`` may name.

    Args:
        weights: A model file, a run or export folder, or the name of a bundled model.
        device: ``auto``, ``cpu``, ``cuda``, ``cuda:1`` and so on.
        allow: Full names of the user's own components that the weights may build.
    """
    path = find_weights(weights)
    if path.suffix.lower() not in _MODULE_BY_SUFFIX:
        raise UserError(f"weights={path} is not a model file. Give one that ends in {', '.join(_MODULE_BY_SUFFIX)}.")
    if path.suffix.lower() == ".safetensors" and find_spec("torch") is None:
        raise UserError(f"weights={weights} needs torch, which is not installed. Give an ONNX file that export wrote.")
    module = import_module(f"{__name__}.{_MODULE_BY_SUFFIX[path.suffix.lower()]}")
    return module.load(path, device=device, allow=allow)
