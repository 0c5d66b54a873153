import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wildlife_det
from tests.hub_models import save_features
from wildlife_det.core.detections import Detections
from wildlife_det.inference.predictor import Predictor
from wildlife_det.labels.demo import write_scenes
from wildlife_det.labels.loading import load_data
from wildlife_det.labels.samples import Sample
from wildlife_det.training.few_shot.fitting import Recipe
from wildlife_det.training.few_shot.observations import FALSE, NEITHER, Observation
from wildlife_det.training.few_shot.sorted_photos import with_box_labels

DETECTOR = Path(__file__).parents[1] / "released" / "format_1" / "run"  # of the scenes, it finds mainly grazers


@pytest.fixture
def sorted_scenes(tmp_path):
    """The scenes that show one species or none, in folders."""
    data = load_data({"root": write_scenes(tmp_path / "scenes", train=60, val=30)})
    for split, samples in data.splits.items():
        for sample in samples:
            if len(names := {data.class_names[label] for label in sample.labels} or {"Empty"}) == 1:
                (folder := tmp_path / "sorted" / split / names.pop()).mkdir(parents=True, exist_ok=True)
                shutil.copy(sample.path, folder)
    return tmp_path / "sorted"


def test_sorted_photos_give_an_ordinary_run(cli, sorted_scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    model = [f"model.detector={DETECTOR}", f"model.features={save_features(tmp_path / 'hub')}"]
    root, run = f"data.root={sorted_scenes}", tmp_path / "run"
    cli("train", root, "model=few_shot", *model, "model.crop_size=32", "plots=false", f"output={run}")
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["by_photo"]
    assert metrics["map"] is None
    assert metrics["per_class"]["grazer"]["recall"] > 0
    assert list(metrics["per_class"]) == ["grazer", "tortoise", "wader", "animal"]
    assert wildlife_det.load_runs(run)["f1"].tolist() == [metrics["f1"]]

    scores = wildlife_det.evaluate(weights=run, data={"root": sorted_scenes}, plots=False)
    assert scores["f1"] == pytest.approx(metrics["f1"], abs=0.1)
    cli("train", f"repeat={run}", f"output={tmp_path / 'again'}")
    assert json.loads((tmp_path / "again" / "metrics.json").read_text()) == metrics
    next((sorted_scenes / "train" / "wader").iterdir()).rename(sorted_scenes / "train" / "grazer" / "moved.jpg")
    assert "have changed" in cli("train", f"repeat={run}", status=1).err


def test_any_weights_are_scored_by_photo(sorted_scenes):
    scores = wildlife_det.evaluate(weights=DETECTOR, data={"root": sorted_scenes}, any_class=True, plots=False)
    assert scores["true_count"] == sum(path.parent.name != "Empty" for path in (sorted_scenes / "val").rglob("*.jpg"))
    assert scores["recall"] > 0
    assert scores["map"] is None


def seen(label, *found):
    labels, names = np.array([] if label is None else [label], np.int64), ("animal", "person")
    sample = Sample(Path("a"), "a", 99, 99, np.zeros((len(labels), 4)), labels, labels < 0, by_photo=True)
    boxes = [[20 * place, 0, 20 * place + 10, 10] for _, _, place in found]
    detections = Detections(boxes, [each[1] for each in found], [names.index(each[0]) for each in found], names)
    return Observation(sample, detections, np.empty(0), np.empty(0))


def test_a_second_species_and_a_stump_are_not_learnt_as_the_folders_species():
    deer, fox, stump = np.eye(3, dtype=np.float32)
    three = [("animal", 0.99 - place / 10, place) for place in range(3)]
    looks = [(0, [deer, fox, fox])] * 3 + [(1, [fox, stump]), (None, [stump])] * 2
    photos = [replace(seen(label, *three[: len(each)]), found_features=np.array(each)) for label, each in looks]
    names = ("deer", "fox", "animal", "person")
    info = replace(Predictor(DETECTOR).info, class_names=names, model={"kept_classes": []})
    head = Recipe(info=info, species=2, weight_decay=3e-4, likeness=0.5).fit(with_box_labels(photos, 0.5))
    assert head.prototypes.numpy() == pytest.approx(np.array([deer, fox]))
    assert photos[3].classified(head, info).above(0.5).names == ["fox"]


def test_which_boxes_teach_what():
    photos = [
        seen(0, ("animal", 0.9, 0), ("person", 0.8, 1), ("animal", 0.3, 2)),
        seen(0, ("person", 0.9, 0)),  # sorted wrongly
        seen(1, ("person", 0.9, 0)),  # an ape
        seen(None, ("animal", 0.9, 0), ("animal", 0.2, 1)),
        seen(None, ("person", 0.9, 0), ("animal", 0.9, 0), ("animal", 0.9, 1)),  # with a dog
        *[seen(0, ("animal", 0.9, 0))] * 5,
    ]
    labels = [photo.found_labels.tolist() for photo in with_box_labels(photos, 0.5)[:5]]
    assert labels == [[0, NEITHER, NEITHER], [NEITHER], [1], [FALSE, FALSE], [FALSE, FALSE, NEITHER]]
