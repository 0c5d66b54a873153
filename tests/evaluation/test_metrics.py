import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from wildlife_det import Detections
from wildlife_det.evaluation.errors import confusion_matrix, error_table
from wildlife_det.evaluation.matching import Scored
from wildlife_det.evaluation.metrics import evaluate_images
from wildlife_det.evaluation.scoring import align_classes
from wildlife_det.labels.samples import Sample

NAMES = ("gnu", "kudu", "oryx")


def scored(true, labels, found, found_labels, scores, ignored=None):
    ignored = np.zeros(len(labels), bool) if ignored is None else np.array(ignored)
    boxes = np.array(true, np.float32).reshape(-1, 4)
    sample = Sample(Path("a.jpg"), "a.jpg", 999, 999, boxes, np.array(labels, np.int64), ignored)
    return Scored(sample, Detections(found, scores, found_labels, NAMES))


def grid(count):
    corners = np.stack(np.divmod(np.arange(count), 20), axis=1) * 30.0
    return np.hstack([corners, corners + 20])


def noisy_image(generator):
    true = grid(generator.integers(0, 12))
    labels = generator.integers(3, size=len(true))
    picks = generator.integers(len(true), size=generator.integers(0, 15)) if len(true) else np.empty(0, int)
    found = np.vstack([true[picks] + generator.normal(0, 2, (len(picks), 4)), grid(generator.integers(0, 2))])
    found_labels = np.append(labels[picks], np.ones(len(found) - len(picks)))
    return scored(true, labels, found, found_labels, generator.random(len(found)), generator.random(len(true)) < 0.1)


def crowded_image(generator):
    """Animals that overlap, scores that tie, and an ignored region over many of them."""
    corners = generator.uniform(0, 150, (150, 2))
    true = np.vstack([np.hstack([corners, corners + 20]), [0, 0, 90, 90]])
    labels, picks = generator.integers(3, size=151), generator.integers(150, size=200)
    found = true[picks] + generator.normal(0, 2, (200, 4))
    return scored(true, labels, found, labels[picks], generator.random(200).round(1), np.arange(151) >= 145)


@pytest.mark.parametrize("seed", range(4))
def test_map_equals_pycocotools(seed):
    generator = np.random.default_rng(seed)
    images = [noisy_image(generator) for _ in range(24)] + [crowded_image(generator)]
    truths, results = [], []
    for number, image in enumerate(images):
        for box, label, crowd in zip(image.sample.boxes, image.sample.labels, image.sample.ignored, strict=True):
            entry = {"image_id": number, "category_id": int(label), "bbox": [*box[:2], *(box[2:] - box[:2])]}
            truths.append(entry | {"id": len(truths) + 1, "iscrowd": int(crowd), "area": 400})
        for box, label, score in zip(image.found.boxes, image.found.labels, image.found.scores, strict=True):
            entry = {"image_id": number, "category_id": int(label), "bbox": [*box[:2], *(box[2:] - box[:2])]}
            results.append(entry | {"score": score})
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(25)],
        "categories": [{"id": number} for number in range(3)],
        "annotations": truths,
    }
    coco.createIndex()
    reference = COCOeval(coco, coco.loadRes(results), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()

    metrics = evaluate_images(images, NAMES, threshold=0).metrics
    assert [metrics["map"], metrics["map_50"]] == pytest.approx(reference.stats[:2], abs=1e-9)
    assert [each["recall"] for each in metrics["per_class"].values()] == pytest.approx(
        reference.eval["recall"][0, :, 0, 2]
    )


def test_a_herd_of_400_scores_one():
    metrics = evaluate_images([scored(grid(400), [0] * 400, grid(400), [0] * 400, [0.9] * 400)], NAMES).metrics
    assert (metrics["map"], metrics["f1"], metrics["count_mae"]) == pytest.approx((1, 1, 0))


def test_a_colony_is_scored_without_comparing_every_pair():
    true = grid(4000)
    tracemalloc.start()
    evaluation = evaluate_images([scored(true, [0] * 4000, true[1000:], [0] * 3000, [0.9] * 3000)], NAMES)
    errors, peak_bytes = error_table(evaluation), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (evaluation.metrics["map"], len(errors)) == pytest.approx((76 / 101, 1000))
    assert peak_bytes < 4000 * 3000 * 2


def test_the_curve_ends_at_the_last_recall():
    metrics = evaluate_images([scored(grid(10), [0] * 10, grid(1), [0], [0.9])], NAMES).metrics
    assert metrics["map_50"] == pytest.approx(11 / 101)
    assert metrics["count_bias"] == -9


def test_a_class_without_boxes_has_no_ap_but_shows_its_false_alarms():
    evaluation = evaluate_images([scored(grid(1), [2], grid(2), [2, 1], [0.9, 0.9])], NAMES, threshold=0.5)
    kudu = evaluation.metrics["per_class"]["kudu"]
    assert (kudu["map"], kudu["recall"], kudu["false_alarms"]) == (None, None, 1)
    assert evaluation.metrics["map"] == pytest.approx(1)
    assert error_table(evaluation)[["kind", "label"]].to_numpy().tolist() == [["false_alarm", "kudu"]]


def test_no_detections_give_valid_json():
    metrics = evaluate_images([scored(grid(2), [0, 1], [], [], [])], NAMES).metrics
    assert json.loads(json.dumps(metrics, allow_nan=False))["precision"] is None
    assert (metrics["map"], metrics["recall"]) == (0, 0)


def test_the_threshold_parts_hits_from_false_alarms():
    image = scored(grid(3), [0] * 3, grid(6), [0] * 6, [0.9, 0.8, 0.7, 0.4, 0.3, 0.2])
    metrics = evaluate_images([image], NAMES).metrics
    assert 0.5 < metrics["threshold"] < 0.6
    assert metrics["f1"] == 1


def test_class_names_match_whatever_their_case_spacing_or_unicode_form():
    image = scored(grid(2), [0, 1], [], [], [])
    found = Detections(grid(2), [0.9, 0.9], [1, 0], ("Red  deer", "Z\u0307ubr"))
    (aligned,), names = align_classes([Scored(image.sample, found)], ("\u017bubr", "red deer"))
    assert len(names) == 2 and aligned.partners.tolist() == [0, 1]


def test_confusion_and_ignored_boxes():
    image = scored(grid(4), [0, 0, 1, 2], grid(5)[[0, 1, 3, 4]], [0, 1, 2, 2], [0.9] * 4, [False, False, False, True])
    evaluation = evaluate_images([image], NAMES, threshold=0.5)
    assert confusion_matrix(evaluation).tolist() == [[1, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert (evaluation.metrics["true_count"], evaluation.metrics["found_count"]) == (3, 3)
    assert error_table(evaluation)["confused_with"].tolist() == ["kudu", "", "gnu", ""]
