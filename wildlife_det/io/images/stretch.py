"""From values of any depth to the 8-bit RGB that a network takes."""

import math

import cv2
import numpy as np

# What stands for white: fractions, per cent, reflectance as GIS programs store it, and each bit depth.
_FULL_SCALES = sorted([1, 100, 10_000, *(2**bits - 1 for bits in range(8, 17))])
_LEAST_CONTRAST = 0.15  # of the full scale; colour that spans less is not a photograph's
_SAMPLE_PIXELS = 2_000_000
_BLOCK_ROWS = 128


def to_rgb(values: np.ndarray, *, blank: np.ndarray | None = None) -> np.ndarray:
    """Convert one band or three, (H, W, bands), to (H, W, 3) uint8. Values that are uint8 already are kept.

    Colour is scaled from the bit depth that it uses, so that it looks as an 8-bit copy would. Grey, which is mostly
    thermal, uses a narrow part of its range, and that part is stretched.

    Args:
        values: Of any number type.
        blank: (H, W), the pixels without data. Like NaN, they get the median colour, in which nothing is found.
    """
    blank = np.zeros(values.shape[:2], bool) if blank is None or blank.all() else blank
    if values.dtype.kind == "f":
        blank = blank | ~np.isfinite(values).all(axis=2)
    if blank.all():
        raise ValueError("none of its pixels holds a value")
    step = math.ceil(math.sqrt(np.count_nonzero(~blank) / _SAMPLE_PIXELS))
    sample, known = _as_float(values[::step, ::step]), ~blank[::step, ::step]
    sample[~known] = median = np.median(sample[known], axis=0)
    black, white = (0.0, 255.0) if values.dtype == np.uint8 else _black_and_white(sample, known)
    pixels = np.empty((*values.shape[:2], 3), np.uint8)
    for top in range(0, len(values), _BLOCK_ROWS):  # in blocks, since a large image in floats would fill the memory
        rows = slice(top, top + _BLOCK_ROWS)
        block = _as_float(values[rows])
        block[blank[rows]] = median
        pixels[rows] = ((block.clip(black, white) - black) / ((white - black) or 1) * 255).round()
    return pixels


def _as_float(values: np.ndarray) -> np.ndarray:
    return (values.clip(-1e30, 1e30) if values.dtype.kind == "f" else values).astype(np.float32, order="C")


def _black_and_white(sample: np.ndarray, known: np.ndarray) -> tuple[float, float]:
    low, high = _used_range(sample, known)
    if (sample != sample[..., :1]).any():
        # Processing leaves a few values just outside the scale.
        full = next((scale for scale in _FULL_SCALES if high <= scale * 1.05), None)
        if full and low >= -0.05 * full and high - low >= _LEAST_CONTRAST * full:
            return 0, full
    return low, high


def _used_range(sample: np.ndarray, known: np.ndarray) -> tuple[float, float]:
    """The lowest and highest value, without lone pixels that stand out and without patches far from all the rest.

    Plain percentiles would cut off the animals, which are often a tiny share of the pixels and the warmest.
    """
    values, smooth = sample[known], np.atleast_3d(cv2.medianBlur(sample, 3))[known]
    # An undeclared no-data value can fill most of an image, and is always its lowest or highest.
    inner = smooth[(smooth > smooth.min()) & (smooth < smooth.max())]
    low, high = np.percentile(inner, [0.5, 99.5]).tolist() if inner.size else (0, 0)
    if low == high:
        return float(values.min()), float(values.max())
    for candidates, reach in ((smooth, 4), (values, 0.25)):
        margin = reach * (high - low)
        near = candidates[(candidates >= low - margin) & (candidates <= high + margin)]
        low, high = float(near.min(initial=low)), float(near.max(initial=high))
    return low, high
