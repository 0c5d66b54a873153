"""Running a detector with torch."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wildlife_det.core.model_info import ModelInfo
from wildlife_det.models.detector import Detector, to_input
from wildlife_det.models.devices import choose_device, describe_device, has_bfloat16, memory_format
from wildlife_det.models.folding import fold_batch_norm
from wildlife_det.weights.networks import Network, load_network

# On a CPU, a pass over more pixels than this is slower per image: its maps no longer fit in the memory that is reused.
_CPU_PIXELS = 350_000


class TorchBackend:
    """A detector in evaluation mode, run on the device where it lies."""

    def __init__(self, detector: Network, info: ModelInfo) -> None:
        self.detector, self.info = detector, info
        self.device = next(detector.parameters()).device
        precision = "bf16" if getattr(detector, "precision", None) == torch.bfloat16 else "fp32"
        self.description = f"{describe_device(self.device)} with torch, in {precision}"

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = max(1, _CPU_PIXELS // (images.shape[1] * images.shape[2])) if self.device.type == "cpu" else len(images)
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            parts = torch.tensor(images, device=self.device).split(size)
            outputs = [self.detector.decode(self.detector(to_input(part))) for part in parts]
        boxes, scores = (torch.cat(each) for each in zip(*outputs, strict=True))
        return boxes.cpu().numpy(), scores.cpu().numpy()


def load(path: Path, *, device: str, allow: Collection[str]) -> TorchBackend:
    """Open a ``.safetensors`` file."""
    network, info = load_network(path, allow=allow)
    if isinstance(network, Detector):
        network = fold_batch_norm(network, info.image_size)
    return TorchBackend(placed(network, choose_device(device)), info)


def placed(network: Any, device: torch.device) -> Any:
    """A network on its device. A large pretrained one runs in bfloat16 on a CPU that has instructions for that."""
    if hasattr(network, "use_bfloat16") and device.type == "cpu" and has_bfloat16(device):
        network.use_bfloat16()
    return network.to(device, memory_format=memory_format(device))
