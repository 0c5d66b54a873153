"""Keeping users' text as text in a CSV file that a spreadsheet will open."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def to_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """Undo ``to_cell``."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
