"""Finding out which format a folder is in."""

from collections.abc import Callable, Collection

from wildlife_det.core.errors import UserError
from wildlife_det.labels.formats import coco, labelme, open_images, table, voc, yolo
from wildlife_det.labels.formats.entries import Reading
from wildlife_det.labels.formats.folder import Folder

FORMATS = ("yolo", "voc", "coco", "labelme", "open_images", "table")
_FORMATS_OF_FILE = {"json": ("coco", "labelme"), "csv": ("open_images", "table"), "tsv": ("open_images", "table")}


def read_labels(folder: Folder, wanted: str, *, classes: Collection[str] = ()) -> tuple[str, Reading]:
    """The folder's format and what it holds.

    Args:
        folder: The data folder.
        wanted: One of ``FORMATS``, or ``auto``.
        classes: The user's choice, for Open Images, which labels each image for some classes only.
    """
    readers: dict[str, Callable[[Folder], Reading]] = {
        "yolo": yolo.read,
        "voc": voc.read,
        "coco": coco.read,
        "labelme": labelme.read,
        "open_images": lambda folder: open_images.read(folder, classes),
        "table": table.read,
    }
    if wanted == "auto" and folder.only is not None:
        named = _FORMATS_OF_FILE.get(folder.only.rpartition(".")[2].lower(), ("yolo",))
        readers = {name: readers[name] for name in named}
    readings = {name: read(folder) for name, read in readers.items() if wanted in ("auto", name)}
    found = [name for name, reading in readings.items() if any(entry.boxes for entry in reading.entries)]
    if len(found) > 1:
        examples = [
            f"{name} ({next(entry.source for entry in readings[name].entries if entry.boxes)})" for name in found
        ]
        choices = " or ".join(f"data.format={name}" for name in found)
        raise UserError(f"{folder.root} can be read as {' and as '.join(examples)}. Choose with {choices}.")
    found = found or [name for name, reading in readings.items() if reading.failure]
    found = found or [
        name for name, reading in readings.items() if any(not entry.has_bad_rows for entry in reading.entries)
    ]
    if found and readings[found[0]].failure:
        raise UserError(f"Cannot read {folder.root}/{readings[found[0]].failure}")
    if found:
        return found[0], readings[found[0]]
    if problems := [problem for reading in readings.values() for problem in reading.problems]:
        raise UserError(f"No label in {folder.root} can be read. The first fault: {problems[0]}.")
    kinds = "YOLO, Pascal VOC, COCO, LabelMe or CSV" if wanted == "auto" else wanted
    raise UserError(
        f"Found {len(folder.images)} images and no {kinds} labels for them in {folder.root}. "
        "Give data.root= the folder that holds both the images and their labels."
    )
