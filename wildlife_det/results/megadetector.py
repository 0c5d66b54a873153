"""Reading MegaDetector's batch output and COCO results."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wildlife_det.core.errors import UserError
from wildlife_det.results.listing import Listing, Row

_NON_ANIMALS = ("person", "vehicle")


def read_document(path: Path, image_ids: Mapping[int | str, str], categories: Mapping[int | str, str]) -> Listing:
    """Read either JSON format. The two mappings give the names behind the ids of COCO results."""
    text = path.read_text(encoding="utf-8-sig")
    try:
        document = json.loads(text)
        if isinstance(document, list):
            return _coco(path, document, image_ids, categories)
        if "annotations" in document:
            image_ids = {image["id"]: image["file_name"] for image in document.get("images", [])} or image_ids
            categories = {each["id"]: each["name"] for each in document.get("categories", [])} or categories
            return _coco(path, document["annotations"], image_ids, categories)
        return _megadetector(document)
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise UserError(
            f"Cannot read {path} as COCO results or MegaDetector output: {cause}. Give the detector's own file."
        ) from error


def _corners(bbox: list[float]) -> tuple[float, ...]:
    left, top, width, height = map(float, bbox)
    return left, top, left + width, top + height


def _megadetector(document: dict[str, Any]) -> Listing:
    kinds = document.get("detection_categories") or {"1": "animal", "2": "person", "3": "vehicle"}
    species = document.get("classification_categories") or {}
    listing = Listing(class_names=list(species.values()), in_fractions=True, names_every_file=True)
    for image in document["images"]:
        name = str(image["file"])
        rows = listing.rows[name] = []  # of a file that was run twice, the later entry stands
        listing.failed.pop(name, None)
        if image.get("failure") or image.get("detections") is None:
            listing.failed[name] = str(image.get("failure") or "no result")
            continue
        for found in image["detections"]:
            if found.get("classifications"):
                label = species[str(max(found["classifications"], key=lambda pair: float(pair[1]))[0])]
            else:
                label = kinds[str(found["category"])]
            row = Row(label, float(found["conf"]), _corners(found["bbox"]))
            if (kind := kinds.get(str(found.get("category")), "").lower()) in _NON_ANIMALS:
                row = row._replace(non_animal=kind)
            if "frame_number" in found:
                frame = int(found["frame_number"])
                time_s = float(found.get("time_s", frame / (image.get("frame_rate") or math.nan)))
                row = row._replace(frame=frame, time_s=time_s, track=int(found.get("track", -1)))
            rows.append(row.checked())
    return listing


def _coco(
    path: Path, results: list[dict[str, Any]], image_ids: Mapping[int | str, str], categories: Mapping[int | str, str]
) -> Listing:
    files = {str(key): name for key, name in image_ids.items()}
    labels = {str(key): name for key, name in categories.items()}
    listing = Listing(class_names=list(labels.values()))
    for result in results:
        image, category = str(result["image_id"]), str(result["category_id"])
        label = result.get("category_name") or (labels.get(category) if labels else category)
        if label is None:
            known = ", ".join(f"{key} ({name})" for key, name in labels.items())
            raise UserError(f"{path} has category_id {category}, but the labels have {known}. Use the labels' ids.")
        rows = listing.rows.setdefault(str(result.get("file_name") or files.get(image, image)), [])
        rows.append(Row(label, float(result["score"]), _corners(result["bbox"])).checked())
    return listing
