"""Whether two images show the same pixels: as an altered copy, as overlapping views, or as tiles side by side."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from wildlife_det.io.images import read_photo

_SEAM_SIDE, _FEATURE_SIDE, _PATTERN_SIDE = 640, 400, 160  # the longer side, in pixels, for each test
_LEAST_OVERLAP = 0.04
_LEAST_MATCHES = 6
_LEAST_PEAK = 6.5  # in standard deviations of the agreement at all shifts
_LEAST_AGREEMENT = 0.5


class View:
    """An image in grey, with what the tests need worked out once."""

    def __init__(self, path: Path) -> None:
        pixels = read_photo(path, long_side=_SEAM_SIDE).pixels
        self.grey = _reduced(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), _SEAM_SIDE)
        self.small = _reduced(self.grey, _PATTERN_SIDE)
        self.pattern = _pattern(self.small)

    @cached_property
    def features(self) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """SIFT points, in pixels of ``small``, and descriptors: of the image, and of its mirror image."""
        grey = cv2.equalizeHist(_reduced(self.grey, _FEATURE_SIDE))
        scale = self.small.shape[1] / grey.shape[1]
        found = [cv2.SIFT.create(400).detectAndCompute(each, None) for each in (grey, cv2.flip(grey, 1))]
        return [((np.array([point.pt for point in points]) + 0.5) * scale - 0.5, vectors) for points, vectors in found]


def share_pixels(first: View, second: View) -> bool:
    """Whether the images overlap or adjoin, after any shift, turn, mirroring, scaling or change of light."""
    size = first.small.shape[::-1]
    turns = (np.rot90(side, turn) for side in (second.small, second.small[:, ::-1]) for turn in range(4))
    for turned in turns:
        if _correlation(first.pattern, _pattern(cv2.resize(np.ascontiguousarray(turned), size))) > _LEAST_AGREEMENT:
            return True
    if _adjoin(first.grey, second.grey):
        return True
    # On a blank ground, any two animals of one shape could be shifted onto each other.
    has_texture = all(np.mean(abs(view.pattern) > 0.5) > 0.4 for view in (first, second))
    return has_texture and (
        _overlap(first.pattern, second.pattern)
        or any(_match(first, second, is_mirrored=is_mirrored) for is_mirrored in (False, True))
    )


def _reduced(grey: np.ndarray, side: int) -> np.ndarray:
    scale = min(side / max(grey.shape), 1)
    size = tuple(max(round(extent * scale), 2) for extent in grey.shape[::-1])
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def _pattern(grey: np.ndarray, fine: float = 1, coarse: float = 3) -> np.ndarray:
    """Detail, from -1 to 1. Strong edges are capped, so that a horizon or a caption alone makes no match."""
    values = grey.astype(np.float32)
    detail = cv2.GaussianBlur(values, (0, 0), fine) - cv2.GaussianBlur(values, (0, 0), coarse)
    return np.clip(detail / max(float(np.median(np.abs(detail))), 0.05), -1, 1)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float((one * other).sum() / np.sqrt((one * one).sum() * (other * other).sum() + 1))


def _adjoin(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether an edge of one continues in the other, as closely as neighbouring rows within them do."""
    for upper, lower in ((one, other), (other, one), (one.T, other.T), (other.T, one.T)):
        if upper.shape[1] != lower.shape[1]:
            continue
        rows = np.vstack([upper[-2:], lower[:2]]).astype(np.float32)
        steps = np.abs(np.diff(rows, axis=0)).mean(axis=1)
        patterns = (_pattern(row[None], 0.7, 8) for row in rows[1:3])
        if steps[1] <= 1.5 * (steps[0] + steps[2]) + 1 and _correlation(*patterns) > _LEAST_AGREEMENT:
            return True
    return False


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two patterns agree at some shift, far better than at the others."""
    shape = [cv2.getOptimalDFTSize(sum(sides)) for sides in zip(first.shape, second.shape, strict=True)]

    def sums(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.fft.irfft2(np.fft.rfft2(one, shape) * np.fft.rfft2(other, shape).conj(), shape)

    areas = sums(np.ones_like(first), np.ones_like(second))
    is_large = areas >= _LEAST_OVERLAP * min(first.size, second.size)
    totals, areas = sums(first, second)[is_large], areas[is_large]
    peaks = totals / np.sqrt(areas)
    best = peaks.argmax()
    power = np.sqrt(np.mean(first**2) * np.mean(second**2))
    return bool(peaks[best] > _LEAST_PEAK * peaks.std() and totals[best] > _LEAST_AGREEMENT * power * areas[best] > 0)


def _match(first: View, second: View, *, is_mirrored: bool) -> bool:
    """Whether matching features give a transform under which the detail agrees. A shared logo matches, but no more."""
    (points, vectors), (other_points, other_vectors) = first.features[0], second.features[is_mirrored]
    if vectors is None or other_vectors is None or min(len(vectors), len(other_vectors)) < _LEAST_MATCHES:
        return False
    nearest = cv2.BFMatcher().knnMatch(vectors, other_vectors, k=2)
    pairs = np.array(
        [(best.queryIdx, best.trainIdx) for best, rival in nearest if best.distance < 0.8 * rival.distance]
    )
    if len(pairs) < _LEAST_MATCHES:
        return False
    matrix, inliers = cv2.estimateAffine2D(other_points[pairs[:, 1]], points[pairs[:, 0]], ransacReprojThreshold=1.5)
    if matrix is None or inliers.sum() < _LEAST_MATCHES or not 0.1 < np.linalg.det(matrix[:, :2]) < 10:
        return False
    other, size = cv2.flip(second.small, 1) if is_mirrored else second.small, first.small.shape[::-1]
    is_shared = cv2.warpAffine(np.ones_like(other), matrix, size) > 0
    warped = _pattern(cv2.warpAffine(other, matrix, size, borderMode=cv2.BORDER_REFLECT))
    agreement = _correlation(first.pattern[is_shared], warped[is_shared])
    return bool(is_shared.mean() >= 2 * _LEAST_OVERLAP and agreement > _LEAST_AGREEMENT - 0.1)
