"""The LightningDataModule."""

import sys
from typing import Any

import cv2
import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from wildlife_det.data.augment.settings import AugmentSettings
from wildlife_det.data.photo_cache import SourceCache
from wildlife_det.data.training_set import EpochPlan, TrainingSquares, collate, squares_per_photo
from wildlife_det.data.validation_set import ScoredPhotos
from wildlife_det.labels.samples import LabelledData


class WildlifeDataModule(LightningDataModule):
    """Feeds augmented squares to training, and whole photos to validation.

    The arguments after ``data`` are the ``train`` options of the same names.
    """

    def __init__(
        self,
        data: LabelledData,
        *,
        augment: AugmentSettings,
        image_size: int,
        tile_size: int | None,
        batch_size: int,
        max_epochs: int,
        seed: int,
        workers: int = 0,
        cache_gb: float = 2.0,
        min_epoch_size: int = 0,
    ) -> None:
        super().__init__()
        self.batch_size, self.workers = batch_size, workers
        train = data.splits["train"]
        self.sources = SourceCache(
            train, image_size=image_size, tile_size=tile_size, most_zoom=augment.scale[1], budget_gb=cache_gb
        )
        self.squares = TrainingSquares(self.sources, augment, image_size=image_size, tiled=tile_size is not None)
        self.photos = ScoredPhotos(data.splits["val"], image_size=image_size, tile_size=tile_size)
        self.plan = EpochPlan(
            [squares_per_photo(sample, tile_size) for sample in train],
            pool_size=self.sources.capacity,
            min_size=max(min_epoch_size, batch_size),
            mosaic=augment.mosaic,
            mosaic_epochs=round(max_epochs * (1 - augment.mosaic_off)),
            seed=seed,
        )

    def setup(self, stage: str) -> None:
        self.sources.fill()
        if self.trainer is not None:
            self.plan.rank, self.plan.processes = self.trainer.global_rank, self.trainer.world_size

    def state_dict(self) -> dict[str, Any]:
        return {"next_epoch": self.plan.epoch + 1}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # On resuming, loader processes start work before Lightning first tells the plan its epoch.
        self.plan.epoch = state_dict["next_epoch"]

    def train_dataloader(self) -> DataLoader[Any]:
        return DataLoader(
            self.squares,
            batch_size=min(self.batch_size, len(self.plan)),
            sampler=self.plan,
            collate_fn=collate,
            drop_last=True,
            pin_memory=self.trainer is not None and self.trainer.strategy.root_device.type == "cuda",
            **self._worker_options(),
        )

    def val_dataloader(self) -> DataLoader[Any]:
        # Every process needs as many batches, so the last ones wrap around. Results are keyed by index, so each
        # photo is still scored once.
        size, processes = self.photos.batch_size, self.plan.processes
        indices = list(range(len(self.photos)))
        batches = [indices[start : start + size] for start in indices[::size]]
        own = [batches[number % len(batches)] for number in range(-(-len(batches) // processes) * processes)]
        return DataLoader(
            self.photos, batch_sampler=own[self.plan.rank :: processes], collate_fn=dict, **self._worker_options()
        )

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch if isinstance(batch, dict) else super().transfer_batch_to_device(batch, device, dataloader_idx)

    def first_batch(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The squares, boxes and labels that the plan's current epoch starts with."""
        return [self.squares[draw] for draw, _ in zip(self.plan, range(self.batch_size), strict=False)]

    def _worker_options(self) -> dict[str, Any]:
        if not self.workers:
            return {}
        return {
            "num_workers": self.workers,
            "persistent_workers": True,
            "worker_init_fn": _one_thread,
            "multiprocessing_context": "fork" if sys.platform == "linux" else None,  # shares the decoded photos
        }


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
