"""Choosing the device that torch computes on, in the same way for training and for predicting."""

import logging
import shutil
import warnings
from functools import cache

import torch

from wildlife_det.core.errors import UserError

_INSTALL = "with the command from https://pytorch.org/get-started/locally"

logger = logging.getLogger(__name__)


def choose_device(device: str = "auto") -> torch.device:
    """The device that ``device=`` names, once it has run a computation.

    ``auto`` is the first CUDA GPU that works, else Apple's GPU (``mps``), else the CPU. If that leaves an NVIDIA GPU
    unused, a warning gives the cause and the fix.
    """
    if device != "auto":
        if failure := _failure(device):
            advice = _gpu_advice() if device.startswith("cuda") and not usable_gpus() else None
            raise UserError(
                f"device={device} is not available on this computer ({failure}). {advice or 'Use device=auto.'}"
            )
        return torch.device(device)
    if gpus := usable_gpus(first_only=True):
        return torch.device("cuda", gpus[0])
    if torch.backends.mps.is_available() and not _failure("mps"):
        return torch.device("mps")
    if advice := _gpu_advice():
        _warn_once(advice)
    return torch.device("cpu")


def usable_gpus(*, first_only: bool = False) -> list[int]:
    """The numbers of the CUDA GPUs for which this build of torch has kernels.

    Trying a GPU takes some of its memory, which ``first_only`` spares the others.
    """
    usable = []
    with warnings.catch_warnings(action="ignore"):  # torch's own, on an old driver or GPU, run to many lines
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    for index in range(count):
        if not _failure(f"cuda:{index}"):
            usable.append(index)
            if first_only:
                break
    return usable


def describe_device(device: torch.device) -> str:
    """The device in words, such as ``cuda:0 (NVIDIA T4)``."""
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return {"cpu": "the CPU", "mps": "mps (Apple's GPU)"}.get(device.type, str(device))


def has_bfloat16(device: torch.device) -> bool:
    """Whether a device has instructions for bfloat16. Without them it is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels-last, which is faster, except on Apple's GPU: it has given wrong gradients there (pytorch#175189)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def _failure(device: str) -> str | None:
    """Why a device cannot compute, or None if it can. Allocating succeeds even where no kernel can run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (torch.ones(2, device=device) * 2).sum().item()
    except Exception as error:  # each kind of device raises its own
        return str(error).strip().partition("\n")[0][:100].rstrip(".") or type(error).__name__
    return None


def _gpu_advice() -> str | None:
    """Why torch can use no NVIDIA GPU although the computer has one, with the fix."""
    if torch.cuda.is_available():
        return (
            f"This build of torch cannot use the GPU ({_failure('cuda:0')}). If the GPU is an older one, such as a"
            f" GTX 10-series, P100 or V100, install a build for an older CUDA, such as 12.6, {_INSTALL}."
        )
    if not shutil.which("nvidia-smi"):  # it comes with NVIDIA's driver
        return None
    if torch.version.cuda is None:
        return (
            "This computer has an NVIDIA driver, but this build of torch has no CUDA. To use the GPU, run"
            f" pip uninstall torch torchvision, and install them again {_INSTALL}."
        )
    if torch.cuda.device_count():  # the driver lists a GPU, and CUDA does not start
        return f"NVIDIA's driver cannot run CUDA {torch.version.cuda}, which torch needs for the GPU. Update it."
    return None


@cache
def _warn_once(advice: str) -> None:
    logger.warning(f"Using the CPU. {advice}")
