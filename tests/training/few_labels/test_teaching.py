import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wildlife_det import build, evaluate, train

TAUGHT = ("data.root=data", "teacher=teacher", "unlabelled=more", "trainer.max_epochs=1")


@pytest.fixture
def teacher(site):
    site.photo("more/a.png", "striped", "stump", "stranger", "person")
    site.photo("more/b.png", "spotted")
    site.photo("more/empty.png")
    return train(*site.label(), output="teacher")


def test_a_light_model_learns_from_the_teachers_labels_and_is_never_scored_on_them(cli, quick, teacher):
    Image.open("data/val/images/val0.png").resize((480, 240)).save("more/copy of val.jpg", quality=95)
    shutil.copy("data/train/images/train0.png", "more")
    Path("more/damaged.jpg").write_text("no photo")
    said = cli("train", *quick, *TAUGHT, "output=light").out
    assert "1 unlabelled photos that duplicate or overlap a validation or test photo, such as copy of val.jpg" in said

    record = json.loads(Path("light/model_labels.json").read_text())
    images = {image["file"]: image for image in record["images"]}
    assert (record["labelled_by"], sorted(images)) == ("model", ["a.png", "b.png", "empty.png"])
    assert (images["b.png"]["labels"], images["empty.png"]["boxes"]) == ([1], [])
    kept = sorted(
        (box[0] // 76, out) for box, out in zip(images["a.png"]["boxes"], images["a.png"]["ignored"], strict=True)
    )
    assert kept == [(0, False), (2, True)]  # the stranger is ignored; the stump and the person are background
    assert evaluate("weights=light", "data.root=data", "split=all", plots=False)["images"] == 7

    shutil.rmtree("teacher")
    shutil.move("more", "moved")
    assert len(train("resume=light", "unlabelled=moved", "trainer.max_epochs=2").history) == 2
    Path("moved/b.png").unlink()
    assert "such as b.png" in cli("train", "resume=light", "trainer.max_epochs=3", status=1).err


def test_the_model_labelled_photos_are_trained_on(quick, teacher):
    data = build(*quick, *TAUGHT, augment="none", batch_size=1, tile_size=None)[1]
    labels = [data.train_set[index][2] for index in range(len(data.train_set))]
    assert (len(labels), len(data.val_set)) == (8, 2)
    assert np.unique(np.concatenate(labels), return_counts=True)[1].tolist() == [1, 6, 6]


def test_a_teacher_that_saw_the_validation_photos_is_refused(cli, quick, teacher):
    for kind, suffix in (("images", "png"), ("labels", "txt")):
        shutil.move(f"data/train/{kind}/train0.{suffix}", f"data/val/{kind}")
    assert "was trained on 1 of the val photos" in cli("train", *quick, *TAUGHT, status=1).err


def test_a_general_detector_teaches_a_single_species_and_no_more(cli, quick, site):
    site.label()
    site.photo("more/a.png", "striped")
    options = (*quick, *TAUGHT, "teacher=blobs.onnx")
    assert "match none of the labels'" in cli("train", *options, status=1).err
    (taught,) = build(*options, "data.classes=[striped]")[1].data.model_labelled
    assert (taught.labels.tolist(), taught.ignored.tolist()) == ([0], [False])


def test_a_teacher_needs_photos(cli, quick):
    assert "Give both" in cli("train", *quick, "teacher=savanna", status=1).err


def test_photos_that_wait_for_labels_in_the_data_folder_are_not_learnt_as_empty(cli, quick, site, teacher):
    options = (*quick, *TAUGHT, "unlabelled=data")
    assert "Every unlabelled photo is labelled already" in cli("train", *options, status=1).err
    shutil.copy("more/b.png", "data/train/images")
    assert "data.unlabelled=skip" in cli("train", *options, status=1).err
    (taught,) = build(*options, "data.unlabelled=skip")[1].data.model_labelled
    assert (taught.name, taught.labels.tolist()) == ("train/images/b.png", [1])
    for number in range(12):
        site.photo(f"more/{number}.png", "spotted", "spotted")
        shutil.copy(f"more/{number}.png", "data/train/images")
    assert "Left out 13 photos that have no label" in cli("train", *site.label(), "output=again").out
    assert json.loads(Path("again/metrics.json").read_text())["recall"] == 1


@pytest.mark.parametrize(("folder", "kept"), [("2024/{}", ["north"]), ("flat", ["north", "south"])])
def test_a_validation_cameras_other_photos_stay_out(quick, site, folder, kept):
    for split, camera in (("train", "north"), ("val", "south")):
        site.photo(f"data/{split}/images/{camera}/labelled.png", "striped")
        site.photo(new := Path("more", folder.format(camera), f"{camera}.png"), "striped")
        shutil.copy(f"data/{split}/images/{camera}/labelled.png", new.with_stem(f"{camera} labelled"))
    data = build(*quick, *TAUGHT, "teacher=blobs.onnx", "data.group_by=folder")[1].data
    assert [sample.path.stem for sample in data.model_labelled] == kept


def test_people_are_not_background_where_the_labels_name_them_otherwise(quick, site):
    site.label(things=("striped", "person"), labelled=("striped", "person"))
    site.photo("more/a.png", "striped", "person")
    data = build(*quick, *TAUGHT, "teacher=blobs.onnx", "data.rename=[striped:animal,person:human]")[1].data
    assert sorted(data.model_labelled[0].ignored.tolist()) == [False, True]
