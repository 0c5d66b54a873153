"""Counting standing animals that are planted on a real flight.

python experiments/census_planted.py FLIGHT    (two minutes; writes census_planted.md beside this file)

FLIGHT holds DJI_0018 to DJI_0021 and DJI_0026 to DJI_0029 of Piero Toffanin's drone_dataset_brighton_beach.
The planting makes no use of the photos' metadata, nor of the census's own matching.
"""

import sys
from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from wildlife_det.core.detections import Detections
from wildlife_det.io.metadata import read_shot
from wildlife_det.survey.counting.photos import count_placed
from wildlife_det.survey.geometry.camera import Camera, Ground
from wildlife_det.survey.geometry.matching import link_photos
from wildlife_det.survey.records import Examined

SIZE = (4000, 2250)
ANIMALS = 200
PLANTINGS = 50
STRIPS = {"Good strip": range(18, 22), "Strip with the wrong yaw": range(26, 30)}


def homographies(paths: Sequence[Path], *, reduction: int, tolerance: float) -> list[np.ndarray]:
    """From the first photo's pixels to each photo's, by way of the main plane that each shares with the next."""
    cv2.setRNGSeed(0)
    greys = (np.asarray(Image.open(path).convert("L").reduce(reduction)) for path in paths)
    features = [cv2.SIFT.create().detectAndCompute(grey, None) for grey in greys]
    chain = [np.eye(3)]
    for (here, ours), (there, theirs) in pairwise(features):
        matches = [a for a, b in cv2.FlannBasedMatcher().knnMatch(ours, theirs, k=2) if a.distance < 0.75 * b.distance]
        pairs = np.array([(here[match.queryIdx].pt, there[match.trainIdx].pt) for match in matches])
        chain.append(cv2.findHomography(*pairs.swapaxes(0, 1) * reduction, cv2.RANSAC, tolerance)[0] @ chain[-1])
    return chain


def plant(chain: Sequence[np.ndarray], seed: int) -> list[np.ndarray]:
    """The pixels at which each photo shows animals that are spread evenly over the strip."""
    points = np.random.default_rng(seed).uniform((-500, -4000), (4500, 6000), (1, 20 * ANIMALS, 2))
    pixels = np.array([cv2.perspectiveTransform(points, homography)[0] for homography in chain])
    visible = ((pixels > 0) & (pixels < SIZE)).all(axis=2)
    chosen = np.flatnonzero(visible.any(axis=0))[:ANIMALS]
    return [each[chosen][seen[chosen]] for each, seen in zip(pixels, visible, strict=True)]


def counts(flight: Path, numbers: Sequence[int], *, reduction: int, tolerance: float, plantings: int) -> np.ndarray:
    """A row each for adding up, for the census without alignment and for the census; a column for each planting."""
    paths = [flight / f"DJI_{number:04}.JPG" for number in numbers]
    shots = [read_shot(path) for path in paths]
    cameras = [Camera.from_shot(shot, SIZE, Ground([shots[0].position])) for shot in shots]
    chain = homographies(paths, reduction=reduction, tolerance=tolerance)
    links, columns = link_photos(paths, cameras), []
    for seed in range(plantings):
        boxes = [np.hstack([points - 30, points + 30]) for points in plant(chain, seed)]
        found = [Detections(each, np.ones(len(each)), np.zeros(len(each)), ("animal",)) for each in boxes]
        photos = [Examined(path.name, path, SIZE, each) for path, each in zip(paths, found, strict=True)]
        views = (count_placed(photos, cameras, used, follow=bool(used))[0] for used in ([], links))
        totals = [sum(len(view.animals) for view in each) for each in views]
        columns.append([sum(map(len, found)), *totals])
    return np.array(columns).T


def main(flight: Path) -> None:
    """Print the table and write it."""
    lines = [
        f"{ANIMALS} animals, planted {PLANTINGS} times: the mean count, and the lowest and highest.",
        "",
        "| Strip | Planting: width, tolerance | Adding up | `align=false` | Census | Plantings within 2% |",
        "|---|---|---|---|---|---|",
    ]
    for (name, numbers), (reduction, tolerance) in product(STRIPS.items(), ((2, 4), (4, 4), (2, 8))):
        rows = counts(flight, numbers, reduction=reduction, tolerance=tolerance, plantings=PLANTINGS)
        cells = [f"{row.mean():.1f} ({row.min()} to {row.max()})" for row in rows]
        within = (abs(rows[2] - ANIMALS) <= 0.02 * ANIMALS).sum()
        lines.append(f"| {name} | {SIZE[0] // reduction} px, {tolerance} px | {' | '.join(cells)} | {within} |")
    text = "\n".join([*lines, ""])
    print(text)
    Path(__file__).with_suffix(".md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
