"""The options to train a data set with, or what it lacks for training."""

import math
import shlex
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wildlife_det.core.errors import UserError
from wildlife_det.labels.collection import Collection
from wildlife_det.labels.loading import obstacle_to_training, with_chosen_classes, without_leaks
from wildlife_det.labels.samples import ENOUGH_BOXES, LabelledData
from wildlife_det.labels.splits.assignment import split_collection
from wildlife_det.labels.splits.making import default_shares
from wildlife_det.options import AuditOptions, DataOptions
from wildlife_det.options.schema import as_typed

Advice = dict[str, str]  # an ``override`` and its ``reason``

TINY_SIDE = 16  # two cells of level 3
_HUGE_SIDE = 448  # fourteen cells of level 5
_WANTED_MEDIAN = 24
_LARGEST_ADVISED_SIZE = 1280


def size_advice(data: LabelledData, sides: np.ndarray, image_size: int, tile_size: int | None) -> list[Advice]:
    """An input size and feature levels for boxes of these longer sides, in pixels of the input."""
    if not len(sides):
        return []
    median = float(np.median(sides))
    span = tile_size or np.median(
        [max(sample.width, sample.height) for split in data.splits.values() for sample in split]
    )
    wanted = min(image_size * _WANTED_MEDIAN / median, span, _LARGEST_ADVISED_SIZE)  # enlarging adds no detail
    size = max(round(wanted / 32), math.ceil(image_size / 32), 2) * 32
    tiny, huge = np.mean(sides * size / image_size < TINY_SIDE), np.mean(sides * size / image_size > _HUGE_SIDE)
    levels = [2] * bool(tiny >= 0.25) + [3, 4, 5] + [6] * bool(huge >= 0.25)
    size += -size % 2 ** levels[-1]  # the network needs a multiple of its largest stride
    seen = f"the median animal is {median:.0f} px long in the input"
    seen += f", which spans {tile_size} px of a photo" if tile_size else ""
    advice = [_advice(f"image_size={size}", seen if size == image_size else f"at {image_size}, {seen}")]
    if size != image_size and tile_size:
        advice.append(_advice(f"tile_size={tile_size}", "so that the larger input goes to finer detail"))
    reason = f"{tiny:.0%} of the animals are then under {TINY_SIDE} px, and {huge:.0%} over {_HUGE_SIDE} px"
    return [*advice, _advice(f"model.levels=[{','.join(map(str, levels))}]", reason)]


def split_advice(collection: Collection, data: LabelledData, options: DataOptions) -> tuple[list[Advice], str | None]:
    """A new split, where trying it shows that it helps, and what stands in the way of training after that."""
    obstacle = obstacle_to_training(without_leaks(data))
    has_leaks = data.has_own_splits and bool(data.shared_groups)
    if options.keep_splits or not (obstacle or has_leaks or data.boxes_in("val") < ENOUGH_BOXES):
        return [], obstacle
    tenths = math.ceil(10 * default_shares(sum(map(data.boxes_in, data.splits)))["val"])
    ratio = "6:2:2" if "test" in data.splits else f"{10 - tenths}:{tenths}"
    with suppress(UserError):  # the user's groups may be too few
        trial = split_collection(collection, replace(options, split_ratio=ratio), needs_val=True)
        trial = without_leaks(with_chosen_classes(trial, options))
        gains = {
            "the present splits cannot be trained on": obstacle,
            "the data's own splits divide related images": has_leaks and not trial.shared_groups,
            f"val then has {trial.boxes_in('val')} boxes": data.boxes_in("val") < ENOUGH_BOXES <= trial.boxes_in("val"),
        }
        if obstacle_to_training(trial):
            return [], obstacle and obstacle_to_training(trial)
        return [_advice(f"data.split_ratio={ratio}", reason) for reason, holds in gains.items() if holds][:1], None
    return [], obstacle


def train_command(advice: list[Advice], options: AuditOptions) -> str:
    """The command line that trains with this advice and the options that were audited, quoted for this system."""
    advised = [each["override"] for each in advice]
    given = options.overrides or [
        f"data.{name}={as_typed(getattr(options.data, name))}" for name in options.data.changed()
    ]
    replaced = {"output", *(override.partition("=")[0] for override in advised)}
    kept = [override for override in given if override.partition("=")[0] not in replaced]
    own_configs = ["--config-dir", options.config_dir] if options.config_dir else []
    words = ["wildlife-det", "train", *kept, *advised, *own_configs]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _advice(override: str, reason: str) -> Advice:
    return {"override": override, "reason": reason}
