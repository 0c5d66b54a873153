"""One look at each image file: whether it decodes, its size, its digest and a thumbnail."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image
from tqdm import tqdm

from wildlife_det.io.cache import recall, store
from wildlife_det.io.images import UnreadableImageError, open_image, read_photo, upright_size

Item = TypeVar("Item")
Result = TypeVar("Result")

THUMBNAIL_SIDE = 16
GREY_STEPS = 256  # a thumbnail keeps fractions of a grey level, since calm water differs by no more
SCAN = np.dtype(
    [("stamp", "V16"), ("digest", "V16"), ("size", "i4", 2), ("blank", "?"), ("thumbnail", "u2", (THUMBNAIL_SIDE,) * 2)]
)
_DRAFT_SIDE = 80
_TURNS = {  # what makes an image upright, by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_CACHE_FROM_BYTES = 20_000_000
_THREADS_FROM_BYTES = 20_000  # of the average file; smaller ones decode faster than threads take turns


def scan_images(paths: Sequence[Path], root: Path) -> tuple[np.ndarray, dict[int, str]]:
    """A ``SCAN`` record for each image, and the reason for each index that cannot be read.

    Records of large sets are cached outside ``root``, and used again for files whose size and times are unchanged.
    """
    scans, failures, total_bytes = np.zeros(len(paths), SCAN), {}, 0
    for index, path in enumerate(paths):
        with suppress(OSError):  # decoding names the cause
            status = path.stat()
            total_bytes += status.st_size
            scans["stamp"][index] = _digest(
                ascii((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()
            )
    name, is_cached = f"scan-2-{_digest(os.fsencode(root)).hex()}", total_bytes >= _CACHE_FROM_BYTES
    if is_cached and (known := recall(name)) is not None:
        rows = {stamp: row for row, stamp in enumerate(known["stamp"].tolist())}
        for index, stamp in enumerate(scans["stamp"].tolist()):
            if stamp in rows:
                scans[index] = known[rows[stamp]]

    def scan(index: int) -> None:
        try:
            scans[index] = (scans["stamp"][index], *_scan(paths[index]))
        except UnreadableImageError as error:
            failures[index] = error.reason

    pending = np.flatnonzero(scans["size"][:, 0] == 0).tolist()
    map_images(scan, pending, "Checking images", threads=total_bytes > _THREADS_FROM_BYTES * len(paths))
    if is_cached and len(pending) > len(failures):
        store(name, scans, outside=root)
    return scans, failures


def map_images(work: Callable[[Item], Result], items: Sequence[Item], title: str, *, threads: bool) -> list[Result]:
    """Do some work on each item, with a progress bar once it takes a while. An interrupt waits for few items."""
    results = []
    with (
        ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
        tqdm(desc=title, total=len(items), delay=2, leave=False, disable=None) as bar,
    ):
        for start in range(0, len(items), 64):
            batch = items[start : start + 64]
            results += list(pool.map(work, batch) if threads else map(work, batch))
            bar.update(len(batch))
    return results


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def _scan(path: Path) -> tuple[bytes, tuple[int, int], bool, np.ndarray]:
    with open_image(path) as image:
        size, extent, turn = upright_size(image), None, None
        grey: Image.Image = image
        if image.format in ("JPEG", "MPO"):  # decoded small and without colour, which still reads the whole file
            _, extent = image.draft("L", (_DRAFT_SIDE, _DRAFT_SIDE)) or (None, None)
            turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
        else:
            grey = Image.fromarray(read_photo(path).pixels)
        grey = grey if grey.mode == "L" else grey.convert("L")
        darkest, lightest = grey.getextrema()
        thumbnail = grey.convert("F").resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR, extent)
        digest = _digest(path.read_bytes())
    upright = thumbnail if turn is None else thumbnail.transpose(turn)
    return digest, size, darkest == lightest, np.asarray(upright) * GREY_STEPS
