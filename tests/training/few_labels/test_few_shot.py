import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.inference.blobs import ground, scene
from wildlife_det import Predictor, census, evaluate, load_runs, predict, train


def test_it_names_species_rejects_false_boxes_and_admits_strangers(site):
    run = train(*site.label(), "logger=csv", output="run")
    assert (run.metrics["map_50"], run.metrics["count_mae"]) == (1, 0)
    assert run.history["cross_validated_f1"].tolist() == [1]
    assert load_runs("run")["status"].tolist() == ["finished"]
    assert pd.read_csv(next(run.folder.rglob("metrics.csv")))["map_50"].tolist() == [1]

    recorded = run.metrics["map"]
    shutil.move("run", "moved")
    Path("blobs.onnx").unlink()
    scores = evaluate("weights=moved", "data.root=data", plots=False)
    assert (scores["map"], scores["found_count"]) == (pytest.approx(recorded), 4)
    site.photo("new/a.png", "spotted", "stump", "stranger", "person")
    assert Predictor("moved")("new/a.png").counts() == {"striped": 0, "spotted": 1, "animal": 1, "person": 1}

    found = predict(weights="moved", source="new")
    assert found.counts.loc[0, ["person", "total"]].tolist() == [1, 2]
    document = json.loads((found / "megadetector.json").read_text())
    kinds = [document["detection_categories"][each["category"]] for each in document["images"][0]["detections"]]
    assert sorted(kinds) == ["animal", "animal", "person"]
    totals = census(weights="moved", source="new").totals.set_index("label")["count"]
    assert totals.to_dict() == {"striped": 0, "spotted": 1, "animal": 1}


def test_a_second_fit_looks_only_at_new_photos_and_validation_chooses_nothing(site):
    first = train(*site.label())
    looked_at, blobs = [], site.detector._blobs
    site.detector._blobs = lambda image: looked_at.append(image.any()) or blobs(image)  # a black one is timed
    shutil.move("data", "elsewhere")
    site.photo("elsewhere/val/images/more.png", "striped", "striped", "spotted", labelled=("striped",))
    second = train(*site.label("unused"), "data.root=elsewhere")
    assert sum(looked_at) == 1
    assert second.metrics["false_alarms"] == 1
    assert second.metrics["threshold"] == first.metrics["threshold"]


def test_animals_that_the_detector_takes_for_people_are_named(site):
    run = train(*site.label(things=("spotted", "person"), labelled=("person", "spotted")), "data.rename=[person:ape]")
    assert run.metrics["per_class"]["ape"]["recall"] == 1
    pixels = scene(160, 160, frogs=[(20, 20, 60, 120)], on=ground(160, 160))
    assert Predictor(run.weights)(pixels).names == ["person"]


def test_a_detector_that_misses_the_animals_is_reported(cli, site):
    options = site.label()
    site.detector._blobs = lambda image: []
    assert "finds only 0% of the labelled animals" in cli("train", *options).out


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("optimizer.lr=0.1", "no effect with model=few_shot"),
        ("model.crop_size=8", "from 32 to 1024"),
        ("model.features=hf-hub:someone/model", "not a pretrained timm model"),
        ("model.detector=nothing", "does not exist"),
    ],
)
def test_a_mistake_leaves_no_folder(cli, site, option, cause):
    assert cause in cli("train", *site.label(), option, "output=run", status=1).err
    assert not Path("run").exists()


def test_animals_finds_a_heron_with_no_training(shared):
    found = Predictor("animals")(shared / "camera-traps/camtrap-dp/media/20210531082538-RCNX0031.JPG")
    assert found.counts() == {"animal": 1, "person": 0, "vehicle": 0}
