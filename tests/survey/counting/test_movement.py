from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from experiments.census_movement import Scene, count
from experiments.census_scenes import fly, save_detections, save_photo, to_degrees
from wildlife_det.core.detections import Detections
from wildlife_det.io.metadata import read_shot
from wildlife_det.survey.counting.photos import count_photos
from wildlife_det.survey.geometry.patterns import match_herds
from wildlife_det.survey.records import Examined, Placing


def test_a_walking_herd_is_counted_once_and_reported(cli, table, tmp_path):
    herd = np.random.default_rng(0).uniform((-12, 0), (12, 45), (60, 2))
    found = fly(tmp_path / "flight", {"elk": herd}, strips=2, photos=4, walk=(2, 0))
    options = "census", f"source={found.parent}", f"predictions={found}"
    said = cli(*options, "output=out").out
    assert table("out/totals.csv")[0]["count"] == "60"
    for text in (said, Path("out/report.html").read_text(encoding="utf-8")):
        assert "Animals moved east" in text
        assert "too high" in text
    cli(*options, "align=false", "output=ground")
    assert int(table("ground/totals.csv")[0]["count"]) > 65


@pytest.mark.parametrize(
    ("scene", "error", "said"),
    [
        (Scene(herd=100, start=55, walk=(-1.5, 0)), 0, "too low"),
        (Scene(herd=100, spread=0.15), 5, "too high"),
        (Scene(herd=50, standing=50), 1, "too high"),
        (Scene(herd=0, standing=100), 0, None),
        (Scene(herd=0, standing=100, texture=False), 1, None),
    ],
)
def test_simulated_flights(scene, error, said):
    total, notes = count(scene, seed=0)
    assert abs(total - 100) <= error
    assert said in notes[0] if said else not notes


@pytest.mark.parametrize("spacing", [2.7, 5, 15])
def test_rows_of_nests_are_not_taken_for_a_moving_herd(cli, table, tmp_path, spacing):
    nests = np.mgrid[-18:48:spacing, -11:42:spacing].reshape(2, -1).T
    found = fly(tmp_path / "flight", {"gull": nests}, strips=2, photos=3, gps_error=0.2, water=spacing < 5)
    assert "moved" not in cli("census", f"source={found.parent}", f"predictions={found}", "output=out").out
    assert int(table("out/totals.csv")[0]["count"]) == pytest.approx(len(nests), rel=0.01)


def test_marks_that_keep_their_place_in_the_picture_are_not_a_herd(cli, table):
    marks = np.random.default_rng(0).uniform((20, 100), (300, 140), (8, 2))
    for step in range(3):
        save_photo(Path(f"flight/{step}.jpg"), np.zeros((240, 320, 3), np.uint8), to_degrees(0, 15 * step))
    found = save_detections(Path("found.csv"), [(f"{step}.jpg", "elk", *mark) for step in range(3) for mark in marks])
    cli("census", "source=flight", f"predictions={found}", "output=out")
    assert table("out/totals.csv")[0]["count"] == "24"


@pytest.mark.parametrize(("first", "second"), [(7.3, 7.7), (7.7, 7.3)])
def test_a_lone_animal_on_a_border_without_texture_counts_once(cli, table, first, second):
    for step in range(2):
        save_photo(Path(f"flight/{step}.jpg"), np.zeros((240, 320, 3), np.uint8), to_degrees(0, 15 * step))
    rows = [("0.jpg", "sheep", 100, 120 - 6 * first), ("1.jpg", "sheep", 100, 120 + 6 * (15 - second))]
    said = cli("census", "source=flight", f"predictions={save_detections(Path('found.csv'), rows)}", "output=out").out
    assert "2 matched by their animals" in said
    assert table("out/totals.csv")[0]["count"] == "1"


def test_no_real_sheep_is_counted_twice(shared):
    photos = []
    for path in sorted((shared / "thermal-sheep" / "images").iterdir())[:7]:
        boxes = np.loadtxt(shared / "thermal-sheep" / "labels" / f"{path.stem}.txt")[:, 1:] * [640, 512, 640, 512]
        boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        found = Detections(boxes, np.ones(len(boxes)), np.zeros(len(boxes)), ("sheep",))
        photos.append(Examined(path.name, path, (640, 512), found))
    census = count_photos(photos, [read_shot(photo.path) for photo in photos], Placing())
    points = [animal.position for view in census.views for animal in view.animals]
    assert all(view.matched for view in census.views)
    assert KDTree(points).query(points, k=2)[0][:, 1].min() > 0.5


@settings(max_examples=30, derandomize=True)
@given(st.integers(0, 10**6), st.integers(8, 80))
def test_a_shifted_pattern_is_found_and_unrelated_animals_are_not(seed, size):
    random = np.random.default_rng(seed)
    herd, others = random.uniform(0, 40, (2, size, 2))
    shift, limits = random.uniform(-20, 20, 2), {"tolerance": 0.8, "reach": np.inf, "area": 1600}
    (found,) = match_herds(herd, herd + shift + random.normal(0, 0.05, herd.shape), **limits)
    assert found.shift == pytest.approx(shift, abs=0.1)
    assert (found.pairs[:, 0] == found.pairs[:, 1]).mean() > 0.9
    assert not [each for each in match_herds(herd, others, **limits) if np.hypot(*each.shift) > 5]
