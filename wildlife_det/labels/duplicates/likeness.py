"""Whether two images that look alike from afar are one picture."""

import cv2
import numpy as np

DETAIL_SIDE = 768
_BLOCK = 16


def same_picture(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two RGB images differ by no more than saving and resizing explain.

    Their fine detail must agree in most places, which two stretches of water or grass fail, and no spot may have
    changed, which two frames of one camera with different animals fail.
    """
    height, width = np.minimum(first.shape[:2], second.shape[:2])
    scale = min(DETAIL_SIDE / max(width, height), 1)
    size = tuple(max(round(side * scale / _BLOCK), 1) * _BLOCK for side in (width, height))
    one, other = (
        cv2.split(cv2.cvtColor(cv2.resize(image, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb))
        for image in (first, second)
    )
    blurs = (1.2, 3, 3)  # JPEG keeps colour at half the resolution, and more coarsely
    unchanged = all(_largest_change(*planes) < 1 for planes in zip(one, other, blurs, strict=True))
    return unchanged and _detail_agreement(one[0], other[0]) > 0.7


def _blurred(plane: np.ndarray, blur: float) -> np.ndarray:
    return cv2.GaussianBlur(plane.astype(np.float32), (0, 0), blur)


def _largest_change(one: np.ndarray, other: np.ndarray, blur: float) -> float:
    """The largest difference, as a share of what saving explains: a little anywhere, and more at an edge of both."""
    one, other = _blurred(one, blur), _blurred(other, blur)
    window = np.ones((2 * round(2 * blur) + 1,) * 2, np.uint8)
    edges = np.minimum(*(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, window) for plane in (one, other)))
    difference = one - other
    return float((np.abs(difference - difference.mean()) / (12 + 0.5 * edges)).max())


def _detail_agreement(one: np.ndarray, other: np.ndarray) -> float:
    """The median correlation of fine detail over the more detailed half of the blocks."""
    first, second = (_blurred(plane, 1.2) - _blurred(plane, 4) for plane in (one, other))

    def by_block(values: np.ndarray) -> np.ndarray:
        return values.reshape(len(values) // _BLOCK, _BLOCK, -1, _BLOCK).mean(axis=(1, 3))

    first_power, second_power = by_block(first * first), by_block(second * second)
    power = np.maximum(first_power, second_power)
    textured = power > 0.01
    if textured.any():  # strong compression wipes out the faintest detail
        textured = power >= np.median(power[textured])
    correlation = by_block(first * second) / np.sqrt(first_power * second_power + 1e-9)
    return float(np.median(correlation[textured])) if textured.any() else 0.0
