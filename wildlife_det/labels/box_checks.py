"""Checking labels against their images, which turns them into samples."""

from collections.abc import Sequence

import numpy as np

from wildlife_det.labels.formats.entries import LARGEST_FRACTION, Box, Entry, Reading

_ROUNDING_PIXELS = 1.0
_ROUNDING_SHARE = 0.001


def checked_boxes(entry: Entry, width: int, height: int, reading: Reading) -> list[Box]:
    """The entry's usable boxes, in pixels and inside the image. Every other one is reported."""
    if entry.size not in (None, (width, height)) and any(not box.relative for box in entry.boxes):
        stated = "{:g}x{:g}".format(*entry.size or ())
        message = f"it says {stated}, but {entry.image} is {width}x{height} upright; the boxes are used as they are"
        reading.report("stale_size", entry.source, entry.line, message)
    slack = max(_ROUNDING_PIXELS, _ROUNDING_SHARE * max(width, height))
    kept: dict[tuple[object, ...], Box] = {}
    for box in entry.boxes:
        left, top, right, bottom = box.corners
        if box.relative:
            left, top, right, bottom = left * width, top * height, right * width, bottom * height
        inside = (max(left, 0), max(top, 0), min(right, width), min(bottom, height))
        kind, fault = "bad_box", ""
        if not box.name:
            fault = "it has no class name; the box is left out"
        elif min(right - left, bottom - top) < 0.01:
            fault = "its width or height is zero or less; the box is left out"
        elif not box.relative and max(box.corners) <= LARGEST_FRACTION:
            fault = "its corners are all 2 or less, like fractions of the image and not pixels; the box is left out"
        elif min(inside[2] - inside[0], inside[3] - inside[1]) < 0.01:
            fault = f"it lies outside the {width}x{height} image; the box is left out"
        elif (box.name, inside) in kept:
            kind, fault = "repeated_box", "it repeats an earlier box, and counts once"
        else:
            kept[box.name, inside] = Box(box.name, inside, box.file, box.line, False, box.ignored)
            if (overshoot := max(-left, -top, right - width, bottom - height)) > slack:
                kind, fault = "clipped_box", f"it reaches {overshoot:.0f} px outside the image, and is clipped"
        if fault:
            reading.report(kind, box.file, box.line, box.item + fault)
    return list(kept.values())


def box_arrays(boxes: Sequence[Box], labels: dict[str, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sample's ``boxes``, ``labels`` and ``ignored``."""
    return (
        np.array([box.corners for box in boxes] or np.empty((0, 4)), np.float32),
        np.array([labels[box.name] for box in boxes], np.int64),
        np.array([box.ignored for box in boxes], bool),
    )
