import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import nms

from wildlife_det.core.letterbox import letterbox
from wildlife_det.core.nms import VOTING_SHARE, suppress
from wildlife_det.core.photo import Photo


def random_boxes(seed, count):
    generator = np.random.default_rng(seed)
    corners = generator.uniform(0, 100, (count, 2))
    boxes = np.hstack([corners, corners + generator.uniform(1, 60, (count, 2))])
    return boxes.astype(np.float32), generator.random(count).astype(np.float32)


@given(st.integers(0, 10**6), st.integers(0, 80), st.floats(0.1, 0.9))
def test_nms_equals_torchvision(seed, count, overlap):
    boxes, scores = random_boxes(seed, count)
    expected = nms(torch.tensor(boxes), torch.tensor(scores), overlap).tolist()
    assert suppress(boxes, scores, overlap=overlap)[0].tolist() == expected


def test_diou_nms_spares_a_neighbour_that_iou_drops():
    boxes, scores = np.array([[0, 0, 10, 10], [3, 0, 13, 10]], np.float32), np.array([0.9, 0.8])
    assert len(suppress(boxes, scores, overlap=0.52)[0]) == 1
    assert len(suppress(boxes, scores, overlap=0.52, kind="diou")[0]) == 2


def test_a_kept_box_is_the_mean_of_its_strong_rivals():
    boxes = np.array([[0, 0, 100, 100], [10, 0, 110, 100], [0, 10, 100, 110]], np.float32)
    kept, averaged = suppress(boxes, np.array([0.9, 0.6, 0.3]), overlap=0.6)
    assert kept.tolist() == [0]
    assert averaged[0] == pytest.approx([4, 0, 104, 100])


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_the_threshold_changes_no_box_above_it(seed, threshold):
    boxes, scores = random_boxes(seed, 80)
    kept, averaged = suppress(boxes, scores, overlap=0.3)
    needed = scores >= np.float32(threshold) * VOTING_SHARE
    few = suppress(boxes[needed], scores[needed], overlap=0.3, threshold=threshold)[1]
    assert np.array_equal(few, averaged[scores[kept] >= np.float32(threshold)])


def test_nms_has_no_cap():
    corners = np.stack(np.divmod(np.arange(1600), 40), axis=1) * 10.0
    assert len(suppress(np.hstack([corners, corners + 8]), np.ones(1600), overlap=0.5)[0]) == 1600


@given(st.integers(40, 900), st.integers(40, 900), st.sampled_from([None, 1000]))
def test_letterbox_maps_pixels_and_boxes_alike(width, height, window):
    box = np.array([[width // 4, height // 4, width // 4 * 3, height // 4 * 3]], np.float32)
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[height // 4 : height // 4 * 3, width // 4 : width // 4 * 3] = 255
    canvas, placement = letterbox(Photo.from_array(pixels), 256, window=window)
    rows, columns = np.nonzero(canvas[..., 0] > 127)
    drawn = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert placement.to_input(box)[0] == pytest.approx(drawn, abs=1)
    assert placement.to_image(placement.to_input(box)) == pytest.approx(box, abs=0.01)
