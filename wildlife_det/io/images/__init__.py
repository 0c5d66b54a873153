"""Reading images. Everything in the package sees the upright image, as 8-bit RGB."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from wildlife_det.core.errors import UserError
from wildlife_det.core.photo import Photo

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_IMAGE_PIXELS = 300_000_000

# Pillow warns from 89 megapixels, which survey cameras pass. Our own limit is checked on opening.
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_IMAGE_PIXELS)


class UnreadableImageError(UserError):
    """An image file that is missing, damaged or too large. ``reason`` says which, without the path."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read the image {self.path}: {self.reason}. Replace or remove it."


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image without decoding it. Any failure inside the block becomes an ``UnreadableImageError``."""
    too_large = f"it is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels"
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise UnreadableImageError(path, too_large)
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(path, too_large) from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError(path, "it is not an image") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImageError(path, getattr(error, "strerror", None) or str(error)) from error


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Width and height of an open image once its EXIF orientation is applied."""
    if image.format == "TIFF":  # Pillow has turned these already
        return image.size
    if image.format == "PNG" and "exif" not in image.info:  # asking for EXIF would decode the pixels
        return image.size
    turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.height, image.width) if turned else image.size


def read_size(path: Path) -> tuple[int, int]:
    """Upright width and height, from the file's header alone."""
    with open_image(path) as image:
        return upright_size(image)


def read_photo(path: Path, *, long_side: int | None = None) -> Photo:
    """Decode an image.

    Args:
        path: The file.
        long_side: Lets a JPEG be decoded at a half, a quarter or an eighth of its size, which is much faster,
            as long as its longer side keeps this many pixels.
    """
    with open_image(path) as image:
        width, height = upright_size(image)
        turns = image.format != "PNG" or "exif" in image.info  # as in upright_size
        if long_side is not None:
            scale = long_side / max(width, height)
            image.draft("RGB", (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        image.load()
        if turns:
            ImageOps.exif_transpose(image, in_place=True)
        return Photo(_as_rgb(image), width, height)


def read_for_network(path: Path, image_size: int, tile_size: int | None) -> Photo:
    """Decode an image at no more than the size that a network of this input size and tile size needs."""
    if tile_size is None:
        return read_photo(path, long_side=image_size)
    long_side = max(read_size(path)) * image_size // tile_size
    return read_photo(path, long_side=max(1, long_side - 2))  # the slack lets an odd size be halved too


def _as_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        # Deep grey images (thermal ones above all) use a narrow part of their range, so stretch what is used.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        grey = (values - values.min()) * (255 / max(float(np.ptp(values)), 1e-9))
        image = Image.fromarray(grey.round().astype(np.uint8))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
