"""Reading ``detections.csv`` and ``counts.csv``, also after a spreadsheet has saved them again."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.spreadsheet import from_cell
from wildlife_det.results import layout
from wildlife_det.results.listing import Listing, Row

_HEADER_WITHIN = 30  # lines


def read_tables(path: Path) -> Listing:
    """Read a table of detections and, beside our own, the counts that say which files failed or were empty."""
    listing = Listing()
    counts = path.with_name(layout.COUNTS)
    if path.name == layout.DETECTIONS and counts.is_file():
        listing.names_every_file = True
        for _, cells in _records(counts, ("file", "status")):
            name, status = from_cell(cells["file"]), from_cell(cells["status"])
            listing.rows[name] = []
            if status.lower() != "ok":
                listing.failed[name] = status
            if not listing.class_names:
                classes = (from_cell(column) for column in cells if column and column not in layout.COUNT_COLUMNS)
                listing.class_names = [column.removesuffix(layout.CLASS_SUFFIX) for column in classes]
    for line, cells in _records(path, layout.DETECTION_COLUMNS):
        if cells["file"].lower() in ("", "total", "totals", "sum") and not cells["label"]:
            continue  # a spreadsheet's totals
        try:
            rows = listing.rows.setdefault(from_cell(cells["file"]), [])
            if any(cells[column] for column in layout.DETECTION_COLUMNS[1:]):
                rows.append(_row(cells).checked())
        except (ValueError, OverflowError) as error:
            raise UserError(f"{path}, line {line}: {error}. Correct or remove that row.") from error
    return listing


def _records(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the cells, by column, of each row under the header."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for above in range(1, _HEADER_WITHIN + 1):  # noqa: B007
            if found := _header(file.readline(), required):
                break
        else:
            raise UserError(f"{path} has no header with the columns {', '.join(required)}. Give it that header.")
        delimiter, columns = found
        if twice := [column for column in required if columns.count(column) > 1]:
            raise UserError(f"{path} has two columns named {twice[0]}. Remove one.")
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * (len(columns) - len(row))
            if any(cells[len(columns) :]):
                raise UserError(f"{path}, line {above + reader.line_num}: more cells than columns. Correct that row.")
            if any(cells) and [_column(cell) for cell in cells] != columns:
                yield above + reader.line_num, dict(zip(columns, cells, strict=False))


def _header(line: str, required: Sequence[str]) -> tuple[str, list[str]] | None:
    for delimiter in ",;\t|":
        columns = [_column(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
        if set(required) <= set(columns):
            return delimiter, columns
    return None


_COLUMNS = {
    name.replace("_", ""): name for name in (*layout.DETECTION_COLUMNS, *layout.VIDEO_COLUMNS, *layout.COUNT_COLUMNS)
}


def _column(cell: str) -> str:
    return _COLUMNS.get(re.sub(r"[\s_-]", "", cell).lower(), cell.strip())


def _row(cells: dict[str, str]) -> Row:
    if not cells["file"]:
        raise ValueError("the file is not named")
    # A score is never in the thousands, so it shows which decimal mark its row uses.
    decimal = next((mark for mark in ".," if mark in cells["score"]), None)

    def number(column: str) -> float:
        try:
            return _number(cells[column], decimal)
        except ValueError:
            raise ValueError(f"{column} is '{cells[column]}', which is not clearly a number") from None

    score = _number(cells["score"][:-1], decimal) / 100 if cells["score"].endswith("%") else number("score")
    row = Row(from_cell(cells["label"]), score, tuple(map(number, layout.DETECTION_COLUMNS[3:])))
    if not cells.get("frame"):
        return row
    return row._replace(
        frame=int(number("frame")),
        time_s=number("time_s") if cells.get("time_s") else row.time_s,
        track=int(number("track")) if cells.get("track") else row.track,
    )


def _number(text: str, decimal: str | None) -> float:
    text = re.sub(r"[\s'\u2019]", "", text).replace("\u2212", "-")
    for mark, grouping in (".,", ",."):
        if re.fullmatch(rf"[1-9]\d{{0,2}}([{grouping}]\d{{3}})+([{mark}]\d*)?", text):
            if decimal == mark or mark in text:
                text = text.replace(grouping, "")
            elif decimal is None and grouping == ",":
                raise ValueError(text)
            break
    return float(text.replace(",", "."))
