"""Writing a data set as COCO, YOLO or Pascal VOC, with copies of its images."""

import logging
import re
import shutil
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import yaml
from tqdm import tqdm

from wildlife_det.io.files import write_json, write_text
from wildlife_det.labels.formats.paths import file_key
from wildlife_det.labels.samples import UNSPLIT, LabelledData, Sample

_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

logger = logging.getLogger(__name__)


def write_coco(data: LabelledData, folder: Path) -> None:
    """``<split>.json`` and ``images/<split>/``, with the source's ids where they are whole numbers."""
    category_ids = _whole_ids([data.category_ids.get(name) for name in data.class_names])
    categories = [{"id": id, "name": name} for id, name in zip(category_ids, data.class_names, strict=True)]
    for split, samples in data.splits.items():
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for sample, image_id in zip(
            _progress(samples, split), _whole_ids([sample.image_id for sample in samples]), strict=True
        ):
            _copy(sample, folder / "images" / _subfolder(split) / sample.name)
            size = {"width": sample.width, "height": sample.height}
            images.append({**sample.fields, "id": image_id, "file_name": sample.name, **size})
            for label, (left, top, right, bottom), ignored in _boxes(sample):
                box = [round(value, 3) for value in (left, top, right - left, bottom - top)]
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": category_ids[label],
                        "bbox": box,
                        "area": round(box[2] * box[3], 3),
                        "iscrowd": int(ignored),
                    }
                )
        content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
        write_json(folder / f"{split}.json", content)


def write_yolo(data: LabelledData, folder: Path) -> None:
    """``data.yaml``, ``images/<split>/`` and ``labels/<split>/``. YOLO cannot mark crowd or difficult boxes."""
    for split, samples in data.splits.items():
        for sample, name in zip(_progress(samples, split), _distinct_stems(samples), strict=True):
            _copy(sample, folder / "images" / _subfolder(split) / name)
            rows = [
                f"{label} {(left + right) / 2 / sample.width:.8f} {(top + bottom) / 2 / sample.height:.8f} "
                f"{(right - left) / sample.width:.8f} {(bottom - top) / sample.height:.8f}\n"
                for label, (left, top, right, bottom), ignored in _boxes(sample)
                if not ignored
            ]
            _write(folder / "labels" / _subfolder(split) / name.with_suffix(".txt"), "".join(rows))
    places = {split: f"images/{split}" for split in data.splits if split != UNSPLIT}
    settings = {**places, "nc": len(data.class_names), "names": dict(enumerate(data.class_names))}
    write_text(folder / "data.yaml", yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
    if ignored := sum(int(sample.ignored.sum()) for samples in data.splits.values() for sample in samples):
        logger.warning(f"YOLO cannot mark crowd or difficult boxes, so {ignored} are left out. COCO and VOC keep them.")


def write_voc(data: LabelledData, folder: Path) -> None:
    """``JPEGImages/``, ``Annotations/``, ``ImageSets/Main/<split>.txt`` and the class order in ``labels.txt``."""
    names = _distinct_stems([sample for samples in data.splits.values() for sample in samples])
    for split, samples in data.splits.items():
        listed = []
        for sample, name in zip(_progress(samples, split), names, strict=False):
            _copy(sample, folder / "JPEGImages" / name)
            root = ElementTree.Element("annotation")
            _add(root, {"filename": name.name, "size": {"width": sample.width, "height": sample.height, "depth": 3}})
            for label, corners, ignored in _boxes(sample):
                box = {
                    tag: f"{value:.3f}".rstrip("0").rstrip(".")
                    for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
                }
                facts = {"name": data.class_names[label], "pose": "Unspecified", "truncated": 0}
                _add(root, {"object": {**facts, "difficult": int(ignored), "bndbox": box}})
            ElementTree.indent(root)
            _write(folder / "Annotations" / name.with_suffix(".xml"), ElementTree.tostring(root, "unicode") + "\n")
            listed.append(f"{name.with_suffix('')}\n")
        if split != UNSPLIT:
            _write(folder / "ImageSets" / "Main" / f"{split}.txt", "".join(listed))
    write_text(folder / "labels.txt", "".join(f"{name}\n" for name in data.class_names))


WRITERS = {"coco": write_coco, "yolo": write_yolo, "voc": write_voc}


def _subfolder(split: str) -> str:
    return "" if split == UNSPLIT else split


def _progress(samples: list[Sample], split: str) -> Iterator[Sample]:
    yield from tqdm(samples, desc=f"Writing {split}", delay=2, leave=False, disable=None)


def _boxes(sample: Sample) -> Iterator[tuple[int, list[float], bool]]:
    return zip(sample.labels.tolist(), sample.boxes.tolist(), sample.ignored.tolist(), strict=True)


def _whole_ids(ids: list[Any]) -> list[int]:
    """These ids where COCO's tools can take them, and otherwise 1, 2, 3 and so on."""
    usable = all(isinstance(value, int) for value in ids) and len(set(ids)) == len(ids)
    return ids if usable else list(range(1, len(ids) + 1))


def _distinct_stems(samples: list[Sample]) -> Iterator[PurePosixPath]:
    """Each sample's name, numbered where two would share a label file, as ``a.jpg`` and ``a.png`` would."""
    reserved = {file_key(sample.name) for sample in samples}
    taken = set()
    for sample in samples:
        name = PurePosixPath(sample.name)
        if file_key(sample.name) in taken:
            numbered = (name.with_stem(f"{name.stem}-{number}") for number in count(2))
            name = next(other for other in numbered if file_key(str(other)) not in reserved)
            reserved.add(file_key(str(name)))
        taken.add(file_key(sample.name))
        yield name


def _add(parent: ElementTree.Element, children: Mapping[str, object]) -> None:
    for tag, value in children.items():
        child = ElementTree.SubElement(parent, tag)
        if isinstance(value, dict):
            _add(child, value)
        else:
            child.text = _NOT_XML.sub("?", str(value))


def _copy(sample: Sample, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(sample.path, path)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
