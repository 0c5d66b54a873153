"""What is written after each epoch: the history, the best weights and the checkpoint."""

import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from wildlife_det.core.errors import UserError
from wildlife_det.io.files import replacing, write_text
from wildlife_det.runs.folder import BEST_WEIGHTS, CHECKPOINT, HISTORY
from wildlife_det.training.module import DetectionModule
from wildlife_det.weights.storage import save_weights

logger = logging.getLogger(__name__)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Open a checkpoint without running any code from it."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises many kinds for a damaged file
        raise UserError(
            f"The checkpoint {path} is damaged. Start a new run from that folder's best weights, with weights=."
        ) from error


class WholeCheckpoints(TorchCheckpointIO):
    """Checkpoints are written all or nothing."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as partial:
            torch.save(checkpoint, partial)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class Recorder(Checkpoint):
    """Keeps the run folder up to date. The checkpoint goes last, so an epoch that it lacks is simply done again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.history: list[dict[str, Any]] = []
        self.validated: dict[str, torch.Tensor] = {}
        self.started = 0.0

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["callbacks"].pop("Timer", None)  # a resumed run gets its trainer.max_time anew
        checkpoint["finished_epochs"] = len(self.history)
        checkpoint["stopped_early"] = any(
            getattr(each, "stopped_epoch", 0) for each in trainer.early_stopping_callbacks
        )

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.started = time.perf_counter()
        if trainer.current_epoch + 1 == trainer.max_epochs:
            trainer.check_val_every_n_epoch = 1

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, DetectionModule)
        # The moving average is swapped in now, and out again before the scores are known.
        self.validated = {name: tensor.clone() for name, tensor in pl_module.detector.state_dict().items()}

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, DetectionModule)
        seconds = round(time.perf_counter() - self.started, 2)
        row: dict[str, Any] = {"epoch": trainer.current_epoch + 1, **pl_module.epoch_figures, "seconds": seconds}
        is_best = "map" in row and all((row["map"] or 0) >= (earlier.get("map") or 0) for earlier in self.history)
        self.history.append(row)
        if trainer.is_global_zero:
            if is_best:
                provenance = pl_module.info.provenance | {"epoch": row["epoch"], "val_map": row["map"]}
                info = replace(pl_module.info, threshold=row["threshold"], provenance=provenance)
                save_weights(self.folder / BEST_WEIGHTS, self.validated, info)
            try:
                write_text(self.folder / HISTORY, pd.DataFrame(self.history).to_csv(index=False))
            except PermissionError:  # Windows locks a file that a spreadsheet has open
                logger.warning(f"{HISTORY} is open in another program, so it is not up to date. Close it.")
            for each in trainer.loggers:
                each.log_metrics({name: value for name, value in row.items() if value is not None})
        trainer.save_checkpoint(self.folder / CHECKPOINT, weights_only=False)
