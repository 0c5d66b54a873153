"""LabelMe: a JSON file for each image, with shapes in pixels."""

import math
from typing import Any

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


def read(folder: Folder) -> Reading:
    """Read the folder as LabelMe."""
    reading = Reading()
    for file in folder.files(".json"):
        try:
            text = read_text(folder.path(file))
            content = parse_json(text, dropping="imageData")
        except LabelFileError as error:
            reading.unreadable(file, error)
            continue
        if not isinstance(content, dict) or not isinstance(shapes := content.get("shapes"), list):
            continue
        size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
        entry = Entry(file, file, alias=str(content.get("imagePath") or ""), size=size)
        reading.entries.append(entry)
        shapes_of: dict[tuple[str, str], int] = {}
        for shape, line in zip(shapes, lines_of(r'"points"\s*:', text, len(shapes)), strict=True):
            try:
                box = _box(shape, file, line)
            except ValueError as error:
                reading.bad_row(entry, line, error)
                continue
            # Polygons with one group id are the visible parts of one animal.
            is_part = shape.get("group_id") is not None and shape.get("shape_type") in (None, "polygon")
            index = (
                shapes_of.setdefault((box.name, str(shape["group_id"])), len(entry.boxes))
                if is_part
                else len(entry.boxes)
            )
            if index < len(entry.boxes):
                both = entry.boxes[index].corners + box.corners
                entry.boxes[index] = box._replace(corners=around(both[::2], both[1::2]))
            else:
                entry.boxes.append(box)
    return reading


def _box(shape: Any, file: str, line: int | None) -> Box:
    points = shape.get("points") if isinstance(shape, dict) else None
    if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise ValueError("a shape has no list of points")
    kind = shape.get("shape_type") or "polygon"
    if kind in ("point", "points", "line", "linestrip") or len(points) < 2:
        raise ValueError(f"a {kind} of {len(points)} point{'s' * (len(points) != 1)} outlines no animal")
    xs, ys = [number(x) for x, _ in points], [number(y) for _, y in points]
    if kind == "circle":
        radius = math.hypot(xs[1] - xs[0], ys[1] - ys[0])
        xs, ys = [xs[0] - radius, xs[0] + radius], [ys[0] - radius, ys[0] + radius]
    flags = shape | shape["flags"] if isinstance(shape.get("flags"), dict) else shape
    ignored = any(is_set(flags.get(flag)) for flag in ("difficult", "iscrowd"))
    return Box(clean_name(shape.get("label")), around(xs, ys), file, line, ignored=ignored)
