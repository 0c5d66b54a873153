from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments import census_planted
from experiments.census_scenes import HOME, to_degrees
from wildlife_det.core.detections import Detections
from wildlife_det.io.metadata import Shot
from wildlife_det.survey.counting.photos import count_placed
from wildlife_det.survey.geometry.camera import Camera, Ground
from wildlife_det.survey.geometry.matching import Link
from wildlife_det.survey.geometry.ownership import share_ground
from wildlife_det.survey.records import Examined

SIZE = (1600, 1200)


def camera(east, north, yaw=0, pitch=-90, height=40):
    shot = Shot(position=to_degrees(east, north), height_m=height, angles=(yaw, pitch, 0), focal_px=1200)
    return Camera.from_shot(shot, SIZE, Ground([HOME]))


def photo(view, points, heights=0):
    pixels = view.to_pixels(points, heights)
    pixels = pixels[shapely.contains_xy(view.frame, *pixels.T)]
    found = Detections(np.hstack([pixels - 9, pixels + 9]), np.ones(len(pixels)), np.zeros(len(pixels)), ("seal",))
    return Examined("a.jpg", Path("a.jpg"), SIZE, found)


def total(photos, cameras, links=()):
    return sum(len(view.animals) for view in count_placed(photos, cameras, links, follow=bool(links))[0])


def link(cameras, heights):
    spots = np.random.default_rng(1).uniform((-20, 0), (20, 15), (200, 2))
    return Link(0, 1, np.stack([each.to_pixels(spots, heights(spots)) for each in cameras]), 0, 15j)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_every_patch_that_is_seen_has_exactly_one_owner(seed):
    random = np.random.default_rng(seed)
    cameras = [
        camera(*random.uniform(-40, 40, 2), random.uniform(0, 360), random.choice([-90, -90, -60, -20]), height)
        for height in random.uniform(20, 60, 7)
    ]
    cameras.append(cameras[0])  # a copied file
    points, shares = random.uniform(-150, 150, (3000, 2)), share_ground(cameras)
    seen = np.any([shapely.contains_xy(each.footprint, *points.T) for each in cameras], axis=0)
    owners = sum(
        shapely.contains_xy(share.pixels, *each.to_pixels(points).T) & shapely.contains_xy(each.reach, *points.T)
        for each, share in zip(cameras, shares, strict=True)
    )
    assert (owners == seen).all()
    assert sum(share.ground.area for share in shares) == pytest.approx(
        shapely.union_all([each.footprint for each in cameras]).area
    )


def test_a_hill_between_two_photos_loses_no_animals():
    cameras, animals = [camera(0, 0), camera(0, 15)], np.random.default_rng(0).uniform((-15, 0), (15, 15), (300, 2))

    def hill(points):
        return 12 * np.exp(-((points[:, 0] / 12) ** 2))

    photos = [photo(each, animals, hill(animals)) for each in cameras]
    assert total(photos, cameras) < 260
    assert total(photos, cameras, [link(cameras, hill)]) == 300


@pytest.mark.parametrize(("first", "second"), [(7.3, 7.7), (7.7, 7.3)])
def test_an_animal_that_sways_across_a_border_counts_once(first, second):
    cameras = [camera(0, 0), camera(0, 15)]
    photos = [photo(each, np.array([[3, north]])) for each, north in zip(cameras, (first, second), strict=True)]
    assert total(photos, cameras) != 1
    assert total(photos, cameras, [link(cameras, lambda _: 0)]) == 1


def test_animals_that_move_between_photos_are_counted_fairly():
    cameras, random, totals = [camera(0, 0), camera(0, 15)], np.random.default_rng(0), []
    for _ in range(20):
        animals = random.uniform((-15, -5), (15, 20), (100, 2))
        photos = [photo(each, animals + random.normal(0, 2, animals.shape)) for each in cameras]
        totals.append(total(photos, cameras, [link(cameras, lambda _: 0)]))
    assert np.mean(totals) == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("strip", census_planted.STRIPS)
def test_animals_planted_on_the_real_flight_are_counted_within_two_percent(shared, strip):
    added, _, counted = census_planted.counts(
        shared / "drone-flight", census_planted.STRIPS[strip], reduction=4, tolerance=4, plantings=4
    )
    assert added.mean() > 340
    assert counted.mean() == pytest.approx(200, rel=0.02)
