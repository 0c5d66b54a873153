"""Box tables: a CSV file with a row for each box, as makesense.ai, DeepForest and Roboflow write it."""

from collections.abc import Iterator
from itertools import chain

from wildlife_det.io.images import IMAGE_SUFFIXES
from wildlife_det.io.spreadsheet import from_cell
from wildlife_det.labels.formats.entries import Box, Entry, LabelFileError, Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.parsing import clean_name, is_set, number, stated_size
from wildlife_det.labels.formats.paths import split_named
from wildlife_det.labels.formats.rows import column_key, read_rows, thousands_mark, without_thousands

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


def read(folder: Folder) -> Reading:
    """Read the folder's box tables."""
    reading = Reading()
    for file in folder.files(".csv", ".tsv"):
        try:
            _read_table(folder, file, reading)
        except LabelFileError as error:
            reading.fail(file, error)
    return reading


def _box_columns(keys: list[str]) -> tuple[str, ...]:
    return next((names for names in _CORNERS + _CORNER_AND_SIZE if set(names) <= set(keys)), ())


def _is_bare_makesense(cells: list[str]) -> bool:
    """Older makesense.ai exports have no header."""
    is_image = len(cells) == len(_MAKESENSE) and f".{cells[5].rpartition('.')[2].lower()}" in IMAGE_SUFFIXES
    return is_image and all(cell.isdecimal() for cell in cells[1:5] + cells[6:])


def _open_table(path: str) -> tuple[int, list[str], Iterator[tuple[int, list[str]]]]:
    """The header's line, the header (empty where the file is no box table), and the rows."""
    rows = read_rows(path, lambda cells: _box_columns([*map(column_key, cells)]) or _is_bare_makesense(cells))
    line, first = next(rows, (0, []))
    return (line, _MAKESENSE, chain([(line, first)], rows)) if _is_bare_makesense(first) else (line, first, rows)


def _read_table(folder: Folder, file: str, reading: Reading) -> None:
    line, header, rows = _open_table(folder.path(file))
    if not header:
        return
    keys = [*map(column_key, header)]
    box = _box_columns(keys)
    image, label = (next((name for name in names if name in keys), None) for names in (_IMAGE, _LABEL))
    if image is None or label is None:
        missing = "image, such as image_path" if image is None else "class, such as label"
        raise LabelFileError(f"it has no column for the {missing}. Add or rename one", line)
    if twice := [name for name in (image, label, *box) if keys.count(name) > 1]:
        raise LabelFileError(f"it has two columns named {twice[0]}. Remove one", line)
    others = [
        (key, name.lower()) for key, name in zip(keys, header, strict=True) if key and key not in (image, label, *box)
    ]
    places = [keys.index(name) for name in box]
    mark = thousands_mark((line, cells[place]) for line, cells in rows for place in places if place < len(cells))
    entries: dict[tuple[str, str | None], Entry] = {}
    for line, cells in _open_table(folder.path(file))[2]:
        row = dict.fromkeys(keys, "") | dict(zip(keys, cells, strict=False))
        if not row[image]:
            reading.report("bad_box", file, line, "the row names no image, and is left out")
            continue
        if cells == header:  # tables pasted one below the other
            continue
        name, split = from_cell(row[image]), split_named(row.get("split", ""))
        if (entry := entries.get((name, split))) is None:
            size = stated_size(row.get("imagewidth"), row.get("imageheight"))
            fields = {field: row[key] for key, field in others if row[key]}
            entry = entries[name, split] = Entry(file, name, line=line, size=size, fields=fields, split=split)
        try:
            if any(cells[len(keys) :]):
                raise ValueError("the row has more cells than the header")
            if corners := _corners(row, box, mark):
                ignored = any(is_set(row[flag]) for flag in _IGNORED if flag in row)
                entry.boxes.append(Box(clean_name(from_cell(row[label])), corners, file, line, ignored=ignored))
            elif row[label] and not row[box[0]] and row[label].lower() not in ("empty", "blank", "background"):
                raise ValueError("the row has a class but no coordinates")
        except ValueError as error:
            reading.bad_row(entry, line, error)
    reading.settle_fractions(entries.values())
    reading.entries += entries.values()


def _corners(row: dict[str, str], columns: tuple[str, ...], mark: str) -> tuple[float, float, float, float] | None:
    """None for a row that marks an empty image, with blanks or, as DeepForest does, with zeros."""
    if not any(row[column] for column in columns):
        return None
    left, top, third, fourth = (number(without_thousands(row[column], mark)) for column in columns)
    if left == top == third == fourth == 0:
        return None
    return (left, top, third, fourth) if columns in _CORNERS else (left, top, left + third, top + fourth)
