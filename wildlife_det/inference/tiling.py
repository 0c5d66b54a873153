"""Cutting a large photo into overlapping tiles, and merging what is found in them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from wildlife_det.core.boxes import box_sizes, overlapping_pairs, paired_iou
from wildlife_det.core.detections import Detections, concatenated
from wildlife_det.core.photo import Photo

TILE_OVERLAP = 0.125

# Boxes from this score up are always joined, whatever the threshold, and weaker ones never change another box.
# So a result filtered at a higher threshold is the result at that threshold.
JOIN_SCORE = 0.05

_SEAM_MARGIN = 0.01  # of a tile's side: a box this near a seam is taken to be cut by it
_SAME_WHOLE = 0.5  # IoU from which two tiles' boxes are one animal
_SAME_CUT = 0.25  # the same for two pieces, which agree less where the animal lies at a slant


def tile_windows(
    width: int, height: int, tile_size: int | None, overlap: float = TILE_OVERLAP, *, multiple: float | None = None
) -> np.ndarray:
    """The fewest evenly spaced tiles that cover a photo and share ``overlap`` of their side, as (T, 4) boxes.

    With ``multiple``, all but the last of a row or a column start at the pixel nearest to a multiple of it.
    """
    if tile_size is None:
        return np.array([[0, 0, width, height]])

    def spans(length: int) -> list[tuple[int, int]]:
        spare, step = max(0, length - tile_size), tile_size * (1 - overlap)
        starts = np.linspace(0, spare, math.ceil(spare / (step // multiple * multiple if multiple else step)) + 1)
        if multiple:
            starts[:-1] = np.ceil(starts[:-1] / multiple - 1e-6) * multiple
        return [(start, min(length, start + tile_size)) for start in starts.round().astype(int)]

    return np.array([(left, top, right, bottom) for top, bottom in spans(height) for left, right in spans(width)])


def cut_tile(photo: Photo, window: np.ndarray) -> Photo:
    """A view of part of a photo, whose pixels may be reduced."""
    scale = np.array([photo.pixels.shape[1] / photo.width, photo.pixels.shape[0] / photo.height] * 2)
    left, top, right, bottom = (window * scale).round().astype(int)
    return Photo(photo.pixels[top:bottom, left:right], *box_sizes(window).tolist())


def merge_tiles(found: Sequence[Detections], windows: np.ndarray) -> Detections:
    """Make one result of the tiles' results, best first.

    Boxes of two tiles are compared only within the strip that both tiles see. There the pieces of a cut animal
    look alike, while a pup and the mother around it do not. Boxes of one tile are never joined.

    Args:
        found: Each tile's detections, in pixels of the photo.
        windows: (T, 4), the tiles.
    """
    touching = np.column_stack(overlapping_pairs(windows, windows))
    touching = touching[touching[:, 0] != touching[:, 1]]
    neighbours = np.split(touching[:, 1], np.searchsorted(touching[:, 0], np.arange(1, len(windows))))
    inner = _inner_bounds(windows)
    found = [each[~_seen_better(each.boxes, inner[tile], inner[neighbours[tile]])] for tile, each in enumerate(found)]
    tiles = np.repeat(np.arange(len(found)), [len(each) for each in found])
    every = concatenated(found, found[0].class_names)
    boxes, scores = every.boxes, every.scores
    cut = _cut_sides(boxes, inner[tiles]).sum(axis=1) > 0

    kept = np.ones(len(boxes), dtype=bool)
    links: list[tuple[float, int, int]] = []
    for first, second, likeness in _alike(boxes, cut, tiles, windows, touching):
        first_wins = scores[first] >= scores[second]
        weaker = np.where(first_wins, second, first)
        faint = scores[weaker] < np.float32(JOIN_SCORE)
        kept[weaker[faint]] = False
        strength = likeness * np.sqrt(scores[first] * scores[second])
        links += zip((-strength[~faint]).tolist(), first[~faint].tolist(), second[~faint].tolist(), strict=True)
    for group in _groups(sorted(links), tiles):
        best = group[scores[group].argmax()]
        kept[group] = group == best
        if cut[group].any():
            boxes[best] = *boxes[group, :2].min(axis=0), *boxes[group, 2:].max(axis=0)
    merged = Detections(boxes, scores, every.labels, every.class_names)[kept]
    return merged[np.argsort(-merged.scores, kind="stable")]


def _inner_bounds(windows: np.ndarray) -> np.ndarray:
    """Each tile less a margin at its seams. The photo's own edges cut nothing, so they lie at infinity."""
    inwards = np.array([1, 1, -1, -1])
    photo = np.array([*windows[:, :2].min(axis=0), *windows[:, 2:].max(axis=0)])
    return np.where(windows == photo, -inwards * np.inf, windows + inwards * _SEAM_MARGIN * box_sizes(windows).max())


def _cut_sides(boxes: np.ndarray, inner: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2] < inner[..., :2], boxes[..., 2:] > inner[..., 2:]], axis=-1)


def _seen_better(boxes: np.ndarray, inner: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Which boxes are pieces that a neighbouring tile sees all of, and beyond. That tile's word stands."""
    here = _cut_sides(boxes, inner)[:, None]
    there = _cut_sides(boxes[:, None], neighbours[None])
    worse_there = there & ~(here & (neighbours == inner))
    return (~worse_there.any(axis=2) & (here & ~there).any(axis=2)).any(axis=1)


def _alike(
    boxes: np.ndarray, cut: np.ndarray, tiles: np.ndarray, windows: np.ndarray, touching: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each two tiles that overlap: the indices of boxes that may be one animal, and their IoU in the strip."""
    starts = np.searchsorted(tiles, np.arange(len(windows) + 1))
    for pair in touching[touching[:, 0] < touching[:, 1]]:
        if (starts[pair] == starts[pair + 1]).any():
            continue
        near, far = np.tile(windows[pair, :2].max(axis=0), 2), np.tile(windows[pair, 2:].min(axis=0), 2)
        members = [np.arange(starts[tile], starts[tile + 1]) for tile in pair]
        first, second = (each[(box_sizes(boxes[each].clip(near, far)) > 0).all(axis=1)] for each in members)
        rows, columns = overlapping_pairs(boxes[first].clip(near, far), boxes[second].clip(near, far))
        first, second = first[rows], second[columns]
        likeness = paired_iou(boxes[first].clip(near, far), boxes[second].clip(near, far))
        same = likeness >= np.where(cut[first] & cut[second], _SAME_CUT, _SAME_WHOLE)
        yield first[same], second[same], likeness[same]


def _groups(links: Sequence[tuple[float, int, int]], tiles: np.ndarray) -> list[np.ndarray]:
    """Follow links in order, but never one that would put two boxes of one tile in a group."""
    groups: dict[int, list[int]] = {}
    for _, first, second in links:
        joined = groups.get(first, [first]) + groups.get(second, [second])
        if len(set(tiles[joined])) == len(joined):
            groups.update(dict.fromkeys(joined, joined))
    return [np.array(group) for member, group in groups.items() if member == group[0]]
