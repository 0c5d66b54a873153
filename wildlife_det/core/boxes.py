"""Box geometry. A box is ``x_min, y_min, x_max, y_max`` in pixels unless its name says otherwise."""

import numpy as np

_DENSE_PAIRS = 100_000  # up to this many, comparing every pair is the fastest


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """Widths and heights, (..., 2)."""
    return boxes[..., 2:] - boxes[..., :2]


def box_centres(boxes: np.ndarray) -> np.ndarray:
    """Centre points, (..., 2)."""
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def box_areas(boxes: np.ndarray) -> np.ndarray:
    """Areas, (...,); 0 for an inverted box."""
    return box_sizes(boxes).clip(min=0).prod(axis=-1)


def clip_boxes(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """The part of each box that lies inside an image."""
    return boxes.clip(0, np.array([width, height, width, height], dtype=boxes.dtype))


def paired_intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Shared area of each box with the box at the same place in the other array, (...,)."""
    near, far = np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])
    return (far - near).clip(min=0).prod(axis=-1)


def paired_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each box with the box at the same place in the other array, (...,)."""
    shared = paired_intersection(first, second)
    return shared / np.maximum(box_areas(first) + box_areas(second) - shared, 1e-9)


def pairwise_intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Shared area of each of N boxes with each of M, (N, M). For many boxes, use ``overlapping_pairs``."""
    return paired_intersection(first[:, None], second[None])


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each of N boxes with each of M, (N, M). For many boxes, use ``overlapping_pairs``."""
    return paired_iou(first[:, None], second[None])


def overlapping_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices into ``first`` and into ``second`` of every two boxes that overlap, sorted by both.

    The first set is halved again and again, and each half is compared only with the boxes within its bounds.
    """
    found, pending = [], [(np.arange(len(first)), np.arange(len(second)))]
    while pending:
        rows, columns = pending.pop()
        if len(rows) * len(columns) <= _DENSE_PAIRS or len(rows) == 1:
            row, column = np.nonzero(_overlap(first[rows, None], second[columns]))
            found.append((rows[row], columns[column]))
            continue
        centres = box_centres(first[rows])
        for half in np.array_split(rows[centres[:, np.ptp(centres, axis=0).argmax()].argsort()], 2):
            bounds = np.append(np.fmin.reduce(first[half, :2]), np.fmax.reduce(first[half, 2:]))
            pending.append((half, columns[_overlap(bounds, second[columns])]))
    rows, columns = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((columns, rows))
    return rows[order], columns[order]


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    across = (first[..., 0] < second[..., 2]) & (second[..., 0] < first[..., 2])
    return across & (first[..., 1] < second[..., 3]) & (second[..., 1] < first[..., 3])
