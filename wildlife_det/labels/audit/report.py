"""The full audit of a data set: counts, box sizes, faults, leaks, and the options that follow from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from wildlife_det.core.boxes import box_sizes
from wildlife_det.labels.classes import similar_names
from wildlife_det.labels.samples import LabelledData, Related, Sample

_TINY_SIDE = 16  # two cells of level 3
_HUGE_SIDE = 448  # fourteen cells of level 5
_WANTED_MEDIAN = 24
_LARGEST_ADVISED_SIZE = 1280


def audit_report(data: LabelledData, *, image_size: int, tile_size: int | None) -> dict[str, Any]:
    """What ``audit.json`` holds. ``tile_size`` is the photo pixels that one input spans, or None for whole photos."""
    sides = input_sides(data, image_size=image_size, tile_size=tile_size)
    quantiles = np.percentile(sides, [5, 50, 95]).round(1).tolist() if len(sides) else [None] * 3
    return {
        "root": str(data.root),
        "format": data.format,
        "class_names": list(data.class_names),
        "has_own_splits": data.has_own_splits,
        "splits": {split: _counts(samples, data.class_names) for split, samples in data.splits.items()},
        "box_sizes": {
            "image_size": image_size,
            "tile_size": tile_size,
            **dict(zip(("percentile_5", "median", "percentile_95"), quantiles, strict=True)),
            f"under_{_TINY_SIDE}_px": int((sides < _TINY_SIDE).sum()),
        },
        "similar_class_names": similar_names(data.class_names),
        "leaks": [_listing(data, repeat) for repeat in data.repeats if repeat.is_leak],
        "shared_groups": [_listing(data, group) for group in data.shared_groups],
        "repeats_within_a_split": [_listing(data, repeat) for repeat in data.repeats if not repeat.is_leak],
        "problem_counts": dict(Counter(problem.kind for problem in data.problems)),
        "problems": [asdict(problem) for problem in data.problems],
        "advice": _size_advice(data, sides, image_size, tile_size) + _data_advice(data),
    }


def input_sides(data: LabelledData, *, image_size: int, tile_size: int | None) -> np.ndarray:
    """The longer side of every counted box, in pixels of the network's input."""
    samples = [sample for split in data.splits.values() for sample in split]
    scales = [image_size / (tile_size or max(sample.width, sample.height)) for sample in samples]
    sides = box_sizes(np.concatenate([sample.boxes for sample in samples])).max(axis=1)
    sides = sides * np.repeat(scales, [len(sample.boxes) for sample in samples])
    return sides[~np.concatenate([sample.ignored for sample in samples])]


def _counts(samples: Sequence[Sample], class_names: Sequence[str]) -> dict[str, Any]:
    labels = [sample.labels[~sample.ignored].tolist() for sample in samples]
    boxes = Counter(label for each in labels for label in each)
    images = Counter(label for each in labels for label in set(each))
    return {
        "images": len(samples),
        "boxes": boxes.total(),
        "ignored_boxes": sum(len(sample.labels) for sample in samples) - boxes.total(),
        "images_labelled_empty": sum(sample.has_label and not len(sample.labels) for sample in samples),
        "images_without_label": sum(not sample.has_label for sample in samples),
        "per_class": {name: {"images": images[label], "boxes": boxes[label]} for label, name in enumerate(class_names)},
    }


def _listing(data: LabelledData, related: Related) -> dict[str, Any]:
    images = [{"split": split, "file": data.file_of(sample)} for split, sample in related.members]
    return {"reason": related.reason, "images": images}


def _size_advice(data: LabelledData, sides: np.ndarray, image_size: int, tile_size: int | None) -> list[dict[str, str]]:
    if not len(sides):
        return []
    median = float(np.median(sides))
    span = tile_size or np.median(
        [max(sample.width, sample.height) for split in data.splits.values() for sample in split]
    )
    size = min(image_size * _WANTED_MEDIAN / median, span, _LARGEST_ADVISED_SIZE)  # enlarging adds no detail
    size = max(round(size / 32) * 32, image_size)
    seen = f"the median animal is {median:.0f} px long in the input"
    seen += f", which spans {tile_size} px of a photo" if tile_size else ""
    advice = [_advice(f"image_size={size}", seen if size == image_size else f"at {image_size}, {seen}")]
    if size != image_size and tile_size:
        advice.append(_advice(f"tile_size={tile_size}", "so that the larger input goes to finer detail"))
    tiny, huge = np.mean(sides * size / image_size < _TINY_SIDE), np.mean(sides * size / image_size > _HUGE_SIDE)
    levels = [2] * bool(tiny >= 0.25) + [3, 4, 5] + [6] * bool(huge >= 0.25)
    reason = f"{tiny:.0%} of the animals are then under {_TINY_SIDE} px, and {huge:.0%} over {_HUGE_SIDE} px"
    return [*advice, _advice(f"model.levels=[{','.join(map(str, levels))}]", reason)]


def _data_advice(data: LabelledData) -> list[dict[str, str]]:
    if data.shared_groups and data.has_own_splits and not data.keeps_splits:
        ratio = "6:2:2" if "test" in data.splits else "9:1"
        return [_advice(f"data.split_ratio={ratio}", "the data's own splits part related images")]
    return []


def _advice(override: str, reason: str) -> dict[str, str]:
    return {"override": override, "reason": reason}
