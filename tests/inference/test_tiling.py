import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.inference.blobs import RED, BlobBackend, scene
from wildlife_det import Predictor, UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.core.photo import Photo
from wildlife_det.inference.tiling import tile_windows


def tiled(**options):
    return Predictor(BlobBackend(tile_size=160), **options)


@given(st.integers(1, 900), st.integers(1, 900), st.integers(32, 400), st.floats(0.05, 0.5))
def test_tiles_cover_the_photo_and_overlap(width, height, size, overlap):
    windows = tile_windows(width, height, size, overlap)
    covered = np.zeros((height, width), bool)
    for left, top, right, bottom in windows:
        assert (right - left, bottom - top) == (min(size, width), min(size, height))
        covered[top:bottom, left:right] = True
    assert covered.all() and windows[:, 2:].max(axis=0).tolist() == [width, height]
    assert (np.diff(np.unique(windows[:, 0])) <= size * (1 - overlap) + 1).all()


@given(st.integers(0, 300), st.integers(0, 300), st.integers(4, 330), st.integers(4, 330))
def test_an_animal_of_any_size_and_place_is_one_whole_box(left, top, width, height):
    box = [left, top, min(440, left + width), min(430, top + height)]
    assert tiled()(scene(440, 430, [box])).boxes.tolist() == [box]


def test_a_slanting_animal_is_joined_at_every_place():
    for x in range(90, 170, 4):
        pixels = cv2.line(scene(300, 300), (x, x - 10), (x + 45, x + 35), RED, 14)
        assert len(tiled()(pixels)) == 1, x


@pytest.mark.parametrize("pup", [(10, 10, 28, 24), (42, 20, 58, 36), (61, 5, 80, 20)])
def test_a_pup_inside_or_beside_its_mother_is_kept_at_every_place(pup):
    for x in range(70, 170, 3):
        boxes = [[x, 130, x + 60, 170], np.add(pup, [x, 130] * 2).tolist()]
        found = tiled()(scene(300, 300, boxes[:1], boxes[1:]))
        assert sorted(found.boxes.tolist()) == boxes, x


def test_an_animal_scored_as_two_species_counts_once():
    class Undecided(BlobBackend):
        def __call__(self, inputs):
            boxes, scores = super().__call__(inputs)
            return np.hstack([boxes, boxes + 1]), np.hstack([scores, scores[..., ::-1] * 0.9])

    for tile_size in (None, 160):
        assert Predictor(Undecided(tile_size=tile_size))(scene(300, 300, [(120, 120, 180, 180)])).names == ["fox"]


def test_a_herd_of_900_is_counted_in_batches():
    herd = [(x, y, x + 12, y + 12) for x in range(3, 690, 23) for y in range(5, 690, 23)]
    predictor = tiled()
    assert sorted(map(tuple, predictor(scene(700, 700, herd)).boxes.tolist())) == herd
    assert predictor.backend.batch_sizes == [8, 8, 8, 1]


def test_a_small_photo_keeps_the_scale_and_a_reduced_jpeg_keeps_its_place(tmp_path):
    predictor = Predictor(BlobBackend(tile_size=320))
    assert not len(predictor(scene(40, 40, [(10, 10, 12, 12)])))  # enlarged to fill the input, it would be found
    Image.fromarray(scene(1001, 703, [(280, 300, 360, 340)])).save(tmp_path / "large.jpg", quality=95, subsampling=0)
    assert predictor.read(tmp_path / "large.jpg").pixels.shape[1] == 501
    np.testing.assert_allclose(predictor(tmp_path / "large.jpg").boxes, [(280, 300, 360, 340)], atol=3)


def test_the_user_can_override_the_tiling():
    pixels = scene(1600, 1600, [(800, 800, 808, 808)])
    assert (len(tiled()(pixels)), len(tiled(tile_size=None)(pixels))) == (1, 0)
    with pytest.raises(UserError, match="larger tile_size"):
        tiled(tile_size=32, tile_overlap=0.5)(pixels)


class Clutter:
    info = ModelInfo(class_names=("a", "b"), image_size=64, tile_size=64)

    def __call__(self, inputs):
        random = np.random.default_rng(0)
        corners = random.uniform(-10, 60, (len(inputs), 80, 2))
        boxes = np.concatenate([corners, corners + random.uniform(4, 30, corners.shape)], axis=2)
        return boxes.astype(np.float32), (random.random(corners.shape) ** 5).astype(np.float32)


@pytest.mark.parametrize("threshold", [0.01, 0.05, 0.3, 0.8])
def test_filtering_a_result_equals_predicting_at_that_threshold(threshold):
    photos = [Photo.from_array(scene(200, 150)), Photo.from_array(scene(50, 60))]
    everything = Predictor(Clutter(), threshold=0.001).detect(photos)
    for low, high in zip(everything, Predictor(Clutter(), threshold=threshold).detect(photos), strict=True):
        assert 0 < len(high) < len(low)
        for field in ("boxes", "scores", "labels"):
            np.testing.assert_array_equal(getattr(low.above(threshold), field), getattr(high, field))
