"""The rows of a CSV file as a person or a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from wildlife_det.labels.formats.entries import LabelFileError
from wildlife_det.labels.formats.parsing import open_label_file

_SEPARATORS = (",", ";", "\t", "|")
_MOST_TITLE_LINES = 20
_LONGEST_HEADER = 100_000
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_DECIMALS = re.compile(r"([.,])\d+$")


def column_key(name: str) -> str:
    """A column's name without case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"\s[(\[].*|[\W_]", "", name.strip().lower())


def read_rows(path: str, is_start: Callable[[list[str]], object]) -> Iterator[tuple[int, list[str]]]:
    """Line and cells of each row that is not blank, from the first that ``is_start`` accepts, under any separator."""
    with open_label_file(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as text:
        for skipped, first in enumerate(islice(iter(lambda: text.readline(_LONGEST_HEADER), ""), _MOST_TITLE_LINES)):
            for separator in _SEPARATORS:
                if any(is_start(cells) for _, cells in _parse([first], separator, skipped)):
                    yield from _parse(chain([first], text), separator, skipped)
                    return


def _parse(lines: Iterable[str], separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = skipped + 1
    try:
        for row in rows:
            end = skipped + rows.line_num
            if end > line and any("\n" in cell and cell.count(separator) > 4 for cell in row):
                raise LabelFileError("a quotation mark is not closed, and swallows the rows below. Remove it", line)
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = end + 1
    except csv.Error as error:
        raise LabelFileError(f"it is not valid CSV ({error}). Correct the row", line) from error


def thousands_mark(cells: Iterable[tuple[int, str]]) -> str:
    """The mark that parts thousands in a table's numbers, given with their lines; empty where none can."""
    decimal_marks, doubtful, has_whole = set(), None, False
    for line, cell in cells:
        if _MAYBE_THOUSANDS.fullmatch(cell):
            doubtful = doubtful or (line, cell)
        elif decimals := _DECIMALS.search(cell):
            decimal_marks.add(decimals[1])
        has_whole |= cell.isdecimal() and len(cell) > 1
    if doubtful and has_whole and not decimal_marks:
        line, cell = doubtful
        readings = f"{re.sub('[.,]', '', cell)} or {float(cell.replace(',', '.')):g}"
        raise LabelFileError(f"{cell} could be {readings}. Save the numbers without a thousands separator", line)
    return {".": ",", ",": "."}[decimal_marks.pop()] if len(decimal_marks) == 1 else ""


def without_thousands(cell: str, mark: str) -> str:
    """A number's text without that mark, or a space, between its groups of three digits."""
    return cell if cell.isdecimal() else re.sub(rf"(?<=\d)[\s'{mark}](?=\d{{3}}(\D|$))", "", cell)
