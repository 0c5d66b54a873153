"""Predicting on many photos: threads decode the next batch and draw the last one while the network runs."""

import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePosixPath

from PIL import Image

from wildlife_det.core.detections import Detections
from wildlife_det.core.drawing import draw_detections
from wildlife_det.core.errors import UserError
from wildlife_det.core.photo import Photo
from wildlife_det.inference.predictor import Predictor
from wildlife_det.io.images import IMAGE_SUFFIXES, UnreadableImageError, read_photo, read_size
from wildlife_det.io.sources import check_connected
from wildlife_det.jobs.writers import Results
from wildlife_det.results import layout

_PICTURE_SIDE = 1600  # an annotated picture of a photo that is seen whole keeps at least this
_THREADS = min(8, os.cpu_count() or 1)
_BATCHES_AHEAD = max(1, _THREADS // 2)

log = logging.getLogger(__name__)


def predict_photos(predictor: Predictor, root: Path, names: Iterable[str], results: Results) -> Iterator[int]:
    """Add photos to the results, and yield how many each batch held.

    Checkpoints fall between batches. A resumed job so forms the same batches, and gets the same last digits.
    """
    annotate = results.settings.annotate
    pictures: deque[Future[None]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for batch in _decoded(predictor, root, names, pool):
            found = iter(predictor.detect([photo for photo in batch.values() if isinstance(photo, Photo)]))
            while pictures and (len(pictures) > len(batch) * (_BATCHES_AHEAD - 1) or results.checkpoint_due):
                pictures.popleft().result()
            if not pictures and results.checkpoint_due:
                results.checkpoint()
            for name, photo in batch.items():
                if isinstance(photo, str):
                    log.warning("%s failed: %s.", name, photo)
                    results.add_failure(name, photo)
                    continue
                results.add_photo(name, animals := next(found), photo.width, photo.height)
                if annotate is True or (annotate and len(animals)):
                    target = results.job.folder / layout.ANNOTATED / _picture_name(name)
                    pictures.append(pool.submit(_draw, root / name, photo, animals, target, predictor.info.tile_size))
            yield len(batch)
        for picture in pictures:
            picture.result()


def _decoded(
    predictor: Predictor, root: Path, names: Iterable[str], pool: ThreadPoolExecutor
) -> Iterator[dict[str, Photo | str]]:
    """Batches of photos by name; in place of one that failed, the reason."""

    def read(name: str) -> Photo | str:
        try:
            photo = predictor.read(root / name)
            predictor.windows(photo.width, photo.height)
        except UserError as error:
            check_connected(root)
            return error.reason if isinstance(error, UnreadableImageError) else str(error).rstrip(".")
        return photo

    pending: deque[dict[str, Future[Photo | str]]] = deque()
    for batch in chain(_batches(predictor, root, names), [[]] * _BATCHES_AHEAD):
        pending.append({name: pool.submit(read, name) for name in batch})
        if len(pending) > _BATCHES_AHEAD:
            yield {name: photo.result() for name, photo in pending.popleft().items()}


def _batches(predictor: Predictor, root: Path, names: Iterable[str]) -> Iterator[list[str]]:
    """Enough photos at a time to fill the network's batch, so that a photo of many tiles goes alone."""
    batch, inputs = [], 0
    for name in names:
        batch.append(name)
        tiles = 1
        if predictor.info.tile_size:
            with suppress(UserError):  # it is recorded when the photo is decoded
                tiles = len(predictor.windows(*read_size(root / name)))
        inputs += tiles
        if inputs >= predictor.batch_size:
            yield batch
            batch, inputs = [], 0
    if batch:
        yield batch


def _picture_name(name: str) -> str:
    """A JPEG's own name, and ``.jpg`` added to any other, in such a way that no two photos share a picture."""
    path = PurePosixPath(name.lower())
    keeps_name = path.suffix == ".jpg" and PurePosixPath(path.stem).suffix not in IMAGE_SUFFIXES
    return name if keeps_name else f"{name}.jpg"


def _draw(source: Path, photo: Photo, found: Detections, target: Path, tile_size: int | None) -> None:
    if photo.pixels.shape[1] < photo.width:
        with suppress(UnreadableImageError):  # a file that has just gone is drawn from the reduced copy
            photo = read_photo(source, long_side=None if tile_size else _PICTURE_SIDE)
    target.parent.mkdir(parents=True, exist_ok=True)
    drawn = draw_detections(photo.pixels, found, scale=photo.pixels.shape[1] / photo.width)
    Image.fromarray(drawn).save(target, "JPEG", quality=85)
