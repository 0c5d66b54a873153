"""Large photos and camera passes with known animals, made from labelled 640-pixel tiles."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from wildlife_det.core.boxes import box_areas, clip_boxes
from wildlife_det.io.images import read_photo
from wildlife_det.labels.loading import load_data
from wildlife_det.labels.samples import Sample

TILE = 640
WATER = (70, 85, 90)


def validation_tiles(root: Path) -> list[Sample]:
    return load_data({"root": root}).splits["val"]


def join(tiles: Sequence[Sample], columns: int, margin: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The tiles side by side, ``margin`` from the left and top, and all their boxes."""
    rows = -(-len(tiles) // columns)
    pixels = np.full((margin[1] + rows * TILE, margin[0] + columns * TILE, 3), WATER, np.uint8)
    boxes = []
    for index, tile in enumerate(tiles):
        left, top = margin[0] + index % columns * TILE, margin[1] + index // columns * TILE
        pixels[top : top + tile.height, left : left + tile.width] = read_photo(tile.path).pixels
        boxes.append(tile.boxes + np.array([left, top] * 2, np.float32))
    return pixels, np.concatenate(boxes)


def shaking_pass(
    pixels: np.ndarray, boxes: np.ndarray, size: tuple[int, int], *, speed: float, seed: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Fly along a strip, ``speed`` pixels a frame, each frame thrown up to 20 pixels and 1.5 degrees off course.

    Yields:
        A frame, and the boxes and ids of the animals that are at least half inside it.
    """
    random = np.random.default_rng(seed)
    corners = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    for along in np.arange(0, pixels.shape[1], speed):
        centre = np.array([along, pixels.shape[0] / 2]) + random.uniform(-20, 20, 2)
        view = cv2.getRotationMatrix2D(tuple(centre), random.uniform(-1.5, 1.5), 1)
        view[:, 2] += np.array(size) / 2 - centre
        moved = corners @ view[:, :2].T + view[:, 2]
        whole = np.hstack([moved.min(axis=1), moved.max(axis=1)])
        seen = clip_boxes(whole, *size)
        ids = np.flatnonzero(box_areas(seen) >= box_areas(whole) / 2)
        left = max(0, int(along) - size[0])  # OpenCV warps images of up to 32,767 pixels
        view[:, 2] += view[:, 0] * left
        yield cv2.warpAffine(pixels[:, left : left + 2 * size[0]], view, size, borderValue=WATER), seen[ids], ids


def write_video(path: Path, frames: Iterable[np.ndarray], **options: str) -> None:
    """H.264 at 30 frames a second; ``options`` go to the encoder."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=30, options=options)
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.height, stream.width = pixels.shape[:2]
            planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())
