"""From the ``data`` config to a checked and split data set."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from wildlife_det.core.errors import UserError
from wildlife_det.labels.audit.summary import log_summary
from wildlife_det.labels.classes import choose_classes
from wildlife_det.labels.collection import read_collection
from wildlife_det.labels.options import DataOptions
from wildlife_det.labels.samples import LabelledData
from wildlife_det.labels.splits.assignment import split_collection


def load_data(options: Mapping[str, Any], *, for_training: bool = False, as_it_lies: bool = False) -> LabelledData:
    """Read a data set, split it where it has no splits, and log what was found.

    Args:
        options: The resolved ``data`` config.
        for_training: Leave out train images that repeat a validation or test image or are related to one, and
            insist on boxes to learn from and to validate on.
        as_it_lies: Make no split in data that has none, unless the options ask for one. It is then the split ``all``.
    """
    chosen = DataOptions.parse(options)
    data = split_collection(read_collection(chosen), chosen, needs_val=for_training or not as_it_lies)
    # Classes are picked after splitting, so that the choice never moves an image to the other side.
    data = choose_classes(data, keep=chosen.classes, renames=chosen.rename)
    if for_training and not data.keeps_splits:
        data = replace(data, left_out=tuple(dict.fromkeys([*data.leaked_copies(), *data.relatives])))
        leaked = {sample.path for sample in data.left_out}
        if leaked:
            kept = [sample for sample in data.splits["train"] if sample.path not in leaked]
            data = replace(data, splits=data.splits | {"train": kept})
    log_summary(data)
    if for_training:
        _check_trainable(data)
    return data


def data_record(data: LabelledData) -> dict[str, Any]:
    """JSON-ready facts for a run to keep. ``fingerprint`` follows the labels, images and split, not the folder."""
    fingerprint = hashlib.sha256(ascii(data.class_names).encode())
    for split, samples in data.splits.items():
        for sample in samples:
            fingerprint.update(ascii((split, sample.name, len(sample.labels))).encode() + sample.digest)
            for values in (sample.boxes, sample.labels, sample.ignored):
                fingerprint.update(values.tobytes())
    return {
        "fingerprint": fingerprint.hexdigest()[:32],
        "root": str(data.root),
        "format": data.format,
        "class_names": list(data.class_names),
        "has_own_splits": data.has_own_splits,
        "splits": names_by_split(data),
        "left_out": [sample.name for sample in data.left_out],
        "problems": [asdict(problem) for problem in data.problems],
    }


def names_by_split(data: LabelledData) -> dict[str, list[str]]:
    """The names of each split's images."""
    return {split: [sample.name for sample in samples] for split, samples in data.splits.items()}


def _check_trainable(data: LabelledData) -> None:
    for split in ("train", "val"):
        if split not in data.splits:
            fix = "Add data.split_ratio=9:1 to split it anew" if data.has_own_splits else "Label more images"
            raise UserError(f"{data.root} gives no {split} images, which training needs. {fix}.")
        if all(sample.ignored.all() for sample in data.splits[split]):
            raise UserError(
                f"The {split} split of {data.root} has no boxes to use. Label more images, or give another "
                "data.split_ratio, such as 7:3."
            )
