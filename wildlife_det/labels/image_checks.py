"""One look at each image: whether it decodes, its size, its digest, a thumbnail, and when and where it was taken."""

import hashlib
import os
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image
from tqdm import tqdm

from wildlife_det.io.cache import recall, store
from wildlife_det.io.files import digest_file
from wildlife_det.io.images import UnreadableImageError, decode_photo, open_image
from wildlife_det.io.metadata import shot_of

Item = TypeVar("Item")
Result = TypeVar("Result")

THUMBNAIL_SIDE = 16
GREY_STEPS = 256  # a thumbnail keeps fractions of a grey level, since calm water differs by no more
SCAN = np.dtype(  # a fact that the photo does not record is NaN
    [
        ("stamp", "V16"),
        ("digest", "V16"),
        ("size", "i4", 2),
        ("blank", "?"),
        ("thumbnail", "u2", (THUMBNAIL_SIDE,) * 2),
        ("camera", "u4"),  # a checksum of its model, serial number and lens
        ("time", "f8"),  # seconds
        ("position", "f8", 2),  # longitude, latitude
        ("height_m", "f4"),
        ("angles", "f4", 3),  # yaw, pitch, roll
        ("focal_px", "f4"),
    ]
)
_DRAFT_SIDE = 128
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
    name, is_cached = f"scan-3-{_digest(os.fsencode(root)).hex()}", total_bytes >= _CACHE_FROM_BYTES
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


def unit_thumbnails(scans: np.ndarray) -> np.ndarray:
    """Thumbnails as rows whose dot products are their correlations."""
    rows = scans["thumbnail"].reshape(len(scans), THUMBNAIL_SIDE**2).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def _scan(path: Path) -> tuple[object, ...]:
    with open_image(path) as image:
        shot, photo = shot_of(image), decode_photo(path, image, long_side=_DRAFT_SIDE)
    size, grey = (photo.width, photo.height), Image.fromarray(photo.pixels).convert("L")
    darkest, lightest = grey.getextrema()
    thumbnail = grey.convert("F").resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR)
    return (
        bytes.fromhex(digest_file(path))[:16],
        size,
        darkest == lightest,
        np.asarray(thumbnail) * GREY_STEPS,
        zlib.crc32(ascii((shot.model, shot.serial, shot.lens)).encode()),
        shot.taken.replace(tzinfo=UTC).timestamp() if shot.taken else np.nan,
        shot.position or np.nan,
        shot.height_m or np.nan,
        shot.angles or (np.nan if shot.heading is None else (shot.heading, -90, 0)),
        shot.focal_in_pixels(size) or np.nan,
    )
