import os
import re
from contextlib import suppress
from dataclasses import astuple
from datetime import datetime

import numpy as np
import pytest
from PIL import ExifTags, Image

from experiments.census_scenes import HOME, save_photo
from wildlife_det.core.errors import UserError
from wildlife_det.io.metadata import Shot, read_shot
from wildlife_det.survey.geometry.camera import Camera, Ground, obstacle
from wildlife_det.survey.geometry.subtitles import read_telemetry

BLANK = np.zeros((30, 40, 3), np.uint8)
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
ODD = [
    b"0",
    b"-0",
    b"90",
    b"-90",
    b"nan",
    b"inf",
    b"1e999",
    b"9" * 400,
    b"0.00001",
    b"n/a",
    b"",
    b"\0\xff",
    b"..",
    b"13",
]
SUBTITLES = [
    b"1\n00:00:00,000 --> 00:00:01,000\n2026-06-01 10:00:00.120\n[focal_len : 240] [dzoom_ratio: 10000, delta:0] "
    b"[latitude: 3.5] [longitude: 36.25] [rel_alt: 40.0 abs_alt: 99] [gb_yaw: 10 gb_pitch: -90 gb_roll: 0]\n\n",
    b"2026.06.01 10:00:00\nGPS (36.25, 3.5, 19), H 85.80m, G.PRY (-24.4, 0.0, 110.4) BAROMETER:1.9 focal_len: 24\n\n",
]


def test_time_camera_and_zoom(tmp_path):
    tags = {"DateTimeOriginal": "2026:06:01 23:59:58", "DigitalZoomRatio": 2, "BodySerialNumber": "A1\0\0"}
    save_photo(tmp_path / "a.jpg", BLANK, HOME, tags=tags, ImageSource="InfraredCamera", FlightYawDegree=12)
    shot = read_shot(tmp_path / "a.jpg")
    assert (shot.taken, shot.zoom, shot.heading) == (datetime(2026, 6, 1, 23, 59, 58), 2, 12)
    assert (shot.serial, shot.lens) == ("A1", "InfraredCamera")


def test_an_odd_tag_costs_only_its_own_fact(tmp_path):
    tags = {"DateTimeOriginal": "0000:00:00 00:00:00", "DigitalZoomRatio": 0, "FocalLengthIn35mmFilm": 0}
    save_photo(tmp_path / "a.jpg", BLANK, HOME, tags=tags, RelativeAltitude="high")
    shot = read_shot(tmp_path / "a.jpg")
    assert shot == Shot(position=shot.position, angles=(0, -90, 0), heading=0)
    assert shot.position == pytest.approx(HOME)


def test_the_sensors_pixel_pitch_gives_the_focal_length_of_a_reduced_copy(tmp_path):
    exif, tag = Image.Exif(), ExifTags.Base
    facts = {
        tag.FocalLength: 5,
        tag.FocalPlaneXResolution: 6000,
        tag.FocalPlaneResolutionUnit: 3,
        tag.ExifImageWidth: 4000,
    }
    exif.get_ifd(ExifTags.IFD.Exif).update(facts)
    Image.fromarray(BLANK).save(tmp_path / "a.jpg", exif=exif)
    assert read_shot(tmp_path / "a.jpg").focal_px == pytest.approx(30)


def damaged(original, random):
    """Some bytes changed, or some numbers swapped for odd ones."""
    data = bytearray(original)
    for _ in range(random.integers(1, 5)):
        numbers = list(re.finditer(rb"[-+]?\d+\.?\d*", bytes(data)))
        if random.random() < 0.5:
            data[random.integers(len(data))] = random.choice([0, 1, 2, 5, 255, random.integers(256)])
        else:
            data[slice(*numbers[random.integers(len(numbers))].span())] = ODD[random.integers(len(ODD))]
    return bytes(data)


def check_usable(shot):
    assert np.isfinite(np.hstack([fact for fact in astuple(shot) if isinstance(fact, int | float | tuple)])).all()
    if not obstacle(shot, 0):
        assert np.isfinite(Camera.from_shot(shot, (40, 30), Ground([shot.position])).footprint.area)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_damage_to_a_photos_tags_gives_a_usable_shot(tmp_path):
    tags = {"DateTimeOriginal": "2026:06:01 10:00:00", "DigitalZoomRatio": 2, "ExifImageWidth": 40}
    save_photo(
        tmp_path / "a.jpg", BLANK, HOME, orientation=6, tags=tags, CalibratedFocalLength=30, CalibratedOpticalCenterX=20
    )
    with Image.open(tmp_path / "a.jpg") as image:
        exif, xmp = image.info["exif"], image.info["xmp"]
    random = np.random.default_rng(0)
    for _ in range(ROUNDS):
        Image.fromarray(BLANK).save(
            tmp_path / "b.jpg", exif=exif[:6] + damaged(exif[6:], random), xmp=damaged(xmp, random)
        )
        check_usable(read_shot(tmp_path / "b.jpg"))


def test_any_damage_to_subtitles_gives_usable_shots_or_a_message(tmp_path):
    random, read = np.random.default_rng(0), 0
    for index in range(ROUNDS):
        (tmp_path / "a.srt").write_bytes(damaged(SUBTITLES[index % 2] * 2, random))
        with suppress(UserError):
            telemetry = read_telemetry(tmp_path / "a.srt")
            check_usable(telemetry.at(telemetry.times_s[-1]))
            read += 1
    assert read > ROUNDS / 2
