"""The layout of ``review.csv``, and reading it back from whichever spreadsheet it has been through."""

from collections.abc import Collection, Sequence
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.names import fold, match_names
from wildlife_det.io.numbers import parse_count
from wildlife_det.io.tables import Table, column_key
from wildlife_det.survey.review.sample_code import SampleCode

_MAX_MEGABYTES = 10
_FILE, _CODE = "file", "draw"
_NOT_A_PHOTO = ("", "total", "totals", "sum")


def review_header(class_names: Sequence[str]) -> list[str]:
    """The cells of the first row."""
    return [_FILE, *(f"{name} (class)" if fold(name) in (_FILE, _CODE) else name for name in class_names), _CODE]


class ReviewFile:
    """A filled review. ``code`` is None if its ``draw`` column has been removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._table = Table(path, _is_header, max_megabytes=_MAX_MEGABYTES)
        file_column, code_column = self._table.column(_FILE), self._table.column(_CODE)
        if file_column is None:
            raise UserError(f"review={path} has no header with a file column. Save the filled review.csv as CSV UTF-8.")
        rows = ((line, cells[file_column], cells) for line, cells in self._table.rows())
        self._rows = [row for row in rows if fold(row[1]).rstrip(":") not in _NOT_A_PHOTO]
        codes = set() if code_column is None else {fold(cells[code_column]) for _, _, cells in self._rows} - {""}
        self.code = SampleCode.parse(min(codes)) if len(codes) == 1 else None
        if codes and not self.code:
            raise UserError(
                f"The draw column of {path} has been changed, or mixes two reviews: {sorted(codes)[:2]}. "
                "Fill in the review.csv of one census, and leave that column as it is."
            )

    def check(self, class_names: Sequence[str]) -> None:
        """Refuse missing columns and unclear counts, which can be told before the long work of a census."""
        self._numbers(class_names)

    def listed(self, photos: Collection[str]) -> set[str]:
        """Those of these photos that have a row."""
        return set(self._match(photos).values())

    def lists(self, photos: Collection[str]) -> bool:
        """Whether each of these photos has a row."""
        return len(self.listed(photos)) == len(photos)

    def counts(self, sampled: Collection[str], class_names: Sequence[str]) -> dict[str, list[int]]:
        """The reviewer's counts for each sampled photo, in the order of the classes."""
        names, counts = self._match(sampled), {}
        for (line, written, _), numbers in zip(self._rows, self._numbers(class_names), strict=True):
            if written not in names:
                raise UserError(
                    f"{self.path}, line {line}: {written} is not one of the photos sampled for this census. "
                    "Use the review.csv that was made from these photos with these detections and options."
                )
            if names[written] in counts:
                raise UserError(f"{self.path}, line {line}: {names[written]} is listed twice. Remove one row.")
            counts[names[written]] = numbers
        if missing := [name for name in sampled if name not in counts]:
            raise UserError(
                f"{self.path} lacks {len(missing)} of the {len(sampled)} sampled photos, such as {missing[0]}. "
                "Review all of them: leaving some out would bias the total."
            )
        return counts

    def _match(self, photos: Collection[str]) -> dict[str, str]:
        return match_names({written for _, written, _ in self._rows}, photos, self.path)

    def _numbers(self, class_names: Sequence[str]) -> list[list[int]]:
        """The counts in each row."""
        columns: dict[int, str] = {}
        for name in review_header(class_names)[1:-1]:
            column = self._table.column(name)
            if column is None or column in columns:
                raise UserError(f"{self.path} has no column named {name}. Restore it.")
            columns[column] = name
        return [
            [self._number(cells[column], line, f"{name} in {written}") for column, name in columns.items()]
            for line, written, cells in self._rows
        ]

    def _number(self, cell: str, line: int, what: str) -> int:
        try:
            return parse_count(cell)
        except ValueError as error:
            cause = f"is {cell[:40]!r}, which is not clearly a whole number" if cell else "is blank"
            raise UserError(
                f"{self.path}, line {line}: the count of {what} {cause}. "
                "Write the number in plain digits, and 0 where there are none."
            ) from error


def _is_header(cells: list[str]) -> bool:
    return _FILE in map(column_key, cells) and sum(map(bool, cells)) > 1
