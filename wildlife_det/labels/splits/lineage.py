"""Which images a run's weights have learnt from, so that they are never scored on them.

A split that we make changes when images are added, and a folder can move, so images are known by their digests.
"""

import json
import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from wildlife_det.core.errors import UserError
from wildlife_det.labels.samples import LabelledData
from wildlife_det.runs.folder import DATA_RECORD, RECORD

logger = logging.getLogger(__name__)


def read_digests(run_folder: Path, key: str = "trained_on") -> set[str]:
    """A list of digests from ``lineage_record``; empty for a folder that is not a run's."""
    path = run_folder / DATA_RECORD
    try:
        return set(json.loads(path.read_text(encoding="utf-8"))[key]) if (run_folder / RECORD).is_file() else set()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is missing or damaged. Restore it, or copy the weights out of that folder.") from error


def lineage_record(data: LabelledData, inherited: Collection[str]) -> dict[str, Any]:
    """What a run adds to its data record: what its starting weights had seen, and all that its own will have."""
    own = {sample.digest.hex() for sample in data.splits["train"]}
    return {"inherited": sorted(inherited), "trained_on": sorted(own.union(inherited))}


def share_present(data: LabelledData, digests: Collection[str]) -> float:
    """The share of these images that the data set holds."""
    present = {sample.digest.hex() for samples in data.splits.values() for sample in samples}
    return len(present.intersection(digests)) / max(len(digests), 1)


def hold_out_unseen(data: LabelledData, seen: Collection[str]) -> LabelledData:
    """Move the validation and test images that are among those seen to the train split."""
    splits = {"train": list(data.splits.get("train", []))}
    for split in sorted(data.splits.keys() - {"train"}, reverse=True):
        moved = [sample for sample in data.splits[split] if sample.digest.hex() in seen]
        splits[split] = [sample for sample in data.splits[split] if sample.digest.hex() not in seen]
        splits["train"] += moved
        if moved:
            logger.warning(
                f"These weights were trained on {len(moved)} of the {split} images, so those are not scored."
            )
        if not splits[split] and split == "val":
            raise UserError("These weights were trained on every val image. Give the data options of their run.")
    return replace(data, splits={split: samples for split, samples in splits.items() if samples})
