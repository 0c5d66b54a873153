import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from experiments.census_scenes import HOME, save_photo, to_degrees
from wildlife_det.io.metadata import Shot, read_shot
from wildlife_det.survey.geometry.camera import Camera, Ground, obstacle

GROUND = Ground([HOME])
BLANK = np.zeros((30, 40, 3), np.uint8)


def camera(yaw=0, pitch=-90, roll=0, **options):
    shot = Shot(position=HOME, height_m=50, angles=(yaw, pitch, roll), focal_px=1000)
    return Camera.from_shot(shot, (2000, 1000), GROUND, **options)


@pytest.mark.parametrize(
    ("options", "pixel", "expected"),
    [
        ({}, (1200, 100), (10, 20)),
        ({"yaw": 90}, (1200, 100), (20, -10)),
        ({"roll": 180}, (1200, 100), (-10, -20)),
        ({"ground_height": -50}, (1200, 100), (20, 40)),
        ({"pitch": -45, "yaw": 180}, (1000, 500), (0, -50)),
        ({"pitch": 0}, (1500, 1000), (50, 100)),
        ({"pitch": 0, "roll": 90}, (1500, 500), (0, 100)),
    ],
)
def test_pixels_land_where_trigonometry_says(options, pixel, expected):
    assert camera(**options).to_ground(np.array([pixel]))[0] == pytest.approx(expected, abs=1e-3)


@given(st.floats(-180, 180), st.floats(-120, 40), st.floats(-180, 180))
def test_the_frame_is_what_is_in_range_and_maps_there_and_back(yaw, pitch, roll):
    view, pixels = camera(yaw, pitch, roll), np.random.default_rng(0).uniform(0, (2000, 1000), (300, 2))
    placed = shapely.intersects_xy(view.frame, *pixels.T)
    assert (placed == view.in_range(pixels)).mean() > 0.98
    assert view.to_pixels(view.to_ground(pixels[placed])) == pytest.approx(pixels[placed], abs=1e-3)


def test_north_is_true_north_far_from_the_middle_of_the_map():
    far = to_degrees(200_000, 0)
    view = Camera.from_shot(Shot(position=far, height_m=100, angles=(0, -45, 0), focal_mm=24), (40, 30), GROUND)
    assert GROUND.to_degrees(view.centre[None])[0, 0] == pytest.approx(far[0], abs=1e-6)


def test_a_wide_photo_has_the_focal_length_of_the_whole_sensor():
    assert (
        Shot(focal_mm=20).focal_in_pixels((4000, 2250))
        == Shot(focal_mm=20).focal_in_pixels((4000, 3000))
        == pytest.approx(2311, abs=1)
    )
    assert Shot(focal_mm=24).focal_in_pixels((5472, 3078)) == pytest.approx(3648)


def test_real_dji_metadata(shared):
    shot = read_shot(shared / "drone-flight" / "DJI_0018.JPG")
    assert shot.position == pytest.approx((-91.994560, 46.842607), abs=1e-6)
    assert (shot.height_m, shot.angles, shot.focal_mm) == (39.8, (45, -89.9, 0), 20)


def test_xmp_gives_position_and_a_calibration_that_follows_resizing(tmp_path):
    fields = {"GpsLatitude": -3.5, "GpsLongtitude": 36.25, "CalibratedFocalLength": 3000}
    save_photo(tmp_path / "a.jpg", BLANK, None, CalibratedOpticalCenterX=2000, **fields)
    shot = read_shot(tmp_path / "a.jpg")
    assert (shot.position, shot.focal_px) == ((36.25, -3.5), 30)


def test_xmp_values_may_be_child_elements(tmp_path):
    xmp = b"<x><drone-dji:RelativeAltitude> +61.5 </drone-dji:RelativeAltitude></x>"
    Image.fromarray(BLANK).save(tmp_path / "a.jpg", xmp=xmp)
    assert read_shot(tmp_path / "a.jpg") == Shot(height_m=61.5)


def test_turning_a_photo_upright_turns_its_camera_too(tmp_path):
    save_photo(tmp_path / "stored.jpg", BLANK, HOME)
    save_photo(tmp_path / "turned.jpg", BLANK, HOME, orientation=6)
    stored = Camera.from_shot(read_shot(tmp_path / "stored.jpg"), (40, 30), GROUND)
    turned = Camera.from_shot(read_shot(tmp_path / "turned.jpg"), (30, 40), GROUND)
    assert turned.to_ground(np.array([[30 - 5, 8]])) == pytest.approx(stored.to_ground(np.array([[8, 5]])))


def test_a_receiver_without_a_fix_gives_no_position(tmp_path):
    save_photo(tmp_path / "a.jpg", BLANK, (0, 0))
    assert obstacle(read_shot(tmp_path / "a.jpg"), 0) == "no GPS position"
