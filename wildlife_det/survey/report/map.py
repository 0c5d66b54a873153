"""The report's map: a mosaic of the area counted in each photo, with outlines and animals over it. North is up."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from PIL import Image
from tqdm import tqdm

from wildlife_det.core.letterbox import resize
from wildlife_det.io.images import read_photo
from wildlife_det.survey.records import Census, View
from wildlife_det.survey.report.pictures import data_url, svg_area, svg_line

WIDTH = 1600
_HEIGHTS = (600, 1200)
_LEAST_SPAN_M = 30
_BACKGROUND = (238, 241, 236)


@dataclass(frozen=True)
class Chart:
    """A map ``WIDTH`` pixels wide. Shapes are SVG paths.

    Attributes:
        height: In pixels.
        mosaic: A data URL.
        parts: The ground counted in each file.
        routes: The flight paths of videos.
        dots: The animals, by label and by whether the position is only the drone's.
        bar: The scale bar's length in metres and in pixels.
        middle: The longitude and latitude of the map's middle.
    """

    height: int
    mosaic: str
    parts: list[tuple[View, str]]
    routes: list[str]
    dots: dict[tuple[int, bool], str]
    bar: tuple[float, float]
    middle: list[float]


def make_chart(census: Census) -> Chart | None:
    """The map, if anything has a position."""
    if census.ground is None:
        return None
    routes = [view.route for view in census.views if view.route is not None]
    placed = [(view, each) for view in census.views for each in view.animals if each.position is not None]
    outlines = shapely.get_coordinates([view.own_ground for view in census.views])
    points = np.vstack([outlines, *routes, *(np.array([each.position]) for _, each in placed)])
    middle, span = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).clip(min=_LEAST_SPAN_M) * 1.1
    height = int(np.clip(WIDTH * span[1] / span[0], *_HEIGHTS))
    scale = min(WIDTH / span[0], height / span[1])
    axes, origin = np.array([scale, -scale]), np.array([WIDTH, height]) / 2 - middle * [scale, -scale]

    def to_map(metres: np.ndarray) -> np.ndarray:
        return metres * axes + origin

    canvas = np.full((height, WIDTH, 3), _BACKGROUND, np.uint8)
    parts = [(view, shapely.transform(view.own_ground, to_map)) for view in census.views if view.own_ground.area]
    for view, part in tqdm(parts, desc="Mapping", unit="file", disable=None, leave=False):
        _paint(canvas, view, part, axes=axes, origin=origin)

    dots: dict[tuple[int, bool], list[str]] = {}
    for view, animal in placed:
        key = (int(view.file.found.labels[animal.index]), animal.placed_by == "drone")
        dots.setdefault(key, []).append(f"{svg_line(to_map(np.array([animal.position])))}h.01")
    decade = 10 ** np.floor(np.log10(WIDTH / 6 / scale))
    bar_m = max(step * decade for step in (1, 2, 5) if step * decade <= WIDTH / 5.99 / scale)
    return Chart(
        height=height,
        mosaic=data_url(Image.fromarray(canvas), quality=85),
        parts=[(view, svg_area(part)) for view, part in parts],
        routes=[svg_line(to_map(route)) for route in routes],
        dots={key: "".join(paths) for key, paths in sorted(dots.items())},
        bar=(float(bar_m), float(bar_m * scale)),
        middle=census.ground.to_degrees(middle[None])[0].tolist(),
    )


def _paint(canvas: np.ndarray, view: View, part: shapely.Geometry, *, axes: np.ndarray, origin: np.ndarray) -> None:
    """Fill a photo's part of the map with what the photo shows there."""
    left, top, right, bottom = part.bounds
    x, y = np.meshgrid(np.arange(int(left), int(right) + 1), np.arange(int(top), int(bottom) + 1))
    within = shapely.intersects_xy(part, x + 0.5, y + 0.5)
    camera, x, y = view.camera, x[within], y[within]
    if camera is None or not len(x):
        return
    zoom = min(1, 1.5 * axes[0] * camera.height / camera.focal_px)
    size = np.maximum(2, np.array(camera.size) * zoom).astype(int)
    pixels = cv2.blur(resize(read_photo(view.file.path, long_side=int(size.max())).pixels, *size.tolist()), (2, 2))
    seen = camera.to_pixels((np.column_stack([x, y]) + 0.5 - origin) / axes) * size / camera.size
    columns, rows = seen.clip(0, size - 1).astype(int).T
    canvas[y, x] = pixels[rows, columns]
