"""Runtimes that run a network. Each is imported only when a file of its kind is opened."""

import logging
from collections.abc import Collection
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.inference.backends import onnx, openvino, tensorrt
from wildlife_det.inference.two_stage import TwoStage
from wildlife_det.options.few_shot import FEW_SHOT
from wildlife_det.weights.finding import find_detector, find_weights

logger = logging.getLogger(__name__)


class Backend(Protocol):
    """A network that is ready to run. Its ``description`` names the device, the runtime and the precision."""

    info: ModelInfo
    description: str

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (B, H, W, 3) uint8 RGB to float32 boxes (B, N, 4) in input pixels and scores (B, N, classes)."""
        ...


def open_backend(weights: str | Path, *, device: str = "auto", allow: Collection[str] = ()) -> Backend:
    """Open anything that ``weights=`` may name, and log where it runs.

    Args:
        weights: A model file, a run or export folder, or the name of a bundled model.
        device: ``auto``, ``cpu``, ``cuda``, ``cuda:1``, ``mps`` and so on.
        allow: Full names of the user's own components that the weights may build.
    """
    path = find_weights(weights)
    backend = open_network(path, device=device, allow=allow)
    if backend.info.model.get("name") == FEW_SHOT:
        detector = open_network(find_detector(backend.info, path), device=device, allow=allow)
        backend = TwoStage(resized(detector, backend.info.model["detector_size"]), backend)
    logger.info(f"Running on {backend.description}.")
    return backend


def resized(backend: Backend, image_size: int) -> Backend:
    """The same backend, now run at this size if its network takes any."""
    if backend.info.takes_any_size:
        backend.info = replace(backend.info, image_size=image_size)
    return backend


def open_network(path: Path, *, device: str, allow: Collection[str] = ()) -> Backend:
    """Open the one network in a model file."""
    backend: Backend
    match path.suffix.lower():
        case ".safetensors":
            if find_spec("torch") is None:
                raise UserError(
                    f"{path.name} needs torch, which is not installed. Give an ONNX file that export wrote."
                )
            from wildlife_det.inference.backends import pytorch

            backend = pytorch.load(path, device=device, allow=allow)
        case ".onnx":
            backend = onnx.load(path, device=device)
        case ".xml":
            backend = openvino.load(path, device=device)
        case ".engine":
            backend = tensorrt.load(path, device=device)
        case _:
            raise UserError(
                f"weights={path} is not a model file. Give one that ends in .safetensors, .onnx, .xml, .engine."
                + " DetectionModule.load_from_checkpoint(path).save_weights writes one." * (path.suffix == ".ckpt")
            )
    return backend
