"""A small copy of an image that has no file, by which a result can show itself."""

from dataclasses import dataclass
from io import BytesIO
from typing import Self

import numpy as np
from PIL import Image

from wildlife_det.core.letterbox import resize
from wildlife_det.core.photo import Photo

PREVIEW_SIDE = 1280


@dataclass(frozen=True)
class Preview:
    """A JPEG of at most ``PREVIEW_SIDE`` pixels, so that thousands of results fit in memory, and the true size."""

    jpeg: bytes
    width: int
    height: int

    @classmethod
    def of(cls, photo: Photo) -> Self:
        """Reduce and compress a photo."""
        Image.fromarray(reduced(photo).pixels).save(file := BytesIO(), "JPEG", quality=90)
        return cls(file.getvalue(), photo.width, photo.height)

    def to_photo(self) -> Photo:
        """The reduced pixels."""
        return Photo(np.asarray(Image.open(BytesIO(self.jpeg))), self.width, self.height)


def reduced(photo: Photo) -> Photo:
    """The same photo with at most ``PREVIEW_SIDE`` pixels to a side."""
    height, width = photo.pixels.shape[:2]
    scale = min(1, PREVIEW_SIDE / max(width, height))
    pixels = resize(photo.pixels, max(1, round(width * scale)), max(1, round(height * scale)))
    return Photo(pixels, photo.width, photo.height)
