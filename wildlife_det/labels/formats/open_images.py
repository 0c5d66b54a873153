"""Open Images: a CSV file of boxes in fractions of the image, and another that names the classes."""

from collections.abc import Collection

from wildlife_det.io.names import clean_name, fold
from wildlife_det.io.numbers import parse_number
from wildlife_det.io.tables import Table, UnreadableFileError, column_key
from wildlife_det.labels.formats.entries import LARGEST_FRACTION, Box, Entry, Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.parsing import is_set

_COLUMNS = ("imageid", "labelname", "xmin", "ymin", "xmax", "ymax")


def read(folder: Folder, *, classes: Collection[str] = ()) -> Reading:
    """Read the folder as Open Images.

    Its files list millions of images, of which users fetch a few, so only the rows of images that are here are kept.
    It labels each image for some classes only, so with a choice of ``classes`` only images that show one are kept.
    """
    reading = Reading()
    files = folder.files(".csv", ".tsv")
    for file in files:
        try:
            _read_boxes(folder, file, reading)
        except UnreadableFileError as error:
            reading.fail(file, error)
    if not reading.entries:
        return reading
    spellings = {fold(name): name for name in classes}
    names = {code: spellings.get(fold(name), name) for code, name in _descriptions(folder, reading).items()}
    for entry in reading.entries:
        entry.boxes = [box._replace(name=names.get(box.name, box.name)) for box in entry.boxes]
    if unnamed := next((box for entry in reading.entries for box in entry.boxes if box.name.startswith("/m/")), None):
        message = f"no file names the class {unnamed.name}; put the class descriptions CSV in the data folder"
        reading.report("class_names", unnamed.file, unnamed.line, message)
    if chosen := [entry for entry in reading.entries if any(box.name in classes for box in entry.boxes)]:
        reading.entries = chosen
    return reading


def _read_boxes(folder: Folder, file: str, reading: Reading) -> None:
    table = Table(folder.path(file), lambda cells: set(_COLUMNS) <= set(map(column_key, cells)))
    if not (keys := table.keys):
        return
    folder.claimed.add(file)
    entries: dict[str, Entry] = {}
    absent, first_absent = 0, 0
    image_column, image, is_here = keys.index("imageid"), "", False
    for line, cells in table.rows(allow_long=True):
        if (name := cells[image_column]) != image:
            image, is_here = name, folder.has_namesake(f"{name}.csv")
        if not is_here:
            absent, first_absent = absent + 1, first_absent or line
            continue
        row = dict(zip(keys, cells, strict=False))
        entry = entries.get(image) or entries.setdefault(image, Entry(file, image, line=line, image_id=image))
        try:
            if any(cells[len(keys) :]):
                raise ValueError("the row has more cells than the header")
            left, top, right, bottom = (parse_number(row.get(column)) for column in _COLUMNS[2:])
            if max(right, bottom) > LARGEST_FRACTION:
                raise ValueError(f"{max(right, bottom):g} is not a fraction of the image, as Open Images needs")
            name, ignored = clean_name(row.get("labelname")), is_set(row.get("isgroupof"))
            entry.boxes.append(Box(name, (left, top, right, bottom), file, line, True, ignored))
        except ValueError as error:
            reading.bad_row(entry, line, error)
    if absent:
        reading.report(
            "orphan_label", file, first_absent, f"rows of images that are not here: {absent:,}, from this one"
        )
    reading.entries += entries.values()


def _descriptions(folder: Folder, reading: Reading) -> dict[str, str]:
    names: dict[str, str] = {}
    for file in folder.passed_over + folder.files(".csv", ".tsv"):
        try:
            table = Table(folder.path(file), lambda cells: len(cells) == 2 and cells[0].startswith(("/m/", "/g/")))
            names |= {cells[0]: clean_name(cells[1]) for _, cells in table.rows(with_header=True, allow_long=True)}
            folder.claimed.update([file] if table.header else [])
        except UnreadableFileError as error:
            if file not in folder.passed_over:
                reading.fail(file, error)
    return names
