"""A network's size, arithmetic and speed."""

import statistics
import time
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from wildlife_det.models.detector import Detector, to_input
from wildlife_det.models.devices import memory_format
from wildlife_det.models.folding import fold_batch_norm


@torch.no_grad()
def count_gflops(detector: Detector, image_size: int) -> float:
    """Twice the multiply-adds of the convolutions and matrix products for one image, in billions."""
    with FlopCounterMode(display=False) as counter:
        detector.eval()(torch.zeros(1, 3, image_size, image_size))
    return counter.get_total_flops() / 1e9


@torch.no_grad()
def profile_detector(detector: Detector, image_size: int, *, device: str, seconds: float) -> dict[str, Any]:
    """What ``profile.json`` holds, for a detector on the CPU.

    The latency is the median over about ``seconds`` of one image through the folded network and its decoding, in
    float32 on ``device``.
    """
    folded = fold_batch_norm(detector, image_size).to(device, memory_format=memory_format(torch.device(device)))  # type: ignore[call-overload]
    image = to_input(torch.zeros(1, image_size, image_size, 3, dtype=torch.uint8, device=device))
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < seconds:  # the first pass warms up
        started = time.perf_counter()
        folded.decode(folded(image))[1].cpu()
        times.append(time.perf_counter() - started)
    latency = statistics.median(times[1:])
    return {
        "image_size": image_size,
        "parameters": sum(parameter.numel() for parameter in detector.parameters()),
        "gflops": round(count_gflops(detector, image_size), 4),
        "size_mb": round(sum(tensor.nbytes for tensor in detector.state_dict().values()) / 1e6, 2),
        "latency_ms": round(latency * 1000, 3),
        "fps": round(1 / latency, 2),
        "device": device,
    }
