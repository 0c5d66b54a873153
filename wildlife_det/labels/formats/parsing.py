"""From label files to text, numbers and names."""

import json
import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

from wildlife_det.labels.formats.entries import LabelFileError

MAX_MEGABYTES = {".txt": 64, ".names": 64, ".labels": 64, ".xml": 64, ".yaml": 1, ".yml": 1, ".json": 1000}
MAX_MEGABYTES |= {".csv": 4000, ".tsv": 4000}


@contextmanager
def open_label_file(path: str) -> Iterator[BinaryIO]:
    """Open a file within its size limit. Failing to read or decode it inside the block is a ``LabelFileError``."""
    limit = MAX_MEGABYTES[path[path.rfind(".") :].lower()]
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a Path for each of 100,000 files costs seconds)
            if os.fstat(file.fileno()).st_size > limit * 10**6:
                raise LabelFileError(f"it is over the limit of {limit} MB. Divide it into smaller files")
            yield file
    except OSError as error:
        raise LabelFileError(f"it cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise LabelFileError("it is not UTF-8 text. Save it as UTF-8") from error


def read_text(path: str) -> str:
    """A file's text, with any kind of line end made a newline."""
    with open_label_file(path) as file:
        return file.read().decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, *, dropping: str) -> Any:
    """Parse JSON, letting go of one bulky key as it is met. A ``segmentation`` stays where there is no ``bbox``."""

    def slim(item: dict[str, Any]) -> dict[str, Any]:
        if dropping in item and (dropping != "segmentation" or item.get("bbox")):
            del item[dropping]
        return item

    try:
        return json.loads(text, object_hook=slim)
    except json.JSONDecodeError as error:
        raise LabelFileError(f"it is not valid JSON ({error.msg}). Export it again", error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise LabelFileError("it is not valid JSON. Export it again") from error


def lines_of(pattern: str, text: str, count: int) -> Sequence[int | None]:
    """The line of each of ``count`` items that hold ``pattern`` once; None for all where the counts disagree."""
    lines, line, position = [], 1, 0
    for match in re.finditer(pattern, text):
        line += text.count("\n", position, match.start())
        position = match.start()
        lines.append(line)
    return lines if len(lines) == count else [None] * count


def number(value: Any) -> float:
    """A finite number from a number or its text, with a decimal point or comma. Raises ``ValueError`` otherwise."""
    try:
        result = float(value.replace(",", ".").replace("\N{MINUS SIGN}", "-") if type(value) is str else value)
    except (ValueError, TypeError, OverflowError):
        result = math.nan
    if not -1e30 < result < 1e30 or isinstance(value, bool):
        raise ValueError("a coordinate is missing" if value in (None, "") else f"{str(value)[:40]!r} is not a number")
    return result


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """The image size in a label file, where it gives a usable one."""
    try:
        size = number(width), number(height)
    except ValueError:
        return None
    return size if math.prod(size) > 0 else None


def is_set(flag: object) -> bool:
    """Whether a flag such as ``difficult`` is on, however it is spelt."""
    return str(flag).strip().lower() in ("1", "1.0", "1,0", "true", "yes")


def clean_name(name: object) -> str:
    """A class name without stray spaces, with its accents in one form."""
    return "" if name is None else unicodedata.normalize("NFC", " ".join(str(name).replace("\0", "").split()))


def around(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float, float]:
    """The box around some points."""
    return min(xs), min(ys), max(xs), max(ys)
