"""Pascal VOC: an XML file for each image, with boxes in pixels, and splits in ``ImageSets``."""

from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from wildlife_det.labels.formats.entries import Box, Entry, LabelFileError, Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.parsing import (
    clean_name,
    is_set,
    lines_of,
    number,
    open_label_file,
    read_text,
    stated_size,
)
from wildlife_det.labels.formats.paths import parent_of, split_named
from wildlife_det.labels.formats.yolo import read_image_list


def read(folder: Folder) -> Reading:
    """Read the folder as Pascal VOC."""
    reading = Reading()
    for file in folder.files(".xml"):
        try:
            _read_file(folder, file, reading)
        except LabelFileError as error:
            reading.unreadable(file, error)
    if reading.entries:
        _read_image_sets(folder, reading)
        _read_class_order(folder, reading)
    return reading


def _read_file(folder: Folder, file: str, reading: Reading) -> None:
    with open_label_file(folder.path(file)) as stream:
        content = stream.read()
    try:
        root = ElementTree.fromstring(content.lstrip())
    except ParseError as error:
        raise LabelFileError(f"it is not valid XML ({str(error).partition(':')[0]})", error.position[0]) from error
    except (ValueError, LookupError) as error:
        raise LabelFileError(
            "it declares XML entities or an encoding that is not read. Save it as plain UTF-8"
        ) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        return
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    entry = Entry(file, file, alias=(root.findtext("filename") or "").strip(), size=size)
    reading.entries.append(entry)
    objects = root.findall("object")
    for item, line in zip(objects, lines_of(r"(?i)<object[\s>]", content.decode("latin-1"), len(objects)), strict=True):
        try:
            ignored = is_set(item.findtext("difficult"))
            entry.boxes.append(Box(clean_name(item.findtext("name")), _corners(item), file, line, ignored=ignored))
        except ValueError as error:
            reading.bad_row(entry, line, error)


def _corners(item: Element) -> tuple[float, float, float, float]:
    box = item.find("bndbox")  # the object's own, not those of its parts
    if box is None:
        raise ValueError("an object has no bndbox")
    left, top, right, bottom = (number(box.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
    return left, top, right, bottom


def _read_class_order(folder: Folder, reading: Reading) -> None:
    """Take the order of ``labels.txt``, where there is one that lists every class in use."""
    with suppress(LabelFileError):
        names = [*filter(None, map(clean_name, read_text(folder.path("labels.txt")).split("\n")))]
        if {box.name for entry in reading.entries for box in entry.boxes} <= {"", *names}:
            reading.class_names = [name for name in names if not name.startswith("_")]


def _read_image_sets(folder: Folder, reading: Reading) -> None:
    """Read the split lists. Where there is no ``train``, it is ``trainval`` without ``val``."""
    files = {file.lower(): file for file in folder.files(".txt")}
    for lower, file in files.items():
        place, name = parent_of(lower), lower.rpartition("/")[2].removesuffix(".txt")
        if not place.endswith(("imagesets/main", "imagesets")) or not name.isalpha():
            continue
        if split := "train" if name == "trainval" and f"{place}/train.txt" not in files else split_named(name):
            read_image_list(folder, file, split, reading, under=f"{file[: lower.rindex('imagesets')]}JPEGImages/")
    held_out = {image for split, _, image in reading.split_lists if split == "val"}
    reading.split_lists = [
        (split, file, image)
        for split, file, image in reading.split_lists
        if image not in held_out or not file.lower().endswith("trainval.txt")
    ]
