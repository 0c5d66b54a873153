import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from wildlife_det.core.boxes import pairwise_iou
from wildlife_det.data.anchors import fit_anchors, reached_share
from wildlife_det.data.augment.layout import Source, lay_out
from wildlife_det.data.augment.settings import AugmentSettings
from wildlife_det.data.augment.transforms import Transforms
from wildlife_det.data.datamodule import WildlifeDataModule
from wildlife_det.labels.samples import LabelledData, Sample
from wildlife_det.labels.tile_size import choose_tile_size

NONE = {}


def settings(**changes):
    return AugmentSettings(**NONE | changes)


def sample(path, width, height, boxes):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    return Sample(path, path.name, width, height, boxes, np.zeros(len(boxes), np.int64), np.zeros(len(boxes), bool))


def white_animal(width, height, box):
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    return pixels


def module(folder, *, size=(200, 150), box=(40, 30, 120, 100), tile_size=None, augment=None, **options):
    samples = [sample(folder / f"{number}.jpg", *size, box) for number in range(6)]
    Image.fromarray(white_animal(*size, box)).save(samples[0].path)
    for each in samples[1:]:
        shutil.copy(samples[0].path, each.path)
    data = LabelledData(folder, ("seal",), {"train": samples, "val": samples})
    augment = augment or settings(mosaic=1.0, scale=[0.5, 1.5], crop=0.1, flip_horizontal=0.5, value=0.3)
    options = {"image_size": 64, "batch_size": 2, "max_epochs": 10, "seed": 0} | options
    return WildlifeDataModule(data, augment=augment, tile_size=tile_size, **options)


def epochs(datamodule, count=2):
    loader, squares = datamodule.train_dataloader(), []
    for epoch in range(count):
        loader.sampler.set_epoch(epoch)
        squares += [square.numpy().tobytes() for batch, _ in loader for square in batch]
    return squares


@given(st.integers(0, 10**6), st.sampled_from([1, 4]), st.booleans())
def test_boxes_stay_on_their_animals(seed, pieces, tiled):
    box = (60, 40, 130, 90)
    source = Source(white_animal(200, 150, box), np.array([box], float), np.array([0]), 0.8)
    chosen = settings(scale=[0.5, 1.5], stretch=0.3, crop=0.2, flip_horizontal=0.5, flip_vertical=0.5, quarter_turns=1)
    laid_out = lay_out([source] * pieces, 128, chosen, np.random.default_rng(seed), tiled=tiled)
    square, boxes, _ = Transforms(chosen)(*laid_out, seed=seed)
    covered = np.zeros((128, 128), bool)
    for left, top, right, bottom in boxes.round().astype(int):
        assert (square[top + 1 : bottom - 1, left + 1 : right - 1] > 200).all()
        covered[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = True
    most_dropped = pieces * 0.25 * 70 * 50 * (0.8 * 1.5) ** 2
    assert (square[..., 0] > 200)[~covered].sum() <= most_dropped


def test_the_two_flips_are_drawn_apart():
    transforms, square = Transforms(settings(flip_horizontal=0.5, flip_vertical=0.5)), np.zeros((32, 32, 3), np.uint8)
    boxes = [transforms(square, np.array([[0.0, 0, 8, 8]]), np.array([0]), seed=seed)[1] for seed in range(30)]
    assert len({each.tobytes() for each in boxes}) == 4


@pytest.mark.parametrize(
    "name", ["rotation", "quarter_turns", "hue", "saturation", "value", "contrast", "noise", "cutout", "erasing"]
)
def test_each_option_changes_the_square(name):
    square = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    inputs = square, np.array([[10.0, 10, 50, 50]]), np.array([2])
    transforms = Transforms(settings(**{name: 30 if name == "rotation" else 0.5}))
    results = [transforms(*inputs, seed=seed) for seed in range(8)]
    assert np.array_equal(Transforms(settings())(*inputs, seed=0)[0], square)
    assert any(not np.array_equal(result[0], square) for result in results)
    assert all(result[2].tolist() == [2] and pairwise_iou(result[1], inputs[1]) > 0.5 for result in results)


def test_randomness_comes_from_seed_epoch_and_place_alone(tmp_path):
    alone = epochs(module(tmp_path))
    assert len(set(alone)) == len(alone) == 12
    assert epochs(module(tmp_path, workers=2)) == alone
    assert not set(epochs(module(tmp_path, seed=1))) & set(alone)


def test_mosaic_stops_near_the_end(tmp_path):
    plan, pieces = module(tmp_path).plan, []
    for epoch in (7, 8):
        plan.set_epoch(epoch)
        pieces.append({len(draw.photos) for draw in plan})
    assert pieces == [{4}, {1}]


def test_tiles_are_cut_at_the_tile_scale_and_some_are_empty(tmp_path):
    options = {"augment": settings(empty_tiles=0.3), "min_epoch_size": 60, "cache_gb": 0}
    datamodule = module(tmp_path, size=(1500, 1000), box=(700, 500, 732, 532), tile_size=128, **options)
    boxes = [datamodule.squares[draw][1] for draw in datamodule.plan]
    sides = np.concatenate([each[:, 2:] - each[:, :2] for each in boxes])
    assert np.median(sides) == pytest.approx(16, abs=0.5)
    assert 0.1 < np.mean([len(each) == 0 for each in boxes]) < 0.6
    assert len(datamodule.sources.held) <= 4
    assert len(list(tmp_path.iterdir())) == 6


@pytest.mark.parametrize(
    ("photo", "animal", "tile"),
    [((640, 640), 53, 640), ((7952, 5304), 53, 544), ((4000, 3000), 12, 320), ((4000, 3000), 1500, None)],
)
def test_only_small_animals_are_tiled(photo, animal, tile):
    assert choose_tile_size([sample(Path("a.jpg"), *photo, [0, 0, animal, animal])], 320) == tile


@pytest.mark.parametrize("count", [1, 500])
def test_fitted_anchors_reach_the_boxes(count):
    sizes = np.exp(np.random.default_rng(0).uniform(1, 6, (count, 2)))
    anchors = fit_anchors(sizes, 9, max_ratio=4, seed=0, generations=100)
    assert anchors.shape == (9, 2)
    assert reached_share(sizes, anchors, 4) > 0.98
