"""Box tables: a CSV file with a row for each box, as makesense.ai, DeepForest and Roboflow write it."""

import re
from collections.abc import Callable

from wildlife_det.io.names import clean_name
from wildlife_det.io.numbers import AmbiguousNumberError
from wildlife_det.io.tables import Table, UnreadableFileError, column_key
from wildlife_det.labels.formats.entries import Box, Entry, Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.parsing import Corners, is_set, stated_size
from wildlife_det.labels.formats.paths import is_image, split_named

COLUMNS_NEEDED = "the columns image_path, label, xmin, ymin, xmax and ymax"

_IMAGE = ("imagepath", "imagename", "filename", "filepath", "file", "image", "imagefile", "path", "photo", "imageid")
_LABEL = ("label", "labelname", "classname", "class", "species", "category", "name")
_CORNERS = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"))
_CORNER_AND_SIZE = (
    ("bboxx", "bboxy", "bboxwidth", "bboxheight"),
    ("xmin", "ymin", "width", "height"),
    ("left", "top", "width", "height"),
)
_IGNORED = ("difficult", "iscrowd", "ignore")
_MAKESENSE = ["labelname", *_CORNER_AND_SIZE[0], "imagename", "imagewidth", "imageheight"]
_NUMBER = re.compile(r"-?\d[\d.,]*")


def read(folder: Folder) -> Reading:
    """Read the folder's box tables."""
    reading = Reading()
    for file in folder.files(".csv", ".tsv"):
        try:
            table = Table(folder.path(file), lambda cells: _box_columns(cells) or _is_bare_makesense(cells))
            if table.header:
                folder.claimed.add(file)
                _read_table(table, file, reading)
            elif _is_box_row((first := Table(table.path, lambda cells: sum(map(bool, cells)) > 4)).header):
                raise UnreadableFileError(file, f"it has no header. Add one with {COLUMNS_NEEDED}", first.line)
        except UnreadableFileError as error:
            reading.fail(file, error)
    return reading


def _box_columns(header: list[str]) -> tuple[str, ...]:
    keys = set(map(column_key, header))
    return next((names for names in _CORNERS + _CORNER_AND_SIZE if keys.issuperset(names)), ())


def _is_box_row(cells: list[str]) -> bool:
    return any(map(is_image, cells)) and sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 4


def _is_bare_makesense(cells: list[str]) -> bool:
    """Older makesense.ai exports have no header."""
    return len(cells) == len(_MAKESENSE) and is_image(cells[5]) and all(map(str.isdecimal, cells[1:5] + cells[6:]))


def _read_table(table: Table, file: str, reading: Reading) -> None:
    is_bare = _is_bare_makesense(table.header)
    header, keys = (_MAKESENSE, _MAKESENSE) if is_bare else (table.header, table.keys)
    box = _box_columns(header)
    image, label = (next((name for name in names if name in keys), None) for names in (_IMAGE, _LABEL))
    if image is None or label is None:
        missing = "image, such as image_path" if image is None else "class, such as label"
        raise UnreadableFileError(file, f"it has no column for the {missing}. Add or rename one", table.line)
    if twice := [name for name in (image, label, *box) if keys.count(name) > 1]:
        raise UnreadableFileError(file, f"it has two columns named {twice[0]}. Remove one", table.line)
    others = {key: name.lower() for key, name in zip(keys, header, strict=True) if key not in ("", image, label, *box)}
    number = table.number_parser([keys.index(name) for name in box])
    entries: dict[tuple[str, str | None], Entry] = {}
    entry = None
    for line, cells in table.rows(with_header=is_bare, allow_long=True):
        row = dict(zip(keys, cells, strict=False))
        # A separator too many or too few moves the image's name to another column.
        name = row[image] if is_image(row[image]) else next(filter(is_image, cells), "")
        is_shifted = name != row[image] and bool(name) and (not row[image] or any(cells[len(keys) :]))
        name, split = name if is_shifted else row[image], split_named(row.get("split", ""))
        if not name:
            if entry is not None and row[label] and row[box[0]]:  # as under a merged cell, or in a row cut short
                reading.bad_row(entry, line, f"the row names no image, and may be of {entry.reference}")
            else:
                reading.report("bad_box", file, line, "the row names no image, and is left out")
            continue
        if (entry := entries.get((name, split))) is None:
            size = stated_size(row.get("imagewidth"), row.get("imageheight"))
            fields = {field: row[key] for key, field in others.items() if row[key]}
            entry = entries[name, split] = Entry(file, name, line=line, size=size, fields=fields, split=split)
        try:
            if is_shifted or any(cells[len(keys) :]):
                raise ValueError("the row has more or fewer cells than the header")
            if corners := _corners(row, box, number):
                ignored = any(is_set(row[flag]) for flag in _IGNORED if flag in row)
                entry.boxes.append(Box(clean_name(row[label]), corners, file, line, ignored=ignored))
            elif row[label] and not row[box[0]] and row[label].lower() not in ("empty", "blank", "background"):
                raise ValueError("the row has a class but no coordinates")
        except AmbiguousNumberError as error:
            raise UnreadableFileError(file, str(error), line) from error
        except ValueError as error:
            reading.bad_row(entry, line, error)
    reading.settle_fractions(entries.values())
    reading.entries += entries.values()


def _corners(row: dict[str, str], columns: tuple[str, ...], number: Callable[[str], float]) -> Corners | None:
    """None for a row that marks an empty image, with blanks or, as DeepForest does, with zeros."""
    if not any(row[column] for column in columns):
        return None
    left, top, third, fourth = (number(row[column]) for column in columns)
    if left == top == third == fourth == 0:
        return None
    return (left, top, third, fourth) if columns in _CORNERS else (left, top, left + third, top + fourth)
