"""The raw count, the corrected count and the truth on labelled seal tiles, whose labels stand in for the reviewer.

python experiments/census_seals.py TILES WEIGHTS    (half a minute; writes census_seals.md beside this file)

TILES is the valid folder of the Glacier Bay seals, with a LabelMe file beside each tile.
"""

import csv
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wildlife_det import census, predict
from wildlife_det.results.predictions import read_predictions
from wildlife_det.survey.review.estimation import estimate_total
from wildlife_det.survey.review.sampling import importance, random_numbers, sample_photos, weak_evidence

SEEDS = 1000


def read_table(path: Path) -> list[dict[str, str]]:
    """The rows of a CSV file."""
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def main(tiles: Path, weights: str) -> None:
    """Run the census, review it from the labels, run it again, and repeat the sampling with other seeds."""

    def labelled(name: str) -> int:
        return len(json.loads((tiles / name).with_suffix(".json").read_bytes())["shapes"])

    with TemporaryDirectory() as scratch:
        predict(f"source={tiles}", f"weights={weights}", "annotate=false", f"output={scratch}/job")
        options = f"source={tiles}", f"predictions={scratch}/job"
        first = census(*options, f"output={scratch}/first")
        sampled = read_table(first / "review.csv")
        with Path(scratch, "review.csv").open("w", encoding="utf-8", newline="") as file:
            rows = ([row["file"], labelled(row["file"]), row["draw"]] for row in sampled)
            csv.writer(file).writerows([list(sampled[0]), *rows])
        final = census(*options, f"review={scratch}/review.csv", f"output={scratch}/final")
        (total,), files = read_table(final / "totals.csv"), read_table(final / "files.csv")
        names, detected = [row["file"] for row in files], np.array([int(row["counted"]) for row in files])
        weak = read_predictions(Path(scratch, "job"), sizes=dict.fromkeys(names, (1, 1))).weak

    photos = np.array([names.index(name) for name, found in weak.items() for _ in found.scores], int)
    scores = np.array([score for found in weak.values() for score in found.scores])
    sizes = importance(detected[:, None], weak_evidence(photos, np.zeros_like(photos), scores, (len(names), 1)))
    truth, estimates = np.array([labelled(name) for name in names]), []
    for seed in range(SEEDS):
        sample = sample_photos(sizes, random_numbers(names, seed), len(sampled))
        estimates.append(estimate_total(detected, sample, truth[sample.indices]))
    covered = np.mean([each.low <= truth.sum() <= each.high for each in estimates])
    text = (
        "# A census of the Glacier Bay seals\n\n"
        "The `seals` model counts the validation tiles of the Glacier Bay seals (marrs-lab, CC BY-SA 4.0), and their\n"
        "published labels stand in for the reviewer. The tiles have no position, so these are sightings. Nearly every\n"
        "tile holds a seal, and a few seals have no label.\n"
        "Made by `python experiments/census_seals.py TILES seals`.\n\n"
        "| Tiles | Reviewed | Raw count | Corrected count | 95% interval | Truth |\n|---|---|---|---|---|---|\n"
        f"| {len(names)} | {len(sampled)} | {total['raw_count']} | {total['count']} | "
        f"{total['low']} to {total['high']} | {truth.sum()} |\n\nOver {SEEDS:,} seeds, the corrected count averages "
        f"{np.mean([each.count for each in estimates]):.1f}, and {covered:.1%} of the intervals hold the truth.\n"
    )
    print(text)
    Path(__file__).with_suffix(".md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
