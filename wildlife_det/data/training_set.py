"""Augmented training squares. Each depends on the seed, the epoch and its place in the epoch, and on nothing else."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset, Sampler

from wildlife_det.core.boxes import box_centres
from wildlife_det.core.targets import PADDING, Targets
from wildlife_det.data.augment.layout import lay_out
from wildlife_det.data.augment.settings import AugmentSettings
from wildlife_det.data.augment.transforms import Transforms
from wildlife_det.data.photo_cache import SourceCache
from wildlife_det.labels.samples import Sample

Example = tuple[np.ndarray, np.ndarray, np.ndarray]


class Draw(NamedTuple):
    """One training square: the indices of its photo, or of a Mosaic's four, and the seed of its augmentation."""

    photos: tuple[int, ...]
    seed: int


def squares_per_photo(sample: Sample, tile_size: int | None) -> int:
    """One for a whole photo. For a tiled one, as many as it has tiles with animals, and one more."""
    if tile_size is None:
        return 1
    occupied = len(np.unique(box_centres(sample.boxes) // tile_size, axis=0))
    return min(occupied + 1, math.ceil(sample.width / tile_size) * math.ceil(sample.height / tile_size))


class EpochPlan(Sampler[Draw]):
    """Decides what each square of an epoch is made from.

    Args:
        repeats: Squares per photo.
        pool_size: Photos are used in random pools of this many, so that a pool can stay decoded in memory.
        min_size: A small data set is gone through several times, to make an epoch of at least this many squares.
        mosaic: The chance of a Mosaic.
        mosaic_epochs: Epochs from this one on have none.
        seed: The run's seed.
    """

    def __init__(
        self, repeats: Sequence[int], *, pool_size: int, min_size: int, mosaic: float, mosaic_epochs: int, seed: int
    ) -> None:
        self.repeats = np.array(repeats) * max(1, math.ceil(min_size / sum(repeats)))
        self.pool_size, self.mosaic, self.mosaic_epochs, self.seed = pool_size, mosaic, mosaic_epochs, seed
        self.epoch, self.rank, self.processes = 0, 0, 1

    def set_epoch(self, epoch: int) -> None:
        """Called by Lightning before each epoch."""
        self.epoch = epoch

    def __len__(self) -> int:
        return int(self.repeats.sum()) // self.processes

    def __iter__(self) -> Iterator[Draw]:
        generator = np.random.default_rng([self.seed, self.epoch])
        chance = self.mosaic if self.epoch < self.mosaic_epochs else 0
        shuffled = generator.permutation(len(self.repeats))
        draws = []
        for pool in np.array_split(shuffled, math.ceil(len(shuffled) / self.pool_size)):
            order = generator.permutation(np.repeat(pool, self.repeats[pool]))
            for photo in order.tolist():
                others = generator.choice(order, 3).tolist() if generator.random() < chance else []
                draws.append(Draw((photo, *others), int(generator.integers(2**32))))
        return iter(draws[self.rank :: self.processes][: len(self)])


class TrainingSquares(Dataset[Example]):
    """Makes the square of a ``Draw``."""

    def __init__(self, sources: SourceCache, settings: AugmentSettings, *, image_size: int, tiled: bool) -> None:
        self.sources, self.settings, self.image_size, self.tiled = sources, settings, image_size, tiled
        self.transforms = Transforms(settings)

    def __getitem__(self, draw: Draw) -> Example:
        sources = [self.sources[index] for index in draw.photos]
        generator = np.random.default_rng(draw.seed)
        laid_out = lay_out(sources, self.image_size, self.settings, generator, tiled=self.tiled)
        return self.transforms(*laid_out, seed=int(generator.integers(2**32)))


def collate(examples: Sequence[Example]) -> tuple[torch.Tensor, Targets]:
    """Squares (B, S, S, 3) as uint8, and their padded targets."""
    most = max(1, *(len(labels) for _, _, labels in examples))
    all_boxes = np.zeros((len(examples), most, 4), dtype=np.float32)
    all_labels = np.full((len(examples), most), PADDING, dtype=np.int64)
    for index, (_, boxes, labels) in enumerate(examples):
        all_boxes[index, : len(labels)], all_labels[index, : len(labels)] = boxes, labels
    squares = torch.from_numpy(np.stack([square for square, _, _ in examples]))
    return squares, Targets(torch.from_numpy(all_boxes), torch.from_numpy(all_labels))
