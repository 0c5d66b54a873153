"""Finding files that hold the same picture: byte for byte, or re-encoded, resized, mirrored or turned.

Each image is compared only with its few nearest neighbours in a k-d tree of thumbnails, so the cost grows about
linearly. Thumbnails cannot tell two stretches of water apart, nor two frames of one camera trap, so each pair that
they suggest is then compared in detail.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.fft import dctn
from scipy.spatial import KDTree

from wildlife_det.io.cache import recall, store
from wildlife_det.io.images import read_photo
from wildlife_det.labels.duplicates.likeness import DETAIL_SIDE, same_picture
from wildlife_det.labels.image_checks import GREY_STEPS, map_images

_NEIGHBOURS = 8
_CLOSE_LOOKS = 2  # for each image, at most
_MOST_DISTANCE = 0.12  # between unit descriptors
_MOST_CHANGE, _MOST_CHANGE_MOVED = 5, 12  # grey levels, anywhere in a thumbnail; more once resized or turned
_CACHE_FROM_PAIRS = 200


def find_duplicates(paths: Sequence[Path], scans: np.ndarray, root: Path) -> list[list[int]]:
    """Sets of indices of one picture. An image of one flat colour shows nothing, so only its own path duplicates it."""
    sets = DisjointSet()

    def join(first: int, second: int) -> None:
        sets.add(first)
        sets.add(second)
        sets.merge(first, second)

    firsts: dict[object, int] = {}
    for index, (digest, blank) in enumerate(zip(scans["digest"].tolist(), scans["blank"].tolist(), strict=True)):
        if (first := firsts.setdefault(paths[index] if blank else digest, index)) != index:
            join(first, index)
    distinct = np.array([index for index in firsts.values() if not scans["blank"][index]], dtype=np.int64)
    pairs = sorted(set(_similar_pairs(scans, distinct)))
    for (first, second, _), is_same in zip(pairs, _look_closely(pairs, paths, scans, root), strict=True):
        if is_same:
            join(first, second)
    return sorted(sorted(members) for members in sets.subsets())


def _look_closely(
    pairs: list[tuple[int, int, int]], paths: Sequence[Path], scans: np.ndarray, root: Path
) -> list[bool]:
    """Whether each pair is one picture. Many verdicts are cached, under the digests of the images."""
    pixels = lru_cache(16)(lambda index: read_photo(paths[index], long_side=DETAIL_SIDE).pixels)

    def is_same(pair: tuple[int, int, int]) -> bool:
        first, second, turn = pair
        if abs(scans["time"][first] - scans["time"][second]) > 0:  # not so where either has no time
            return False
        return same_picture(pixels(first), _turned(pixels(second), turn))

    is_large = bool(np.median(scans["size"]) > 200)
    name = f"duplicates-1-{hashlib.sha256(scans['digest'].tobytes() + ascii(pairs).encode()).hexdigest()[:32]}"
    if len(pairs) >= _CACHE_FROM_PAIRS and (known := recall(name)) is not None:
        return known.tolist()
    verdicts = map_images(is_same, pairs, "Comparing similar images", threads=is_large)
    if len(pairs) >= _CACHE_FROM_PAIRS:
        store(name, np.array(verdicts), outside=root)
    return verdicts


def _turned(picture: np.ndarray, turn: int) -> np.ndarray:
    """One of a picture's eight mirrorings and quarter turns."""
    picture = picture.swapaxes(0, 1) if turn & 4 else picture
    return picture[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]


def _descriptors(thumbnails: np.ndarray) -> np.ndarray:
    """Unit vectors of low frequencies, which stay the same under every ``_turned``."""
    strengths = np.abs(dctn(thumbnails.astype(np.float32), axes=(1, 2), norm="ortho")[:, :4, :4])
    rows, columns = np.triu_indices(4, 1)
    upper, lower = strengths[:, rows, columns], strengths[:, columns, rows]
    diagonal = strengths[:, [1, 2, 3], [1, 2, 3]]
    vectors = np.hstack([np.maximum(upper, lower), np.minimum(upper, lower), diagonal])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)


def _similar_pairs(scans: np.ndarray, indices: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Pairs whose thumbnails agree, each with the turn that lays the second on the first."""
    if len(indices) < 2:
        return
    thumbnails, areas = scans["thumbnail"], scans["size"].prod(axis=1)
    chunks = np.array_split(np.arange(len(indices)), len(indices) // 2000 + 1)
    descriptors = np.vstack([_descriptors(thumbnails[indices[chunk]]) for chunk in chunks])
    descriptors += np.random.default_rng(0).normal(0, 1e-5, descriptors.shape)  # a tree cannot part equal points
    tree = KDTree(descriptors)
    for chunk in chunks:
        # The search is approximate, which bounds its cost: a true copy is far nearer than anything else.
        _, near = tree.query(descriptors[chunk], _NEIGHBOURS + 1, eps=3, distance_upper_bound=4 * _MOST_DISTANCE)
        rows, columns = np.nonzero((near < len(indices)) & (near != chunk[:, None]))
        own, other = chunk[rows], near[rows, columns]
        close = np.linalg.norm(descriptors[own] - descriptors[other], axis=1) < _MOST_DISTANCE
        rows, columns, own, other = rows[close], columns[close], indices[own[close]], indices[other[close]]
        first, second = np.minimum(own, other), np.maximum(own, other)
        changes, turns = _thumbnail_changes(thumbnails[first], thumbnails[second])
        is_aligned = (areas[first] == areas[second]) & (turns == 0)
        changes[changes > np.where(is_aligned, _MOST_CHANGE, _MOST_CHANGE_MOVED)] = np.inf
        table = np.full(near.shape, np.inf)
        table[rows, columns] = changes
        chosen = np.isfinite(changes) & (table.argsort(axis=1).argsort(axis=1)[rows, columns] < _CLOSE_LOOKS)
        yield from zip(first[chosen].tolist(), second[chosen].tolist(), turns[chosen].tolist(), strict=True)


def _thumbnail_changes(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest local difference of each pair at its best turn, or infinity where they disagree, and that turn."""
    first, second = (np.moveaxis(side, 0, 2).astype(np.float32, order="C") / GREY_STEPS for side in (first, second))
    first, second = first - first.mean(axis=(0, 1)), second - second.mean(axis=(0, 1))
    changes = np.array([np.abs(first - _turned(second, turn)).max(axis=(0, 1)) for turn in range(8)])
    least = changes.min(axis=0)
    allowed = np.abs(first).max(axis=(0, 1)) / 2
    return np.where(least < allowed, least, np.inf), changes.argmin(axis=0)
