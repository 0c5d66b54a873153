import numpy as np
import pytest
from PIL import Image

from wildlife_det import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.export.inputs import generated_inputs, inputs_from
from wildlife_det.export.parity import LIMITS, compare_outputs, disagreements
from wildlife_det.labels.samples import Sample


def network(score=0.002, shift=0.0):
    """A stand-in that finds nothing at any usual threshold."""

    def run(inputs):
        boxes = np.tile(np.float32([10, 10, 30, 30]) + shift, (len(inputs), 80, 1))
        return boxes, np.full((len(inputs), 80, 2), score, np.float32)

    return run


def reasons(exported, precision):
    return " ".join(disagreements(compare_outputs(network(), exported, generated_inputs(32, 20)), LIMITS[precision]))


@pytest.mark.parametrize("precision", LIMITS)
def test_models_that_find_nothing_can_still_disagree(precision):
    assert not reasons(network(), precision)
    assert "score_error" in reasons(network(score=0), precision)
    assert "box_error" in reasons(network(shift=4), precision)


def test_an_export_that_is_right_only_for_one_image_at_a_time_disagrees():
    assert "box_error" in reasons(lambda inputs: network(shift=len(inputs) - 1)(inputs), "fp32")


def test_weights_that_give_no_numbers_are_refused():
    with pytest.raises(UserError, match="not numbers"):
        compare_outputs(network(score=np.nan), network(score=np.nan), generated_inputs(32, 1))


def test_calibration_sees_the_one_animal_of_a_large_photo_and_empty_ground_too(tmp_path):
    pixels = np.zeros((1000, 1500, 3), np.uint8)
    pixels[700:720, 1200:1220] = 255
    Image.fromarray(pixels).save(tmp_path / "flight.png")
    boxes = np.float32([[1200, 700, 1220, 720]])
    sample = Sample(tmp_path / "flight.png", "flight.png", 1500, 1000, boxes, np.zeros(1, int), np.zeros(1, bool))
    inputs = np.stack(inputs_from([sample], ModelInfo(class_names=("seal",), image_size=64, tile_size=128), 4))
    assert inputs.shape == (4, 64, 64, 3)
    assert set(inputs.max(axis=(1, 2, 3))) == {0, 255}
