"""What a predictions file says, whatever its format, before its names are matched to the user's files."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple


class Row(NamedTuple):
    """One detection. ``frame`` and ``track`` are -1 where the file gives none.

    ``non_animal`` is ``person`` or ``vehicle`` for those categories of MegaDetector, whatever the label.
    """

    label: str
    score: float
    box: tuple[float, ...]
    frame: int = -1
    time_s: float = math.nan
    track: int = -1
    non_animal: str = ""

    def checked(self) -> "Row":
        """This row, or a ValueError that says what is wrong with it."""
        if not self.label:
            raise ValueError("the label is empty")
        if not 0 <= self.score <= 1:
            raise ValueError(f"the score {self.score:g} is not from 0 to 1")
        left, top, right, bottom = self.box
        if not (math.isfinite(sum(self.box)) and left <= right and top <= bottom):
            raise ValueError(f"{list(self.box)} is not a box from x_min, y_min to x_max, y_max")
        return self


@dataclass
class Listing:
    """Detections by the file's own spelling of each name.

    Attributes:
        rows: Also holds the files in which nothing was found, where the format names them.
        failed: The reason, by file.
        class_names: The classes that the file declares; rows may name more.
        in_fractions: Boxes are fractions of the image, not pixels.
        names_every_file: A file that is not named was never looked at.
    """

    rows: dict[str, list[Row]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    class_names: list[str] = field(default_factory=list)
    in_fractions: bool = False
    names_every_file: bool = False
