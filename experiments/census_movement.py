"""Counting animals that walk, and animals on ground without texture, in simulated flights.

python -m experiments.census_movement    (two minutes; writes census_movement.md beside this file)

No pictures are made. The detections and the tie points are computed from the true cameras.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from experiments.census_scenes import HOME, to_degrees
from wildlife_det.core.detections import Detections
from wildlife_det.io.metadata import Shot
from wildlife_det.survey.counting.photos import count_placed
from wildlife_det.survey.geometry.camera import Camera, Ground
from wildlife_det.survey.geometry.matching import Link, neighbours
from wildlife_det.survey.records import Examined

SIZE = (1600, 1200)
SEEDS = 5
GROUND = Ground([HOME])


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Three strips of eight photos, 30 m and 15 m apart, from 40 m and every 2 s. The flight advances east.

    Attributes:
        herd: How many animals start in a band 24 m wide.
        start: The middle of the band, in metres east of the first strip.
        walk: Their metres east and north from photo to photo.
        spread: The deviation of each one's own step from that, in metres.
        standing: How many others stand all over the area.
        recall: The chance that an animal is detected in a photo.
        texture: Whether the photos have tie points. Without them the GPS is off by 1.5 m and the heading by 2°.
    """

    herd: int = 200
    start: float = 0
    walk: tuple[float, float] = (1.5, 0)
    spread: float = 0
    standing: int = 0
    recall: float = 1
    texture: bool = True


SCENES = {
    "Walking with the flight at 0.75 m/s": Scene(),
    "Walking against it": Scene(start=55, walk=(-1.5, 0)),
    "Walking along the strips": Scene(start=15, walk=(0, 0.5)),
    "With the flight, each at its own pace (deviation 10%)": Scene(spread=0.15),
    "Against it, each at its own pace": Scene(start=55, walk=(-1.5, 0), spread=0.15),
    "With the flight, among 100 that stand": Scene(herd=100, standing=100),
    "With the flight, 20 animals": Scene(herd=20),
    "With the flight, and the detector misses 20%": Scene(recall=0.8),
    "Wandering in all directions": Scene(start=15, walk=(0, 0), spread=0.3),
    "No texture, standing": Scene(herd=0, standing=200, texture=False),
    "No texture, standing, 20 animals": Scene(herd=0, standing=20, texture=False),
    "No texture, standing, and the detector misses 20%": Scene(herd=0, standing=200, texture=False, recall=0.8),
    "No texture, walking with the flight": Scene(texture=False),
}


def _camera(east: float, north: float, yaw: float) -> Camera:
    shot = Shot(position=to_degrees(east, north), height_m=40, angles=(yaw, -90, 0), focal_px=1200)
    return Camera.from_shot(shot, SIZE, GROUND)


def count(scene: Scene, seed: int, *, follow: bool = True) -> tuple[int, list[str]]:
    """The census's count and its notes."""
    random = np.random.default_rng(seed)
    herd = random.uniform((scene.start - 12, 0), (scene.start + 12, 105), (scene.herd, 2))
    steps = random.normal(scene.walk, scene.spread, herd.shape)
    standing = random.uniform((-20, -12), (80, 117), (scene.standing, 2))
    true, recorded, photos = [], [], []
    for index in range(24):
        strip, step = divmod(index, 8)
        pose = np.array([30 * strip, 15 * (7 - step if strip % 2 else step), 180 * (strip % 2)])
        true.append(_camera(*pose))
        recorded.append(_camera(*random.normal(pose, np.multiply([1.5, 1.5, 2], not scene.texture))))
        pixels = true[-1].to_pixels(np.vstack([herd + index * steps, standing]))
        pixels += random.normal(0, 2, pixels.shape)
        pixels = pixels[shapely.contains_xy(true[-1].frame, *pixels.T) & (random.random(len(pixels)) < scene.recall)]
        found = Detections(np.hstack([pixels - 22, pixels + 22]), np.ones(len(pixels)), np.zeros(len(pixels)), ("elk",))
        photos.append(Examined(f"{index}.jpg", Path(), SIZE, found))

    links = []
    for first, second in neighbours(true) * scene.texture:
        shared = true[first].footprint & true[second].footprint
        if shared.area > 100:
            spots = random.uniform(shared.bounds[:2], shared.bounds[2:], (40, 2))
            ties = np.stack([true[photo].to_pixels(spots) for photo in (first, second)])
            links.append(Link(first, second, ties, 0, complex(*(true[second].position - true[first].position)[:2])))
    views, notes = count_placed(photos, recorded, links, times_s=2.0 * np.arange(24), follow=follow)
    return sum(len(view.animals) for view in views), notes


def main() -> None:
    """Print the table and write it."""
    lines = [
        f"The mean count of {SEEDS} simulated flights, with the lowest and highest.",
        "",
        "| Scene | Right count | By ground alone | Census |",
        "|---|---|---|---|",
    ]
    for name, scene in SCENES.items():
        rows = ([count(scene, seed, follow=follow)[0] for seed in range(SEEDS)] for follow in (False, True))
        cells = " | ".join(f"{np.mean(row):.1f} ({min(row)} to {max(row)})" for row in rows)
        lines.append(f"| {name} | {(scene.herd + scene.standing) * scene.recall:.0f} | {cells} |")
        print(lines[-1], flush=True)
    Path(__file__).with_suffix(".md").write_text("\n".join([*lines, ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
