"""COCO results: a list of detections, alone or as the ``annotations`` of a whole COCO file."""

from collections.abc import Mapping
from typing import Any

from wildlife_det.io.numbers import parse_number
from wildlife_det.results.listing import Listing, Row, corners


def read(document: Any, image_ids: Mapping[int | str, str], categories: Mapping[int | str, str]) -> Listing:
    """Read parsed JSON. The two mappings give the names behind its ids, where it has none of its own."""
    if isinstance(document, dict):
        image_ids = {image["id"]: image["file_name"] for image in document.get("images", [])} or image_ids
        categories = {each["id"]: each["name"] for each in document.get("categories", [])} or categories
        document = document["annotations"]
    files = {str(key): name for key, name in image_ids.items()}
    labels = {str(key): str(name) for key, name in categories.items()}
    listing = Listing(class_names=list(labels.values()))
    for result in document:
        image, category = str(result["image_id"]), str(result["category_id"])
        label = result.get("category_name") or (labels.get(category) if labels else category)
        if label is None:
            known = ", ".join(f"{key} ({name})" for key, name in labels.items())
            raise ValueError(f"it has category_id {category}, but the labels have {known}")
        rows = listing.rows.setdefault(str(result.get("file_name") or files.get(image, image)), [])
        rows.append(Row(label, parse_number(result["score"]), corners(result["bbox"])).checked())
    return listing
