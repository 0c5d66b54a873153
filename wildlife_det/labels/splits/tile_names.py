"""Telling tiles named by their place in a photo, as in ``photo_640_1280``, from a camera's dates and counters."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from math import gcd

_PAIR = re.compile(r"(.*[^_])_+(\d{1,5})_+(\d{1,5})")
_EDGES = re.compile(r"(.+)_(\d{1,6})_(\d{1,6})_(\d{1,6})_(\d{1,6})")
_SMALL_PAIR = re.compile(r"(.*[^_])_+([12]?\d)_+([12]?\d)")
_LEAST_STRIDE = 64  # above any month, day, hour or minute


def photos_by_offsets(stems: Sequence[str], sizes: Sequence[tuple[int, int]]) -> list[str]:
    """Each stem without its offsets or edges. It stays whole unless its numbers, with its namesakes', form a grid."""
    photos = list(stems)
    candidates: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
    for index, (stem, size) in enumerate(zip(stems, sizes, strict=True)):
        if (edges := _EDGES.fullmatch(stem)) and _is_window(*map(int, edges.groups()[1:]), size=size):
            photos[index] = edges[1]
        elif pair := _PAIR.fullmatch(stem):
            candidates[pair[1]][index] = int(pair[2]), int(pair[3])
    # A photo with few tiles, one of them at its edge, shows no grid of its own, but shares that of the others.
    proven = {
        offset
        for tiles in candidates.values()
        if len(places := set(tiles.values())) > 1 and _is_grid(places, max(sizes[index] for index in tiles))
        for place in places
        for offset in place
    }
    for photo, tiles in candidates.items():
        offsets = {offset for place in tiles.values() for offset in place}
        if offsets <= proven | {0} or gcd(*offsets) >= _LEAST_STRIDE:
            for index in tiles:
                photos[index] = photo
    return photos


def photos_by_numbers(stems: Sequence[str]) -> list[str]:
    """Each stem without what may be a row and a column: two small numbers that count from 0 or 1 in all namesakes."""
    numbers: dict[str, set[int]] = defaultdict(set)
    for match in filter(None, map(_PAIR.fullmatch, stems)):
        numbers[match[1]] |= {int(match[2]), int(match[3])}
    gridded = {photo for photo, values in numbers.items() if min(values) <= 1 and max(values) < 30}
    return [pair[1] if (pair := _SMALL_PAIR.fullmatch(stem)) and pair[1] in gridded else stem for stem in stems]


def _is_window(left: int, top: int, right: int, bottom: int, *, size: tuple[int, int]) -> bool:
    return (right - left, bottom - top) == size or right - left == bottom - top >= _LEAST_STRIDE


def _is_grid(places: set[tuple[int, int]], size: tuple[int, int]) -> bool:
    """Whether offsets share a stride, which outlasts resizing, or fit the size. The last may be flush with the edge."""
    axes = [sorted(set(axis)) for axis in zip(*places, strict=True)]
    inner = {offset for axis in axes for offset in axis[:-1]} - {0}
    return max(map(max, axes)) >= _LEAST_STRIDE and (
        gcd(*axes[0], *axes[1]) >= _LEAST_STRIDE
        or (len(inner) > 2 and gcd(*inner) >= _LEAST_STRIDE)
        or all(any(_fits(axis, side) for side in size) for axis in axes)
    )


def _fits(axis: list[int], side: int) -> bool:
    """Whether offsets are whole tiles, or step from 0 as overlapping tiles do."""
    steps = [after - before for before, after in pairwise(axis)]
    is_run = axis[0] == 0 and all(step <= side for step in steps) and all(step >= side / 4 for step in steps[:-1])
    return is_run or all(offset % side == 0 for offset in axis)
