"""The photos of a split that is being scored."""

import logging
from collections.abc import Sequence

import numpy as np
from torch.utils.data import Dataset

from wildlife_det.core.photo import Photo
from wildlife_det.io.images import UnreadableImageError, read_for_network
from wildlife_det.labels.samples import Sample

logger = logging.getLogger(__name__)

_PHOTOS_AT_ONCE = 8
_PIXELS_AT_ONCE = 20_000_000


class ScoredPhotos(Dataset[tuple[int, Photo | None]]):
    """Whole photos with their indices, decoded as prediction decodes them; None for one that cannot be read."""

    def __init__(self, samples: Sequence[Sample], *, image_size: int, tile_size: int | None) -> None:
        self.samples = samples
        self.image_size, self.tile_size = image_size, tile_size
        largest = max(sample.width * sample.height for sample in samples) if tile_size else 1
        self.batch_size = int(np.clip(_PIXELS_AT_ONCE // largest, 1, _PHOTOS_AT_ONCE))

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[int, Photo | None]:
        try:
            return index, read_for_network(self.samples[index].path, self.image_size, self.tile_size)
        except UnreadableImageError as error:
            logger.warning("Scoring without %s: %s.", error.path, error.reason)
            return index, None
