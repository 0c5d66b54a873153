from pathlib import Path

import numpy as np
import pytest

from wildlife_det.core.detections import Detections
from wildlife_det.evaluation.errors import confusion_matrix
from wildlife_det.evaluation.matching import Scored
from wildlife_det.evaluation.metrics import evaluate_images
from wildlife_det.labels.samples import Sample

NAMES = ("deer", "fox", "animal")


def photo(folder, *found):
    labels = np.array([NAMES.index(folder)] if folder else [], np.int64)
    boxes = np.tile(np.float32([0, 0, 100, 100]), (len(labels), 1))
    sample = Sample(Path("a.jpg"), "a.jpg", 100, 100, boxes, labels, np.zeros(len(labels), bool), by_photo=True)
    scores, numbers = [score for _, score in found], [NAMES.index(name) for name, _ in found]
    return Scored(sample, Detections(np.tile([1, 1, 5, 5], (len(found), 1)), scores, numbers, NAMES))


def test_a_photo_counts_once_for_each_species_found_in_it():
    images = [
        photo("deer", ("deer", 0.9), ("deer", 0.8), ("animal", 0.99)),
        photo("deer", ("fox", 0.9), ("deer", 0.2)),
        photo("fox", ("animal", 0.9)),
        photo("fox", ("fox", 0.6)),
        photo(None, ("deer", 0.95), ("deer", 0.6)),
        photo(None),
    ]
    evaluation = evaluate_images(images, NAMES, 0.5)
    metrics = evaluation.metrics
    assert (metrics["precision"], metrics["recall"], metrics["f1"]) == pytest.approx((2 / 5, 2 / 4, 4 / 9))
    assert metrics["map"] is metrics["count_mae"] is metrics["per_class"]["deer"]["map_50"] is None
    assert confusion_matrix(evaluation).tolist() == [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    assert evaluation.curves["deer"] == pytest.approx(2 / 3)
    assert evaluation.curves["fox"][[0, 50, 51]].tolist() == [0.5, 0.5, 0]


def test_empty_photos_raise_the_threshold():
    assert (
        0.6
        < evaluate_images([photo("deer", ("deer", 0.9)), photo(None, ("deer", 0.6))], NAMES).metrics["threshold"]
        < 0.9
    )
