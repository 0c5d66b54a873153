"""How many made-up copies the search for duplicates finds, and how many look-alikes it wrongly joins.

    python experiments/repeats_accuracy.py PHOTO_FOLDER [PHOTO_FOLDER ...]

From each folder, 40 photos are drawn. Each gets one copy or look-alike of every kind below, and the search runs on
the originals and one kind at a time. Results go to repeats_accuracy.json beside this script.
"""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from wildlife_det.io.files import walk_files
from wildlife_det.io.images import IMAGE_SUFFIXES, read_photo
from wildlife_det.labels.duplicates.finding import find_duplicates
from wildlife_det.labels.image_checks import scan_images

PHOTOS = 40
generator = np.random.default_rng(0)
Change = Callable[[Image.Image], Image.Image]


def with_animal(share: float) -> Change:
    """Another frame of a fixed camera: an oval of the photo's own texture, 40 grey levels darker or lighter."""

    def change(image: Image.Image) -> Image.Image:
        side = max(round(share * max(image.size)), 2)
        left, top, from_left, from_top = (int(generator.integers(extent - side)) for extent in image.size * 2)
        fur = np.asarray(image.crop((from_left, from_top, from_left + side, from_top + side)), float)
        ground = np.asarray(image.crop((left, top, left + side, top + side))).mean(axis=(0, 1))
        fur += ground - fur.mean(axis=(0, 1)) + (40 if ground.mean() < 128 else -40)
        mask = Image.new("L", (side, side))
        ImageDraw.Draw(mask).ellipse((0, side / 6, side, side * 5 / 6), fill=255)
        frame = image.copy()
        frame.paste(Image.fromarray(fur.clip(0, 255).astype(np.uint8)), (left, top), mask)
        return frame

    return change


def plain(colour: tuple[int, int, int], roughness: float) -> Change:
    """A new stretch of water or grass, always under the same light."""

    def change(_: Image.Image) -> Image.Image:
        values = np.add(colour, np.linspace(0, 30, 480)[:, None, None] + generator.normal(0, roughness, (480, 640, 1)))
        return Image.fromarray(values.clip(0, 255).astype(np.uint8)).filter(ImageFilter.GaussianBlur(1))

    return change


def halved(image: Image.Image) -> Image.Image:
    return image.resize((image.width // 2, image.height // 2))


def same(image: Image.Image) -> Image.Image:
    return image


# The first image of each pair, the second, and the JPEG quality of the second.
KINDS: dict[str, tuple[Change, Change, int]] = {
    "copy: JPEG quality 75": (same, same, 75),
    "copy: JPEG quality 30": (same, same, 30),
    "copy: half size": (same, halved, 75),
    "copy: stretched to 416x416": (same, lambda image: image.resize((416, 416)), 75),
    "copy: mirrored": (same, ImageOps.mirror, 75),
    "copy: quarter turn": (same, lambda image: image.rotate(90, expand=True), 75),
    "other: animal of 10% of the side": (same, with_animal(0.1), 90),
    "other: animal of 3% of the side": (same, with_animal(0.03), 90),
    "other: animal of 1.5% of the side": (same, with_animal(0.015), 90),
    "other: calm water": (plain((30, 80, 110), 3), plain((30, 80, 110), 3), 90),
    "other: grass": (plain((70, 120, 50), 40), plain((70, 120, 50), 40), 90),
}


def joined_pairs(photos: list[Image.Image], first: Change, second: Change, quality: int) -> int:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.jpg") for index in range(2 * len(photos))]
        for index, photo in enumerate(photos):
            first(photo).save(paths[2 * index], quality=95)
            second(photo).save(paths[2 * index + 1], quality=quality)
        found = find_duplicates(paths, scan_images(paths, Path(folder))[0], Path(folder))
    return sum(index + 1 in members for members in found for index in members if index % 2 == 0)


def main() -> None:
    results = {}
    for folder in map(Path, sys.argv[1:]):
        paths = random.Random(0).sample(list(walk_files(folder, IMAGE_SUFFIXES)), PHOTOS)
        photos = [Image.fromarray(read_photo(path).pixels) for path in paths]
        results[folder.name] = {kind: joined_pairs(photos, *making) for kind, making in KINDS.items()}
    text = json.dumps({"pairs_of_each_kind": PHOTOS, "called_repeats": results}, indent=2)
    Path(__file__).with_suffix(".json").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
