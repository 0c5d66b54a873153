"""What tiling costs in accuracy: the validation seal tiles one by one, and joined into one large photo.

python experiments/tiling_accuracy.py WEIGHTS SEALS    (a minute or two; writes tiling_accuracy.md beside this file)

SEALS is the Glacier Bay data set. Each large photo has the tiles in another order and at another offset, so that
our seams fall at other places.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from seal_scenes import join, validation_tiles

from wildlife_det import Predictor
from wildlife_det.evaluation.matching import Scored
from wildlife_det.evaluation.metrics import SCORE_FLOOR, evaluate_images
from wildlife_det.labels.samples import Sample

MARGINS = ((213, 371), (457, 101), (331, 533))


def main(weights: str, root: Path) -> None:
    predictor = Predictor(weights, threshold=SCORE_FLOOR)
    threshold, tiles = predictor.backend.info.threshold, validation_tiles(root)
    lines = [
        f"`{Path(weights).stem}` at {predictor.info.image_size} pixels and threshold {threshold:.3f}, "
        f"on {len(tiles)} tiles with {sum(len(tile.boxes) for tile in tiles)} labelled seals.",
        "",
        "| Input | Count | Against the tiles | mAP50 | Against the tiles |",
        "|---|---|---|---|---|",
    ]
    results = []

    def report(name: str, images: Sequence[Scored]) -> None:
        count = sum(len(image.found.above(threshold)) for image in images)
        map_50 = evaluate_images(images, predictor.info.class_names, threshold).metrics["map_50"]
        results.append((count, map_50))
        changes = count / results[0][0] - 1, 100 * (map_50 - results[0][1])
        lines.append(f"| {name} | {count} | {changes[0]:+.1%} | {map_50:.3f} | {changes[1]:+.1f} points |")

    report("Tiles, one by one", [Scored(tile, predictor(tile.path)) for tile in tiles])
    for seed, margin in enumerate(MARGINS):
        order = np.random.default_rng(seed).permutation(len(tiles))
        pixels, boxes = join([tiles[index] for index in order], 13, margin)
        height, width = pixels.shape[:2]
        sample = Sample(root, "joined", width, height, boxes, np.zeros(len(boxes), int), np.zeros(len(boxes), bool))
        report(f"One photo, {width}x{height}", [Scored(sample, predictor(pixels))])
    text = "\n".join([*lines, ""])
    print(text)
    Path(__file__).with_suffix(".md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
