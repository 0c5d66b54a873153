import shlex
import shutil
from pathlib import Path

import pytest

import wildlife_det
from tests.hub_models import save_features
from wildlife_det.labels.demo import write_scenes

DETECTOR = Path(__file__).parents[1] / "released" / "format_1" / "run"  # of the scenes, it finds mainly grazers


@pytest.fixture
def new_scenes(tmp_path):
    return write_scenes(tmp_path / "scenes", train=8, val=8, seed=7)


def test_a_good_detector_gives_few_shot_and_finds_the_overlooked(cli, new_scenes, tmp_path, monkeypatch):
    predictor = wildlife_det.Predictor(DETECTOR)
    for image in new_scenes.glob("*/images/*.jpg"):  # labelled with just what it finds
        boxes = predictor(image).boxes / [320, 240, 320, 240]
        rows = [f"0 {(x + right) / 2} {(y + low) / 2} {right - x} {low - y}\n" for x, y, right, low in boxes]
        (image.parents[1] / "labels" / f"{image.stem}.txt").write_text("".join(rows))
    emptied = max((new_scenes / "train" / "labels").iterdir(), key=lambda path: path.stat().st_size)
    overlooked = len(emptied.read_text().splitlines())
    emptied.write_text("")
    audit = wildlife_det.audit(data={"root": new_scenes}, detector=DETECTOR, detector_photos=None, image_size=96)
    trial = audit.report["detector"]
    assert (trial["photos"], trial["suits_few_shot"]) == (16, True)
    assert trial["labelled"] == sum(split["boxes"] for split in audit.report["splits"].values())
    listed = (audit.folder / "unlabelled.csv").read_text()
    assert listed.count(f"train/images/{emptied.stem}.jpg") == trial["unlabelled"] == overlooked
    assert (audit.folder / "unlabelled.png").is_file()

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    command = shlex.split(audit.report["train_command"])[1:]
    assert {"model=few_shot", f"model.detector={DETECTOR}"} <= set(command)
    cli(*command, f"model.features={save_features(tmp_path / 'hub')}", "model.crop_size=32", "plots=false")


def test_a_detector_that_misses_gives_the_light_model(cli, new_scenes):
    for labels in new_scenes.glob("*/labels/*.txt"):
        labels.write_text("0 0.1 0.1 0.03 0.03")
    said = cli("audit", f"data.root={new_scenes}", f"detector={DETECTOR}", "detector_photos=5")
    text = said.out + said.err
    assert "found 0 of 5 labelled animals" in text
    assert "few_shot" not in text.splitlines()[-1]
    assert "detector" not in text.splitlines()[-1].replace(str(new_scenes), "")


def test_animals_in_an_empty_folder_are_listed(new_scenes, tmp_path):
    shutil.copytree(new_scenes / "train" / "images", tmp_path / "sorted" / "grazer")
    shutil.copytree(new_scenes / "val" / "images", tmp_path / "sorted" / "empty")
    audit = wildlife_det.audit(data={"root": tmp_path / "sorted"}, detector=DETECTOR)
    assert {row.split("/")[0] for row in (audit.folder / "unlabelled.csv").read_text().splitlines()[1:]} == {"empty"}
    assert audit.report["detector"]["median_iou"] is None


def test_without_a_detector_the_trial_is_only_mentioned(cli, new_scenes):
    said = cli("audit", f"data.root={new_scenes}")
    assert "Add detector=animals" in said.out + said.err
    assert "no effect without detector=" in cli("audit", f"data.root={new_scenes}", "detector_photos=5", status=1).err
