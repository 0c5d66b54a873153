"""Telling boxes with keypoints from polygons, in YOLO rows that no ``kpt_shape`` describes."""

from collections.abc import Sequence

import numpy as np
import shapely

_MOST_ROWS = 2000  # a sample of this size settles it
_MARGIN = 0.15  # of a box's side; a tail or a hoof may lie this far outside


def have_keypoints(rows: Sequence[Sequence[float]]) -> bool | None:
    """Whether the values after each row's class are a box with points. None where they fit a polygon as well."""
    length = len(rows[0])
    if length < 6 or any(len(values) != length for values in rows):
        return False
    values = np.array(rows[:: len(rows) // _MOST_ROWS + 1])
    if length % 3 == 1 and np.isin(values[:, 6::3], (0, 1, 2)).all():  # visibility flags
        return True
    corners = _points(values, 0, 2)
    if length in (8, 9) and (abs(corners[:, ::2].sum(axis=1) - corners[:, 1::2].sum(axis=1)) < 0.002).all():
        return False  # oriented boxes, whose diagonals halve each other
    is_box = (abs(corners[:, 0] - 0.5) + corners[:, 1] / 2 <= 0.51).all(axis=1)
    held = max((is_box & _holds(values, _points(values, 4, step)) for step in (2, 3)[: 1 + (length > 6)]), key=np.sum)
    outlines = shapely.polygons(corners)
    is_tangled = ~shapely.is_valid(outlines)
    if held.mean() <= 0.75:
        return None if is_box.all() and is_tangled.mean() > 0.5 else False
    # Taken for a box, a polygon's first two corners may hold the other corners, but then also hold the second one.
    is_no_polygon = is_tangled | ~_holds(values, corners[:, 1:2])
    if (held & is_no_polygon).mean() > 0.2:
        return True if length >= 8 or len(rows) >= 5 else None
    # Any three points make a triangle, and four often make a dart.
    is_dented = shapely.area(outlines) < 0.99 * shapely.area(shapely.convex_hull(outlines))
    return None if length < 8 or (length < 10 and is_dented.mean() > 0.2) else False


def _points(values: np.ndarray, start: int, step: int) -> np.ndarray:
    """(rows, points, 2), from an x at the column ``start`` and at every ``step``-th after it."""
    return np.stack([values[:, start:-1:step], values[:, start + 1 :: step]], axis=2)


def _holds(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether the box in each row's first four values holds that row's points. Zeros or -1 mark a hidden point."""
    centres, sizes = values[:, None, :2], values[:, None, 2:4]
    is_inside = (abs(points - centres) <= sizes * (0.5 + _MARGIN) + 0.01).all(axis=2)
    return (is_inside | (points <= 0).all(axis=2)).all(axis=1)
