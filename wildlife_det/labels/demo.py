"""Generated scenes of animal-like shapes, so that a first run needs no data. They are drawings, not wildlife."""

import logging
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from wildlife_det.core.boxes import pairwise_intersection
from wildlife_det.core.errors import UserError

logger = logging.getLogger(__name__)

CLASS_NAMES = ("grazer", "wader", "tortoise")
_COATS = ((225, 220, 210), (235, 130, 140), (95, 70, 45))
# Each class as ellipses (x, y, half width, half height, degrees) in a square of side 100.
_SHAPES = (
    ((45, 50, 30, 15, 0), (76, 33, 16, 6, -55), (88, 22, 11, 6, 25), (24, 74, 4, 20, 5), (66, 74, 4, 20, -5)),
    ((45, 48, 21, 12, -15), (63, 27, 4, 19, 10), (71, 9, 11, 5, 15), (42, 77, 2, 22, 0), (51, 77, 2, 22, -6)),
    ((45, 55, 33, 21, 0), (85, 60, 12, 7, -15), (26, 76, 7, 9, 0), (64, 76, 7, 9, 0)),
)


def write_scenes(folder: Path, *, train: int = 400, val: int = 60, seed: int = 0) -> Path:
    """Write a YOLO data set into a folder, unless it is there already, and return the folder."""
    if folder.exists():
        return folder
    generator = np.random.default_rng(seed)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            staged = Path(scratch, folder.name)
            _write_split(staged / "train", train, generator)
            _write_split(staged / "val", val, generator)
            (staged / "classes.txt").write_text("\n".join(CLASS_NAMES) + "\n", encoding="utf-8")
            staged.rename(folder)
    except OSError as error:
        if not folder.exists():  # otherwise a job beside this one wrote the same scenes first
            raise UserError(f"Cannot write the demo scenes to {folder}: {error.strerror}. Run elsewhere.") from error
    logger.info("Generated %d scenes in %s. They are drawings, not real animals.", train + val, folder)
    return folder


def _write_split(folder: Path, count: int, generator: np.random.Generator) -> None:
    (folder / "images").mkdir(parents=True)
    (folder / "labels").mkdir()
    for number in range(count):
        pixels, rows = _scene(generator)
        name = f"{folder.name}-scene{number:04d}"
        Image.fromarray(pixels).save(folder / "images" / f"{name}.jpg", quality=90)
        (folder / "labels" / f"{name}.txt").write_text("".join(rows), encoding="utf-8")


def _scene(generator: np.random.Generator, width: int = 320, height: int = 240) -> tuple[np.ndarray, list[str]]:
    """An RGB scene and its YOLO rows."""
    patches = generator.normal((135, 140, 85), 14, (6, 8, 3)) + generator.normal(0, 12, 3)
    canvas = cv2.resize(patches.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    for x, y in generator.integers((width, height), size=(8, 2)).tolist():
        cv2.circle(canvas, (x, y), int(generator.integers(4, 14)), generator.normal((70, 105, 55), 10).tolist(), -1)
    taken, rows = np.empty((0, 4)), []
    for _ in range(generator.integers(0, 7)):
        label, side = int(generator.integers(len(CLASS_NAMES))), int(generator.integers(50, 125))
        mask = _silhouette(label, side, generator)
        x, y = (int(generator.integers(room)) for room in (width - mask.shape[1], height - mask.shape[0]))
        box = np.array([[x, y, x + mask.shape[1], y + mask.shape[0]]])
        if pairwise_intersection(box, taken).sum() > 0.1 * mask.size:
            continue
        taken = np.vstack([taken, box])
        stripes = np.sin(np.arange(mask.shape[1]) * 60 / side)[None, :, None] > 0.2
        coat = generator.normal(_COATS[label], 12) * np.where(stripes & (label == 0), 0.25, 1.0)
        np.copyto(canvas[y : box[0, 3], x : box[0, 2]], coat, where=mask[..., None] > 0, casting="unsafe")
        fractions = np.array([x + mask.shape[1] / 2, y + mask.shape[0] / 2, *mask.shape[::-1]]) / ([width, height] * 2)
        rows.append(f"{label} {' '.join(f'{value:.6f}' for value in fractions)}\n")
    return (canvas + generator.normal(0, 5, (height, width, 1))).clip(0, 255).astype(np.uint8), rows


def _silhouette(label: int, side: int, generator: np.random.Generator) -> np.ndarray:
    mask = np.zeros((side, side), dtype=np.uint8)
    for *place, degrees in _SHAPES[label]:
        x, y, across, down = (max(1, round(value * side / 100)) for value in place)
        cv2.ellipse(mask, (x, y), (across, down), degrees + generator.normal(0, 6), 0, 360, (1,), -1)
    x, y, across, down = cv2.boundingRect(mask)
    return mask[y : y + down, x : x + across][:, :: generator.choice([-1, 1])]
