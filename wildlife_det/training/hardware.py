"""Settings that depend on the computer: the device, the precision, loader workers and how devices work together."""

import os
import sys
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.strategies import DDPStrategy

from wildlife_det.core.errors import UserError, check_number
from wildlife_det.models.devices import choose_device, describe_device, has_bfloat16, usable_gpus
from wildlife_det.options.train import TrainerOptions
from wildlife_det.training.processes import cluster_environment, launched_processes


def resolve_trainer(trainer: TrainerOptions) -> dict[str, Any]:
    """The ``trainer`` options as Lightning's arguments, with every ``auto`` settled."""
    accelerator, devices = _choose_devices(trainer)
    processes = _count(devices) * trainer.num_nodes
    launched, options = launched_processes(processes), trainer.to_dict()
    options.update(accelerator=accelerator, devices=devices, plugins=[cluster_environment(processes)])
    if trainer.precision == "auto":
        options["precision"] = _best_precision(accelerator)
    if (launched > 1 or trainer.num_nodes > 1) and processes != launched:
        raise UserError(
            f"trainer.devices times trainer.num_nodes is {processes}, but torchrun or srun started"
            f" {launched} of this run's processes. Make them equal."
        )
    if processes > 1 and _in_notebook():
        raise UserError("A notebook cannot start a process per device. Use trainer.devices=1, or the command line.")
    if trainer.strategy == "auto" and processes > 1:
        # Lightning's plain ddp runs the command line again in each process, which would start a sweep anew.
        options["strategy"] = DDPStrategy(
            start_method="popen" if launched > 1 else "spawn",
            process_group_backend="gloo" if sys.platform == "win32" else None,
        )
    return options


def loader_workers(trainer: TrainerOptions) -> int:
    """Loader workers for each device. A CPU gets none, because the network uses its cores better."""
    accelerator, devices = _choose_devices(trainer)
    if accelerator == "cpu":
        return 0
    if sys.platform != "linux":  # without fork, each worker gets its own copy of the decoded photos
        return 2
    return min(8, (len(os.sched_getaffinity(0)) - 1) // _count(devices))


def describe_hardware(trainer: Trainer) -> str:
    """A trainer's device and precision in words."""
    precision = {"32-true": "float32", "16-mixed": "mixed float16", "bf16-mixed": "mixed bfloat16"}[trainer.precision]
    processes = trainer.num_devices * trainer.num_nodes
    others = f", the first of {processes} processes," if processes > 1 else ""
    return f"{describe_device(trainer.strategy.root_device)}{others} in {precision}"


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _choose_devices(trainer: TrainerOptions) -> tuple[str, int | list[int]]:
    """Lightning's ``accelerator`` and ``devices``. A GPU is chosen only if it can compute."""
    accelerator, devices = trainer.accelerator, trainer.devices
    if accelerator == "gpu":
        accelerator = "mps" if torch.backends.mps.is_available() else "cuda"
    if accelerator == "auto":
        accelerator = choose_device().type
    wanted = None if devices in ("auto", -1) else devices
    if wanted is not None:
        check_number("trainer.devices", _count(wanted), low=1, whole=True)
    if accelerator != "cuda":
        if accelerator == "mps":
            _check_device("mps", trainer)
        return accelerator, 1 if isinstance(devices, str) or devices == -1 else devices
    if not isinstance(wanted, list):
        usable = usable_gpus(first_only=wanted == 1) or [0]
        if isinstance(wanted, int) and wanted > len(usable):
            raise UserError(f"trainer.devices={wanted} is more than the GPUs that work here. Give fewer.")
        wanted = usable[:wanted] if isinstance(wanted, int) else usable
    _check_device(f"cuda:{wanted[0]}", trainer)
    return accelerator, wanted


def _check_device(device: str, trainer: TrainerOptions) -> None:
    try:
        choose_device(device)
    except UserError as error:
        message = str(error).replace(f"device={device}", f"device={trainer.accelerator}")
        raise UserError(message.replace("device=", "trainer.accelerator=")) from error


def _count(devices: Any) -> int:
    return len(devices) if isinstance(devices, list) else devices


def _best_precision(accelerator: str) -> str:
    if accelerator in ("cpu", "cuda") and has_bfloat16(torch.device(accelerator)):
        return "bf16-mixed"
    return "16-mixed" if accelerator == "cuda" else "32-true"
