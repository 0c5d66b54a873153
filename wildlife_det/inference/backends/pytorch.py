"""Running a detector with torch."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch

from wildlife_det.core.model_info import ModelInfo
from wildlife_det.models.detector import Detector, to_input
from wildlife_det.models.devices import choose_device, describe_device, memory_format
from wildlife_det.models.folding import fold_batch_norm
from wildlife_det.weights.storage import load_detector

# On a CPU, a pass over more pixels than this is slower per image: its maps no longer fit in the memory that is reused.
_CPU_PIXELS = 350_000


class TorchBackend:
    """A detector in evaluation mode, run in float32 on the device where it lies."""

    def __init__(self, detector: Detector, info: ModelInfo) -> None:
        self.detector, self.info = detector, info
        self.device = next(detector.parameters()).device
        self.description = f"{describe_device(self.device)} with torch, in fp32"

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = max(1, _CPU_PIXELS // images.shape[1] ** 2) if self.device.type == "cpu" else len(images)
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            parts = torch.tensor(images, device=self.device).split(size)
            outputs = [self.detector.decode(self.detector(to_input(part))) for part in parts]
        boxes, scores = (torch.cat(each) for each in zip(*outputs, strict=True))
        return boxes.cpu().numpy(), scores.cpu().numpy()


def load(path: Path, *, device: str, allow: Collection[str]) -> TorchBackend:
    """Open a ``.safetensors`` file."""
    detector, info = load_detector(path, allow=allow)
    chosen = choose_device(device)
    detector = fold_batch_norm(detector, info.image_size).to(chosen, memory_format=memory_format(chosen))  # type: ignore[call-overload]
    return TorchBackend(detector, info)
