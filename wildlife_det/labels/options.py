"""The ``data`` options, with their class names cleaned."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from wildlife_det import options
from wildlife_det.labels.classes import parse_classes, parse_renames


@dataclass(frozen=True, kw_only=True)
class DataOptions(options.DataOptions):
    """``classes`` is a list, empty for all, and ``rename`` is a map."""

    @classmethod
    def parse(cls, given: Mapping[str, Any] | options.DataOptions) -> Self:
        """Check the options; those left out take their defaults."""
        chosen = cls(**options.DataOptions.from_dict(given).to_dict())
        return replace(chosen, classes=parse_classes(chosen.classes), rename=parse_renames(chosen.rename))
