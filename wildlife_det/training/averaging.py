"""The moving average of the weights, which is what gets validated and saved."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import WeightAveraging
from torch import Tensor

from wildlife_det.core.errors import check_number
from wildlife_det.models.devices import memory_format

_STEPS_PER_UPDATE = 4


class MovingAverage(WeightAveraging):
    """Averages over about the last tenth of the steps so far, up to ``decay`` per step. A short run needs no tuning."""

    def __init__(self, *, decay: float = 0.9995) -> None:
        check_number("callbacks.ema.decay", decay, low=0, high=1)
        super().__init__(multi_avg_fn=partial(_blend, decay**_STEPS_PER_UPDATE))

    def should_update(self, step_idx: int | None = None, epoch_idx: int | None = None) -> bool:
        return step_idx is not None and step_idx % _STEPS_PER_UPDATE == 0

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._device = trainer.strategy.root_device  # the module is still on the CPU at this point
        # After fit the module holds the average. A kept copy would displace the weights of a checkpoint under test.
        self._average_model = None
        super().setup(trainer, pl_module, stage)
        if self._average_model is not None:
            self._average_model.to(memory_format=memory_format(self._device))

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if self._average_model is not None:  # otherwise the checkpoint's own weights are the average
            super().on_load_checkpoint(trainer, pl_module, checkpoint)


def _blend(most_decay: float, averages: Sequence[Tensor], currents: Sequence[Tensor], updates: Tensor | int) -> None:
    decay = min(most_decay, int(updates) / (int(updates) + 9))
    if averages[0].is_floating_point():
        torch._foreach_lerp_(list(averages), list(currents), 1 - decay)
    else:
        torch._foreach_copy_(list(averages), list(currents))
