"""How well and how fast weights=animals runs: python experiments/general_detector.py DATA, on an idle computer.

DATA holds camera-traps/ and african-wildlife/. The result is general_detector.md.
"""

import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from transformers import pipeline

from wildlife_det import Detections, Predictor
from wildlife_det.evaluation.matching import Scored
from wildlife_det.evaluation.metrics import SCORE_FLOOR, evaluate_images
from wildlife_det.evaluation.scoring import align_classes
from wildlife_det.io.images import read_size
from wildlife_det.labels.loading import load_data
from wildlife_det.labels.samples import Sample
from wildlife_det.weights.finding import find_weights

ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
EVERY = 3  # one validation photo in this many is timed


def sample(path: Path, fractions: list[list[float]]) -> Sample:
    size, count = read_size(path), len(fractions)
    boxes = np.array(fractions, np.float32).reshape(-1, 4) * np.array(size * 2, np.float32)
    return Sample(path, path.name, *size, boxes, np.zeros(count, np.int64), np.zeros(count, bool))


def corners(left: float, top: float, width: float, height: float) -> list[float]:
    return [left, top, left + width, top + height]


def herons(folder: Path) -> list[Sample]:
    media, seen = (list(csv.DictReader((folder / f"{name}.csv").open())) for name in ("media", "observations"))
    columns = ("bboxX", "bboxY", "bboxWidth", "bboxHeight")
    boxes = {row["mediaID"]: [corners(*(float(row[name]) for name in columns))] for row in seen if row["bboxX"]}
    return [sample(folder / row["filePath"], boxes[row["mediaID"]]) for row in media if row["filePath"][:6] == "media/"]


def deer(folder: Path) -> list[Sample]:
    return [
        sample(
            file.with_name(name), [[each["bbox"][key] for key in ("xmin", "ymin", "xmax", "ymax")] for each in boxes]
        )
        for file in sorted(folder.glob("*/*.bbx"))
        for name, boxes in (
            (name, image["annotations"]) for name, image in json.loads(file.read_text())["images"].items()
        )
    ]


def hippos(folder: Path) -> list[Sample]:
    boxes = json.loads(next(folder.glob("*.json")).read_text())["annotations"]
    paths = [folder / f"{Path(box['image_id']).name}.jpeg" for box in boxes]
    return [
        sample(path, [np.divide(corners(*box["bbox"]), read_size(path) * 2)])
        for path, box in zip(paths, boxes, strict=True)
    ]


def score(samples: list[Sample], found: list[Detections]) -> dict:
    images = [Scored(*pair) for pair in zip(samples, found, strict=True)]
    images, names = align_classes(images, ["animal"], any_class=True)
    with_animal = sum(len(image.found.above(0.5)) > 0 for image in images)
    boxed = sum(not image.missed(0.5).all() for image in images)
    return evaluate_images(images, names, 0.5).metrics | {"with_animal": with_animal, "boxed": boxed}


def camera_traps(folder: Path, predictor: Predictor) -> list[str]:
    sets = {
        "Heron": herons(folder / "camtrap-dp"),
        "Deer": deer(folder / "night-deer"),
        "Hippo": hippos(folder / "serengeti"),
    }
    found = {name: predictor([each.path for each in samples]) for name, samples in sets.items()}
    sets["All"], found["All"] = ([each for group in groups.values() for each in group] for groups in (sets, found))
    rows = [
        "| Photos | Count | With an animal found | With its box at IoU 0.5 | Precision | mAP50 | mAP50-95 |",
        "|---" * 7 + "|",
    ]
    row = "| {} | {images} | {with_animal} | {boxed} | {precision:.2f} | {map_50:.3f} | {map:.3f} |"
    return rows + [row.format(name, **score(sets[name], found[name])) for name in sets]


def speed(folder: Path, predictor: Predictor) -> list[str]:
    samples, side = load_data({"root": folder}).splits["val"][::EVERY], predictor.info.image_size
    plain = pipeline("object-detection", str(find_weights("animals").parent), device="cpu")
    plain.image_processor.size = type(plain.image_processor.size)(shortest_edge=side, longest_edge=side)

    def run_plain(path: Path) -> Detections:
        found = [each for each in plain(str(path), threshold=SCORE_FLOOR) if each["label"] in ANIMALS]
        boxes = [list(each["box"].values()) for each in found]
        return Detections(boxes, [each["score"] for each in found], [0] * len(found), ("animal",))

    ways = {
        "transformers' pipeline, in float32": run_plain,
        f"`animals`, on {predictor.backend.description}": predictor,
    }
    seconds, found = dict.fromkeys(ways, 0.0), {name: [] for name in ways}
    for number, each in enumerate([samples[0], *samples]):  # in turns, after one photo to warm up
        for name, way in ways.items():
            started, result = time.perf_counter(), way(each.path)
            if number:
                seconds[name] += time.perf_counter() - started
                found[name].append(result)
    rows = [f"| {len(samples)} photos | Seconds a photo | Speed | mAP50 | mAP50-95 |", "|---" * 5 + "|"]
    row = "| {} | {:.2f} | {:.1f} | {map_50:.3f} | {map:.3f} |"
    first = next(iter(seconds.values()))
    return rows + [
        row.format(name, seconds[name] / len(samples), first / seconds[name], **score(samples, found[name]))
        for name in ways
    ]


if __name__ == "__main__":
    data, predictor = Path(sys.argv[1]), Predictor("animals", threshold=SCORE_FLOOR, device="cpu")
    lines = [
        "# The general detector",
        "",
        "From `python experiments/general_detector.py DATA`. Species are ignored, and the threshold is 0.5.",
        "",
        "## Camera traps",
        "",
        "Infrared photos from Camtrap DP's example (INBO, CC BY 4.0), whose boxes are model-labelled; from Peter Ersts",
        "(public domain); and from Snapshot Serengeti (CDLA-Permissive 1.0). These photos also chose the input size.",
        "",
        *camera_traps(data / "camera-traps", predictor),
        "",
        "## Speed",
        "",
        f"From file to boxes, on one in {EVERY} of African Wildlife's validation photos. Both run at 800 px on the",
        f"longer side, in turns, with {torch.get_num_threads()} threads. The gain needs a CPU with bfloat16.",
        "",
        *speed(data / "african-wildlife", predictor),
    ]
    Path(__file__).with_suffix(".md").write_text("\n".join(lines) + "\n")
    print("\n".join(lines))
