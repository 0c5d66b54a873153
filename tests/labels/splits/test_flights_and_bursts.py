"""Times and positions show which photos overlap or belong to one burst."""

import io
import math
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from wildlife_det.labels.image_checks import SCAN
from wildlife_det.labels.splits.flights import overlapping_photos

METRES_PER_DEGREE = 111_319.5
WIDTH_M, LENGTH_M = 56.3, 45  # under a photo of 100x80 pixels, from 40 m with a 24 mm lens


def photo(stem, image, second, place=None, *, height=40, model="M3", boxes=1):
    """An image and its label. ``place`` is in metres east and north of a point at 60 degrees north."""
    exif, xmp = Image.Exif(), b""
    exif[ExifTags.Base.Model] = model
    taken = datetime(2024, 5, 1, 10) + timedelta(seconds=second)
    exif.get_ifd(ExifTags.IFD.Exif).update({0x9003: f"{taken:%Y:%m:%d %H:%M:%S}", 0xA405: 24})
    if place is not None:
        east, north = (3600 * metres / METRES_PER_DEGREE for metres in place)
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (60, 0, north), 3: "E", 4: (10, 0, 2 * east)})
        facts = f'd:RelativeAltitude="{height}" d:GimbalYawDegree="0" d:GimbalPitchDegree="-90"'
        xmp = f"<rdf:Description {facts}/>".encode() if height else b""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", exif=exif, xmp=xmp)
    rows = "".join(f"0 {0.05 + 0.1 * n} 0.5 0.08 0.2\n" for n in range(boxes))
    return {f"{stem}.jpg": buffer.getvalue(), f"{stem}.txt": rows, "classes.txt": "sheep"}


def flight(made, *, strips=3, length=20, day=0, folder=lambda number: "", **options):
    files = {}
    for number in range(strips * length):
        east, north = 40 * (number // length), 15 * (number % length)
        stem, second = f"{folder(number)}d{day}e{east}n{north}", 86_400 * day + 3 * number
        files |= photo(stem, made.picture(1000 * day + number), second, (east, north), **options)
    return files


def overlaps(data):
    def place(sample):
        day, rest = sample.path.stem[1:].split("e")
        return 1000 * int(day) + int(rest.split("n")[0]), int(rest.split("n")[1])

    train = np.array([place(sample) for sample in data.splits["train"]])
    held = np.array([place(sample) for split in ("val", "test") for sample in data.splits.get(split, [])])
    return int((abs(train[:, None] - held) < (WIDTH_M - 2, LENGTH_M - 2)).all(axis=2).sum())


@pytest.mark.parametrize("options", [{}, {"split_ratio": "6:2:2"}, {"split_seed": 1}])
def test_one_flight_is_split_by_stretches_of_ground(made, options):
    data = made.load(flight(made, boxes=4), for_training=True, **options)
    assert (overlaps(data), data.shared_groups) == (0, ())
    assert data.boxes_in("val") >= 20
    assert 0 < len(data.left_out) <= 14
    assert made.boxes(made.load(**options)) == made.boxes(data)


def test_a_flight_without_heights_goes_by_the_spacing_of_its_photos(made):
    data = made.load(flight(made, strips=1, length=40, height=None), for_training=True)
    assert overlaps(data) == 0
    assert len(data.left_out) <= 6


def test_flights_of_several_days_stay_whole(made):
    for day in range(5):
        made.write(flight(made, strips=1, length=5, day=day))
    data = made.load(split_ratio="4:1", for_training=True)
    assert (len(data.splits["val"]), len({sample.name[:2] for sample in data.splits["val"]})) == (5, 1)
    assert data.left_out == ()


def test_a_stray_photo_is_not_the_whole_of_val(made):
    data = made.load(flight(made, boxes=4) | flight(made, strips=1, length=1, day=1), for_training=True)
    assert (data.boxes_in("val") >= 20, overlaps(data)) == (True, 0)


def test_only_the_train_photos_that_overlap_a_given_val_split_are_left_out(made):
    data = made.load(flight(made, strips=1, folder=lambda n: "val/" if n < 4 else "train/"), for_training=True)
    assert data.has_own_splits
    assert sorted(sample.name for sample in data.left_out) == ["d0e0n60.jpg", "d0e0n75.jpg"]


def test_a_flight_that_was_split_at_random_is_split_anew(made, caplog):
    data = made.load(flight(made, folder=lambda n: "train/" if n % 5 else "val/"), for_training=True)
    assert (data.has_own_splits, overlaps(data), len(data.splits["val"])) == (False, 0, 12)
    assert "split anew" in caplog.text


@pytest.mark.parametrize("folder", ["", "train/"])
def test_photos_that_all_overlap_are_still_split_with_a_warning(made, caplog, folder):
    data = made.load(flight(made, strips=1, length=4, height=200, folder=lambda _: folder), for_training=True)
    assert [len(samples) for samples in data.splits.values()] == [3, 1]
    assert "inflates scores" in caplog.text


def scans_at(places, angles=(0, -90, 0)):
    scans = np.zeros(len(places), SCAN)
    scans["position"], scans["angles"] = np.array(places) / METRES_PER_DEGREE, angles
    scans["size"], scans["height_m"], scans["focal_px"] = (4000, 2000), 50, 2000  # 100 m by 50 m
    return scans


@pytest.mark.parametrize(
    ("place", "angles", "expected"),
    [
        ((90, 0), [(0, -90, 0)] * 2, True),
        ((0, 60), [(0, -90, 0)] * 2, False),
        ((0, 90), [(90, -90, 0)] * 2, True),
        ((0, 90), [(0, -90, 90)] * 2, True),
        ((0, 150), [(0, -45, 0), (0, -90, 0)], True),
        ((0, 150), [(180, -45, 0), (0, -90, 0)], False),
        ((0, 90), [(math.nan,) * 3] * 2, True),
    ],
)
def test_footprints_follow_the_camera(place, angles, expected):
    assert bool(overlapping_photos(scans_at([(0, 0), place], angles), "ab").groups) == expected


def test_a_hovering_drone_gives_few_links():
    relation = overlapping_photos(scans_at(np.random.default_rng(0).normal(0, 1, (5000, 2))), ["a"] * 5000)
    assert len(relation.links) < 100
    assert [len(group) for _, group in relation.groups] == [5000]


def trap_photo(made, stem, second, *, scene=0, **options):
    image = made.picture(scene)
    ImageDraw.Draw(image).ellipse((left := second * 7 % 80, 30, left + 12, 40), fill="black")
    return photo(stem, image, second, **options)


def test_bursts_stay_in_one_split(made):
    for burst in range(10):
        for shot in range(3):
            made.write(trap_photo(made, f"{burst}-{shot}", 900 * burst + 20 * shot))
    data = made.load(split_ratio="1:1", for_training=True)
    train, val = ({sample.name[0] for sample in samples} for samples in data.splits.values())
    assert (len(train), len(val), train & val, data.left_out) == (5, 5, set(), ())


def test_a_burst_across_given_splits_is_a_leak_and_other_cameras_are_not(made):
    made.write(trap_photo(made, "val/a/first", 0) | trap_photo(made, "train/a/second", 1))
    made.write(trap_photo(made, "train/a/later", 600) | trap_photo(made, "train/b/elsewhere", 2, scene=1))
    made.write(trap_photo(made, "train/a/other_model", 3, scene=2, model="X"))
    assert [sample.name for sample in made.load(for_training=True).left_out] == ["a/second.jpg"]


def test_val_gets_enough_boxes_where_a_few_images_hold_most(made):
    for number in range(60):
        made.write(photo(f"p{number}", made.picture(number), 900 * number, boxes=(9, 1, 0, 0)[number % 4]))
    for seed in range(4):
        assert 20 <= made.load(split_seed=seed).boxes_in("val") <= 30
