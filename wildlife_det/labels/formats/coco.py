"""COCO and COCO Camera Traps: one JSON file for many images."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from wildlife_det.labels.formats.entries import Box, Entry, LabelFileError, Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.parsing import (
    around,
    clean_name,
    is_set,
    lines_of,
    number,
    parse_json,
    read_text,
    stated_size,
)

_NOT_FIELDS = frozenset({"id", "file_name", "width", "height", "license", "coco_url", "flickr_url"})
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts this before the name of each upload


def read(folder: Folder) -> Reading:
    """Read the folder as COCO."""
    reading = Reading()
    files = folder.files(".json")
    for file in files:
        if folder.has_namesake(file) and len(files) > 1:
            continue  # an image's own label file
        try:
            text = read_text(folder.path(file))
            content = parse_json(text, dropping="segmentation")
            if isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys():
                folder.claimed.add(file)
                images, annotations, categories = (
                    _records(content, key) for key in ("images", "annotations", "categories")
                )
                lines = lines_of(r'"image_id"\s*:', text, len(annotations))
                entries = _entries(images, lines_of(r'"file_name"\s*:', text, len(images)), file)
                del text
                _read_annotations(annotations, lines, entries, _names(categories, annotations, reading), file, reading)
        except LabelFileError as error:
            reading.fail(file, error)
    return reading


def _records(content: dict[str, Any], key: str) -> list[dict[str, Any]]:
    if not isinstance(content[key], list) or not all(isinstance(item, dict) for item in content[key]):
        raise LabelFileError(f"its {key} are not a list of records. Export it again")
    return content[key]


def _identifier(value: object) -> int | str | None:
    return value if isinstance(value, int | str) else None


def _entries(images: list[dict[str, Any]], lines: Sequence[int | None], file: str) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for image, line in zip(images, lines, strict=True):
        name, key = str(image.get("file_name") or ""), str(image.get("id"))
        if key in entries and entries[key].reference != name:
            raise LabelFileError(
                f"{entries[key].reference} and {name} have the same id, {key}. Give each its own", line
            )
        extra = image["extra"] if isinstance(image.get("extra"), dict) else {}
        fields = {
            field: str(value)
            for field, value in (extra | image).items()
            if field not in _NOT_FIELDS and isinstance(value, str | int | float)
        }
        alias = _UPLOAD_PREFIX.sub("", re.split(r"[/\\]", unquote(name))[-1])
        alias = "" if name.endswith(("/" + alias, "\\" + alias)) or alias == name else alias
        size = stated_size(image.get("width"), image.get("height"))
        entries[key] = Entry(file, name, alias, line, size=size, image_id=_identifier(image.get("id")), fields=fields)
    return entries


def _names(
    categories: list[dict[str, Any]], annotations: list[dict[str, Any]], reading: Reading
) -> dict[str, str | None]:
    """Class names by id, with None for the camera traps' ``empty``. Adds the real classes to the reading."""
    boxed = {str(item.get("category_id")) for item in annotations if _has_shape(item)}
    names: dict[str, str | None] = {}
    if all(isinstance(category.get("id"), int) for category in categories):
        categories = sorted(categories, key=lambda category: category["id"])
    parents = {clean_name(category.get("supercategory")) for category in categories[1:]}
    for category in categories:
        key, name = str(category.get("id")), clean_name(category.get("name"))
        if key in names and names[key] != name:
            raise LabelFileError(f"the classes {names[key]} and {name} have the same id, {key}. Give each its own")
        names[key] = None if name.lower() in ("empty", "blank") and key not in boxed else name
        is_parent = name in parents and key not in boxed and str(category.get("supercategory")).lower() == "none"
        if names[key] and not is_parent and name not in reading.category_ids:
            reading.class_names.append(name)
            reading.category_ids[name] = _identifier(category.get("id")) or 0
    return names


def _has_shape(annotation: dict[str, Any]) -> bool:
    return any(annotation.get(key) for key in ("bbox", "bbox_relative", "segmentation"))


def _read_annotations(
    annotations: list[dict[str, Any]],
    lines: Sequence[int | None],
    entries: dict[str, Entry],
    names: dict[str, str | None],
    file: str,
    reading: Reading,
) -> None:
    unboxed: dict[tuple[str, str], int | None] = {}
    for annotation, line in zip(annotations, lines, strict=True):
        key, category = str(annotation.get("image_id")), str(annotation.get("category_id"))
        item = f"annotation {annotation.get('id', 'without an id')}: "
        if (entry := entries.get(key)) is None:
            reading.report("orphan_label", file, line, f"{item}no image has the id {key}; the box is left out")
        elif category not in names:
            reading.bad_row(entry, line, f"{item}no category has the id {category}")
        elif (name := names[category]) is not None and not _has_shape(annotation):
            unboxed[key, name] = line
        elif name is not None:
            try:
                relative = bool(annotation.get("bbox_relative")) and not annotation.get("bbox")
                ignored = is_set(annotation.get("iscrowd")) or is_set(annotation.get("ignore"))
                entry.boxes.append(Box(name, _corners(annotation), file, line, relative, ignored, item))
            except ValueError as error:
                reading.bad_row(entry, line, f"{item}{error}")
    for (key, name), line in unboxed.items():
        entry = entries[key]
        if not any(box.name == name for box in entry.boxes):
            reading.report("no_box", file, line, f"{entry.reference} shows {name} without a box; the image is left out")
            entry.boxes, entry.has_bad_rows = [], True
    if any(names.get(str(annotation.get("category_id")), "") is None for annotation in annotations):
        # Where empty images are marked as such, one without any annotation has not been looked at.
        for key in entries.keys() - {str(annotation.get("image_id")) for annotation in annotations}:
            entries[key].has_label = False
    if reading.settle_fractions(entries.values()):
        message = "its boxes are not in pixels, and are read as left, top, width and height in fractions of the image"
        reading.report("fractions", file, None, message)
    reading.entries += entries.values()


def _corners(annotation: dict[str, Any]) -> tuple[float, float, float, float]:
    if box := annotation.get("bbox") or annotation.get("bbox_relative"):
        if not isinstance(box, list) or len(box) != 4:
            raise ValueError("its bbox is not four numbers")
        left, top, width, height = map(number, box)
        return left, top, left + width, top + height
    polygons = annotation["segmentation"]
    if not isinstance(polygons, list) or not all(isinstance(part, list) and len(part) >= 6 for part in polygons):
        raise ValueError("it has neither a bbox nor a polygon")
    values = [number(value) for polygon in polygons for value in polygon]
    return around(values[::2], values[1::2])
