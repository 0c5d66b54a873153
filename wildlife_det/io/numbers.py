"""Reading numbers as people and spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable
from typing import Any

_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d?([.,])\d{3}")  # 1.234; no coordinate or count has six digits
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*(?:(?!\1)([.,])\d*)?")
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_DECIMALS = re.compile(r"([.,])\d+(?:[eE][+-]?\d+|\s?%)?$")
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0e", "--.")  # the minus sign, and full-width forms
_EXPONENT = re.compile(r"\d[.,]?(\d*)[eE]\+?0?(\d+)")


class AmbiguousNumberError(ValueError):
    """A number such as ``1.234`` in a table that does not show its decimal mark."""


def parse_number(value: Any, *, decimal_mark: str | None = None) -> float:
    """A finite number from a number or its text.

    Args:
        value: Such as ``0,75``, ``1 200.5`` or ``1.200,5``.
        decimal_mark: Settles ``1.234`` and ``1,234``. None reads them as decimals, which is right where no
            spreadsheet has been. An empty string, for a table whose mark is not known, refuses them.

    Raises:
        ValueError: With the cause.
    """
    try:
        result = _from_text(value, decimal_mark) if isinstance(value, str) else float(value)
    except (TypeError, OverflowError):
        result = math.nan
    if not -1e30 < result < 1e30 or isinstance(value, bool):
        raise ValueError("a number is missing" if value in (None, "") else f"{str(value)[:40]!r} is not a number")
    return result


def parse_count(text: str, *, decimal_mark: str = "") -> int:
    """A whole number of 0 or more. Here ``1.234`` can only be 1234, while ``1.000`` needs the ``decimal_mark``."""
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        decimal_mark = decimal_mark if text.endswith("000") else ".,".replace(ambiguous[1], "")
    value = parse_number(text, decimal_mark=decimal_mark)
    is_rounded = (parts := _EXPONENT.fullmatch(text)) and len(parts[1]) < int(parts[2])  # 1.23E+03
    if is_rounded or not value.is_integer() or not 0 <= value < 1e9:
        raise ValueError(f"{text[:40]!r} is not clearly a whole number")
    return int(value)


def is_ambiguous(text: str) -> bool:
    """Whether the one mark in a number could be a thousands separator as well as a decimal mark."""
    return text[-4:-3] in (".", ",") and _AMBIGUOUS.fullmatch(text.translate(_PLAIN_SIGNS)) is not None


def find_decimal_mark(cells: Iterable[str], *, usual: str) -> str:
    """The decimal mark that a table's numbers show, or an empty string where they leave it open.

    Where every number is like ``12.345`` with the ``usual`` mark for such a file, they are decimals.
    """
    shown, ambiguous, has_whole = set(), set(), False
    for cell in cells:
        if is_ambiguous(cell):
            ambiguous.add(cell[-4])
            has_whole |= cell.endswith("000")
        elif decimals := _DECIMALS.search(cell[-40:]):
            shown.add(decimals[1])
        has_whole |= cell.isdecimal() and len(cell) > 1
    if not shown and not has_whole and ambiguous == {usual}:
        return usual
    return shown.pop() if len(shown) == 1 else ""


def _from_text(text: str, decimal_mark: str | None) -> float:
    if decimal_mark is not None and is_ambiguous(text) and text[-4] != decimal_mark:
        whole = text[:-4] + text[-3:]
        if not decimal_mark:
            readings = f"{whole} or {_from_text(text, None):g}"
            raise AmbiguousNumberError(f"{text} could be {readings}. Save the numbers without a thousands separator")
        text = whole
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        text = _GROUP_SPACE.sub("", text.strip().lstrip("'")).translate(_PLAIN_SIGNS)
    if (grouped := _GROUPED.fullmatch(text)) and (grouped[2] or text.count(grouped[1]) > 1):
        text = text.replace(grouped[1], "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
