"""The ``data`` config, checked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.labels.classes import parse_classes, parse_renames
from wildlife_det.labels.formats.choice import FORMATS
from wildlife_det.labels.formats.paths import SPLITS
from wildlife_det.labels.formats.text import number


@dataclass(frozen=True)
class DataOptions:
    """See ``conf/data/folder.yaml``. ``shares`` is ``split_ratio`` as each split's share."""

    root: str | None
    format: str
    classes: list[str]
    rename: dict[str, str]
    unlabelled: str
    shares: dict[str, float] | None
    split_seed: int
    keep_splits: bool
    group_by: str | None
    group_pattern: str | None
    download: Mapping[str, Any] | None

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Check the options; those left out take their defaults."""
        given = {key: value for key, value in options.items() if value is not None}
        root, ratio, by, pattern = (
            given.pop(key, None) for key in ("root", "split_ratio", "group_by", "group_pattern")
        )
        parsed = cls(
            root=None if root is None else str(root),
            format=str(given.pop("format", "auto")).lower(),
            classes=parse_classes(given.pop("classes", None)),
            rename=parse_renames(given.pop("rename", None)),
            unlabelled=given.pop("unlabelled", "auto"),
            shares=None if ratio is None else parse_ratio(ratio),
            split_seed=given.pop("split_seed", 0),
            keep_splits=given.pop("keep_splits", False),
            group_by=None if by is None else str(by),
            group_pattern=None if pattern is None else str(pattern),
            download=given.pop("download", None),
        )
        if given:
            raise UserError(f"data.{next(iter(given))} is not an option. See: wildlife-det audit --help")
        if root is None and parsed.download is None:
            raise UserError("Give data.root= the folder that holds the images and labels.")
        if by is not None and pattern is not None:
            raise UserError("data.group_by and data.group_pattern both name the groups. Give one of them.")
        if not isinstance(parsed.keep_splits, bool):
            raise UserError(f"data.keep_splits={parsed.keep_splits} is not valid. Give true or false.")
        if parsed.keep_splits and ratio is not None:
            raise UserError("data.keep_splits keeps the splits that data.split_ratio replaces. Give one of them.")
        check_choice("data.format", parsed.format, ("auto", *FORMATS))
        check_choice("data.unlabelled", parsed.unlabelled, ("auto", "background", "skip"))
        check_number("data.split_seed", parsed.split_seed, low=0, whole=True)
        return parsed


def parse_ratio(ratio: object) -> dict[str, float]:
    """Each split's share from ``9:1``, ``6:2:2`` or a list of numbers."""
    try:
        parts = [number(part) for part in (ratio if isinstance(ratio, list | tuple) else re.split("[:/]", str(ratio)))]
    except ValueError:
        parts = []
    if len(parts) not in (2, 3) or min(parts[:2]) <= 0 or parts[-1] < 0:
        raise UserError(
            f"data.split_ratio={ratio} is not valid. Give train:val or train:val:test, such as 9:1 or 6:2:2 "
            "(in quotes in a YAML file)."
        )
    return {split: part / sum(parts) for split, part in zip(SPLITS, parts, strict=False) if part}
