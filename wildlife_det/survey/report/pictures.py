"""The pictures inside the report: sampled photos, crops of animals, and outlines to lay over them."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from wildlife_det.core.boxes import box_centres, box_sizes
from wildlife_det.core.errors import UserError
from wildlife_det.io.images import read_photo
from wildlife_det.survey.records import Census, View

FrameReader = Callable[[Path, float], np.ndarray]  # the upright RGB frame of a video at a time in seconds

_MAX_CROPS = 96
_CROP_SIDE = 160
_LEAST_LONG_SIDE = 1600
_ANIMAL_SIDE = 32  # pixels that a small animal keeps when a photo is reduced for review
_MAX_REVIEW_PIXELS = 24_000_000


@dataclass(frozen=True)
class Crop:
    """A counted animal's picture, as a data URL."""

    picture: str
    label: int
    score: float
    file: str


@dataclass(frozen=True)
class Sheet:
    """A sampled photo, cut down to the area counted in it and a margin.

    Attributes:
        view: The photo.
        picture: A data URL.
        window: Left, top, width and height of the cut, in the photo's pixels.
        outline: That area, as an SVG path.
        boxes: Each detection's left, top, width and height, its label, and whether it is counted here.
    """

    view: View
    picture: str
    window: tuple[int, int, int, int]
    outline: str
    boxes: list[tuple[list[int], int, bool]]


def data_url(image: Image.Image, *, quality: int = 80) -> str:
    """An image as text for a page."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def svg_line(points: np.ndarray) -> str:
    """An SVG path through (N, 2) points."""
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())


def svg_area(shape: shapely.Geometry) -> str:
    """An SVG path of the rings of a polygon or several."""
    return "".join(
        f"{svg_line(shapely.get_coordinates(ring))}Z" for ring in shapely.get_rings(shapely.get_parts(shape))
    )


def review_sheets(census: Census, sampled: list[View]) -> Iterator[Sheet]:
    """One photo at a time, reduced only as far as the survey's smaller animals stay plain to see."""
    sides = np.concatenate([box_sizes(view.file.found.boxes).max(axis=1) for view in census.every_view])
    for_animals = _ANIMAL_SIDE / max(1, np.percentile(sides, 10)) if len(sides) else 1
    for view in sampled:
        assert view.own_pixels is not None
        file, margin = view.file, 0.03 * max(view.file.size)
        corners = np.array(view.own_pixels.bounds) + np.array([-margin, -margin, margin, margin])
        left, top, right, bottom = corners.clip(0, file.size * 2).round().astype(int).tolist()
        width, height = right - left, bottom - top
        wanted = max(for_animals, _LEAST_LONG_SIDE / max(width, height))
        scale = min(1, wanted, np.sqrt(_MAX_REVIEW_PIXELS / (width * height)))
        image = Image.fromarray(read_photo(file.path).pixels[top:bottom, left:right])
        image = image.resize((max(1, round(width * scale)), max(1, round(height * scale))), reducing_gap=2)
        own = {animal.index for animal in view.animals}
        boxes = np.hstack([file.found.boxes[:, :2], box_sizes(file.found.boxes)]).round().astype(int).tolist()
        marks = [(box, int(file.found.labels[index]), index in own) for index, box in enumerate(boxes)]
        yield Sheet(view, data_url(image), (left, top, width, height), svg_area(view.own_pixels), marks)


def animal_crops(census: Census, read_frame: FrameReader) -> list[Crop]:
    """Animals of each class, spread evenly from the most confident detection to the least."""
    by_class: dict[int, list[tuple[float, int, int]]] = {}
    views = census.every_view
    for number, view in enumerate(views):
        for animal in view.animals:
            label, score = view.file.found.labels[animal.index], view.file.found.scores[animal.index]
            by_class.setdefault(int(label), []).append((float(score), number, animal.index))
    chosen = []
    for label, animals in by_class.items():
        count = min(len(animals), max(4, min(_MAX_CROPS // 2, _MAX_CROPS // len(by_class))))
        ranked = sorted(animals)
        chosen += [(*ranked[place], label) for place in np.linspace(0, len(ranked) - 1, count).round().astype(int)]

    @lru_cache(maxsize=1)
    def picture(path: Path, time_s: float | None) -> Image.Image:
        return Image.fromarray(read_photo(path).pixels if time_s is None else read_frame(path, time_s))

    crops = []
    for score, number, index, label in sorted(chosen, key=lambda each: each[1]):
        file = views[number].file
        try:
            image = picture(file.path, None if file.times_s is None else float(file.times_s[index]))
        except UserError:  # a video that is damaged at that moment
            continue
        box = file.found.boxes[index]
        half = min(max(box_sizes(box).max() * 0.75, 16), min(file.size) / 2)
        x, y = box_centres(box).clip(half, np.array(file.size) - half).tolist()
        cut = image.crop((round(x - half), round(y - half), round(x + half), round(y + half)))
        crops.append(Crop(data_url(cut.resize((_CROP_SIDE, _CROP_SIDE))), label, score, file.name))
    return sorted(crops, key=lambda crop: (crop.label, -crop.score))
