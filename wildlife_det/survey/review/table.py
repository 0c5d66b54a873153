"""Writing ``review.csv``, and reading it back from whichever spreadsheet it has been through."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.spreadsheet import from_cell, to_cell

MAX_REVIEW_BYTES = 10_000_000
_HEADER_WITHIN = 30  # lines
_NOT_A_PHOTO = ("", "total", "totals", "sum")
_WHOLE = re.compile(r"\+?(\d{1,7})(?:[.,](?:0{1,2}|0{4,}))?")
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,](?!000)\d{3}")  # 1,000 could also be 1 with three decimals
_EXPONENT = re.compile(r"\d[.,](\d+)[eE]\+0?(\d)")
_CODE = re.compile(r"n(\d+)-s(\d+)-([0-9a-f]+)")


@dataclass(frozen=True)
class DrawCode:
    """Names a draw: how many ``photos`` were asked for, the ``seed``, and a ``digest`` of the census behind it."""

    photos: int
    seed: int
    digest: str

    def __str__(self) -> str:
        return f"n{self.photos}-s{self.seed}-{self.digest}"


def review_header(class_names: Sequence[str]) -> list[str]:
    """The cells of the first row."""
    columns = [f"{name} (class)" if _key(name) in ("file", "draw") else name for name in class_names]
    return ["file", *map(to_cell, columns), "draw"]


class ReviewFile:
    """A filled review. ``code`` is None if the ``draw`` column has been removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._columns, self._rows = _read_table(path)
        keys = [_key(column) for column in self._columns]
        self._file = keys.index("file")
        codes = {_key(cells[keys.index("draw")]) for _, cells in self._rows} - {""} if "draw" in keys else set()
        match = _CODE.fullmatch(min(codes)) if len(codes) == 1 else None
        if codes and not match:
            raise UserError(
                f"The draw column of {path} has been changed, or mixes two reviews: {sorted(codes)[:2]}. "
                "Fill in the review.csv of one census, and leave that column as it is."
            )
        self.code = DrawCode(int(match[1]), int(match[2]), match[3]) if match else None

    def check(self, class_names: Sequence[str]) -> None:
        """Refuse missing columns and unclear counts, which can be told before the long work of a census."""
        names = (from_cell(cells[self._file]) for _, cells in self._rows)
        self.counts({name for name in names if _key(name) not in _NOT_A_PHOTO}, class_names)

    def counts(self, drawn: Collection[str], class_names: Sequence[str]) -> dict[str, list[int]]:
        """The reviewer's counts for each drawn photo, in the order of the classes."""
        places = [self._column(from_cell(column)) for column in review_header(class_names)[1:-1]]
        if len(set(places)) < len(places):
            raise UserError(f"{self.path} does not have a column for each of {', '.join(class_names)}. Restore them.")
        names, counts = list(drawn), {}
        for line, cells in self._rows:
            written = from_cell(cells[self._file])
            fitting = _fitting(written, names)
            if not fitting and _key(written) in _NOT_A_PHOTO:
                continue
            if len(fitting) != 1:
                raise UserError(
                    f"{self.path}, line {line}: {written or 'a row with no name'} is not one of the photos drawn for "
                    "this census. Use the review.csv that was made from these photos with these options."
                )
            name = names[fitting[0]]
            if name in counts:
                raise UserError(f"{self.path}, line {line}: {name} is listed twice. Remove one row.")
            counts[name] = [self._number(cells[place], line, name, self._columns[place]) for place in places]
        if missing := [name for name in names if name not in counts]:
            raise UserError(
                f"{self.path} lacks {len(missing)} of the {len(names)} drawn photos, such as {missing[0]}. "
                "Review all of them: leaving some out would bias the total."
            )
        return counts

    def _column(self, name: str) -> int:
        fitting = _fitting(name, self._columns)
        if len(fitting) != 1:
            raise UserError(f"{self.path} has {len(fitting) or 'no'} columns named {name}. Give it exactly one.")
        return fitting[0]

    def _number(self, cell: str, line: int, name: str, column: str) -> int:
        text = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", cell.lstrip("'"))
        if (parts := _EXPONENT.fullmatch(text)) and len(parts[1]) >= int(parts[2]):  # with fewer digits it is rounded
            text = f"{float(text.replace(',', '.')):.2f}"
        if whole := _WHOLE.fullmatch(re.sub("[.,]", "", text) if _GROUPED.fullmatch(text) else text):
            return int(whole[1])
        cause = f"is '{cell}', which is not clearly a whole number" if cell else "is blank"
        raise UserError(
            f"{self.path}, line {line}: the count of {column} in {name} {cause}. "
            "Write the number in plain digits, and 0 where there are none."
        )


def _read_table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and each row under it with its line number."""
    try:
        if path.stat().st_size > MAX_REVIEW_BYTES:
            raise UserError(f"review={path} is over the limit of {MAX_REVIEW_BYTES // 10**6} MB. Give the review.csv.")
        text = io.StringIO(path.read_text(encoding="utf-8-sig", errors="replace"))
        for above, line in enumerate(islice(text, _HEADER_WITHIN), 1):
            for delimiter in ",;\t|":
                header = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
                if "file" in map(_key, header) and sum(map(bool, header)) > 1:
                    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
                    rows = [(above + reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    return [from_cell(cell) for cell in header], _body(path, header, rows)
    except OSError as error:
        raise UserError(f"Cannot read review={path}: {error.strerror}. Give the filled review.csv.") from error
    except csv.Error as error:
        raise UserError(f"Cannot read review={path} ({error}). Save it as CSV UTF-8.") from error
    raise UserError(f"review={path} has no header with a file column. Save the filled review.csv as CSV UTF-8.")


def _body(path: Path, header: list[str], rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise UserError(f"{path}, line {line}: more cells than columns. Correct that row.")
    return [(line, cells + [""] * len(header)) for line, cells in rows if any(cells) and cells != header]


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold().replace("\\", "/")


def _plain(text: str) -> str:
    """What is left of a name after a spreadsheet has garbled its accents."""
    return re.sub(r"[\s_?]", "", unicodedata.normalize("NFC", text).encode("ascii", "ignore").decode()).lower()


def _fitting(name: str, known: Sequence[str]) -> list[int]:
    """The places in ``known`` of the closest spellings of a name."""
    for spelling in (str, _key, _plain):
        wanted = spelling(name)
        if wanted and (places := [place for place, each in enumerate(known) if spelling(each) == wanted]):
            return places
    return []
