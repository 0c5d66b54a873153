"""Which photos a census samples, and that a filled review finds its sample again."""

import csv
from pathlib import Path

import numpy as np
import pytest

from experiments.census_scenes import fly

HERDS = ["07.jpg", "23.jpg", "41.jpg"]


def write_review(rows):
    with Path("filled.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def add_weak_detections(path, names):
    with Path(path).open("a", newline="") as file:
        csv.writer(file).writerows((name, "deer", 0.4, x, 20, x + 6, 26) for name in names for x in range(0, 48, 6))


def test_weak_detections_are_sampled_but_not_counted_and_the_sample_is_found_again(cli, traps, table, tmp_path):
    counts = {f"{number:02}.jpg": {"deer": 3 * (number % 10 == 0)} for number in range(60)}
    options = (*traps(counts), "threshold=0.5", "review_photos=12")
    add_weak_detections(tmp_path / "found.csv", HERDS)
    cli("census", *options, "output=first")
    rows = table("first/review.csv")
    assert table("first/totals.csv")[0]["count"] == "18"
    assert set(HERDS) < {row["file"] for row in rows}

    filled = [(row["file"], counts[row["file"]]["deer"] + 8 * (row["file"] in HERDS), row["draw"]) for row in rows]
    for columns in (2, 3):
        write_review(row[:columns] for row in [("file", "deer", "draw"), *filled])
        cli("census", *options, "review=filled.csv", f"output=final{columns}")
        assert table(f"final{columns}/totals.csv")[0]["count"] == "42"

    traps(counts)
    assert "detections under the threshold" in cli("census", *options, "review=filled.csv", status=1).err


def make_flight():
    random = np.random.default_rng(0)
    deer = np.vstack([centre + random.normal(0, 4, (8, 2)) for centre in random.uniform(0, [30, 100], (5, 2))])
    found = fly(Path("flight"), {"deer": deer}, strips=2, photos=8)
    add_weak_detections(found, ["strip0/DJI_0000.JPG"])
    with found.open("a", newline="") as file:
        csv.writer(file).writerows(("strip1/DJI_0000.JPG", "deer", 0.4, x, 120, x + 6, 126) for x in range(140, 180, 6))
    return "source=flight", f"predictions={found}", "threshold=0.5", "review_photos=6"


# What release 0.1.0 sampled for that flight, and the count and lower end that it gave for these answers.
RELEASED_CODE, RELEASED_TOTAL = "n6-s0-c41fd832a6", ("67", "43")
RELEASED_COUNTS = {
    "strip0/DJI_0000.JPG": 6,
    "strip0/DJI_0005.JPG": 3,
    "strip0/DJI_0006.JPG": 7,
    "strip1/DJI_0002.JPG": 6,
    "strip1/DJI_0005.JPG": 8,
    "strip1/DJI_0006.JPG": 13,
}


@pytest.mark.parametrize("columns", [3, 2])
def test_a_review_from_the_first_release_keeps_its_chances_in_spite_of_weak_detections(cli, table, columns):
    options = make_flight()
    rows = [("file", "deer", "draw"), *((name, count, RELEASED_CODE) for name, count in RELEASED_COUNTS.items())]
    write_review(row[:columns] for row in rows)
    cli("census", *options, "review=filled.csv", "output=final")
    (total,) = table("final/totals.csv")
    assert (total["count"], total["low"]) == RELEASED_TOTAL
    cli("census", *options, "review=final/review.csv", "output=again")
    assert table("again/totals.csv") == [total]


def test_a_class_that_the_review_says_little_about_is_marked(cli, traps, table):
    counts = {f"{number:02}.jpg": {"deer": 9} for number in range(30)}
    options = traps(counts | {f"{name}{number}.jpg": {name: 1} for name in ("fox", "hare") for number in range(5)})
    cli("census", *options, "review_photos=8", "seed=3", "output=first")
    rows = table("first/review.csv")
    assert [row["file"][:3] for row in rows if row["file"] not in counts] == ["fox"]
    write_review(
        [
            ("file", "deer", "fox", "hare", "draw"),
            *(
                (row["file"], 9 * (row["file"] in counts), 2 * (row["file"] not in counts), 0, row["draw"])
                for row in rows
            ),
        ]
    )
    cli("census", *options, "review=filled.csv", "output=final")
    deer, fox, hare = table("final/totals.csv")
    assert (deer["count"], fox["count"], hare["count"]) == ("270", "10", "5")
    assert not deer["note"]
    assert "single reviewed photo" in fox["note"]
    assert "not corrected" in hare["note"]
    assert "not corrected" in Path("final/report.html").read_text(encoding="utf-8")
