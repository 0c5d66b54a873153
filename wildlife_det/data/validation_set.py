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


class LabelledPhoto:
    """A photo to score, with its labels. It is no dataclass, because Lightning takes those apart to move them.

    Attributes:
        sample: The file and its labels.
        class_names: What the labels' numbers stand for.
        photo: The pixels, or None if the file cannot be read.
    """

    def __init__(self, sample: Sample, class_names: tuple[str, ...], photo: Photo | None) -> None:
        self.sample, self.class_names, self.photo = sample, class_names, photo


class LabelledPhotos(Dataset[LabelledPhoto]):
    """The photos of a split with their labels. A batch is a list of them, because their sizes differ."""

    collate = list

    def __init__(self, photos: ScoredPhotos, class_names: tuple[str, ...]) -> None:
        self.photos, self.class_names = photos, class_names

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> LabelledPhoto:
        return LabelledPhoto(self.photos.samples[index], self.class_names, self.photos[index][1])
