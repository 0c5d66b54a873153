import json

import pytest

from wildlife_det.core.errors import UserError
from wildlife_det.labels.loading import fingerprint


def photos(*folders):
    return {f"{folder}/{number}x.png".lstrip("/"): None for number, folder in enumerate(folders)}


def species(made, files, **options):
    """Each folder that was read, with its class."""
    made.read(files, **options)
    samples = [sample for split in made.data.splits.values() for sample in split]
    return {
        made.data.file_of(sample).rpartition("/")[0]: "".join(made.data.class_names[label] for label in sample.labels)
        for sample in samples
    }


@pytest.mark.parametrize(
    "expected",
    [
        {"deer": "deer", "fox/cam1": "fox", "fox/2024-05-01": "fox", "Empty": "", "False_Triggers": ""},
        {"deer": "deer", "People": "", "vehicle": "", "03 blank images": "", "deer/empty": ""},
        {"train/Deer": "Deer", "val/deer": "Deer", "images/train/red fox": "red fox"},
        {"cam1/deer": "deer", "StationA/100RECNX/fox": "fox", "2023/May/deer": "deer", "site north/camel": "camel"},
        {"river/deer": "deer", "river/empty": "", "ridge/deer": "deer", "ridge/fox": "fox"},
        {"export/deer": "deer", "export/fox": "fox"},
        {"animals/deer": "deer", "animals/fox": "fox", "blank": ""},
        {"animal": "animal", "empty": ""},
        {"01_deer": "01_deer", "02_fox": "02_fox", "hare2/day": "hare2", "鹿": "鹿"},
    ],
)
def test_the_species_is_found_along_the_path(made, expected):
    assert species(made, photos(*expected)) == expected
    assert set(made.data.class_names) == set(expected.values()) - {""}
    assert made.data.format == "species_folders"


@pytest.mark.parametrize(
    "folders",
    [
        ("", ""),
        ("holiday", "holiday"),
        ("images/train", "images/val"),
        ("cam1", "Camera 2", "CT-03"),
        ("2024-05-01", "2024-05-02", "May 2024"),
        ("DCIM/100RECNX", "DCIM/101_BTCF"),
        ("ridge1", "ridge2", "A12"),
        ("", "", "", "best", "funny"),
        ("deer", "unsorted"),
    ],
)
def test_photos_that_are_not_sorted_are_refused(made, folders):
    with pytest.raises(UserError, match="images and no labels"):
        made.load(photos(*folders))


@pytest.mark.parametrize("labels", [{"boxes.json": "{"}, {"boxes.xlsx": b"PK"}, {"deer/0x.txt": "deer at the left"}])
def test_labels_that_cannot_be_read_are_not_passed_over_unless_asked(made, labels):
    with pytest.raises(UserError, match=next(iter(labels))):
        made.load(photos("deer", "fox") | labels)
    assert species(made, {}, format="species_folders") == {"deer": "deer", "fox": "fox"}


def test_boxes_come_before_folders(made):
    assert made.load(photos("deer", "fox") | {"deer/0x.txt": "0 .5 .5 .2 .2"}, as_it_lies=True).format == "yolo"


def test_classes_go_by_number_only_when_asked(made):
    assert species(made, photos("0", "1"), format="species_folders") == {"0": "0", "1": "1"}


def test_undecided_and_stray_photos_are_left_out(made):
    files = photos("deer", "fox", "", "Unknown", "to sort/cam1", "deer/not sure")
    assert species(made, files) == {"deer": "deer", "fox": "fox"}
    assert {file for _, file, _ in made.problems()} == {"2x.png", "Unknown", "to sort/cam1", "deer/not sure"}
    assert species(made, {}, unlabelled="background") == {"deer": "deer", "fox": "fox"}


def test_classes_are_renamed_and_chosen(made):
    found = species(made, photos("fawn", "deer", "leer", "fox"), rename=["fawn:deer", "leer:empty"])
    assert found == {"fawn": "deer", "deer": "deer", "leer": "", "fox": "fox"}
    assert species(made, {}, classes=["fox"]) == {"fawn": "", "deer": "", "leer": "", "fox": "fox"}
    with pytest.raises(UserError, match="None of empty is a species"):
        made.load(rename=["leer:empty"], classes=["empty"])


def test_cameras_stay_whole_and_a_resorted_photo_changes_the_fingerprint(made):
    files = photos(*(f"{name}/cam{camera}" for name in ("deer", "fox") for camera in (1, 2, 3) for _ in range(2)))
    data = made.load(files, group_by="camera", split_ratio="2:1")
    assert len({sample.fields["camera"] for sample in data.splits["val"]}) == 1
    assert {int(sample.labels[0]) for sample in data.splits["val"]} == {0, 1}
    assert fingerprint(made.load(group_by="camera", split_ratio="2:1", rename=["fox:deer"])) != fingerprint(data)


def test_what_needs_boxes_names_the_fix(made, cli, tmp_path):
    root = f"data.root={made.write(photos(*['deer', 'fox'] * 4, 'empty'))}"
    for command in (["convert", "format=coco"], ["train"], ["train", "teacher=savanna", f"unlabelled={made.root}"]):
        assert "model=few_shot" in cli(*command, root, status=1).err
    said = cli("audit", root, f"output={tmp_path / 'audit'}")
    report = json.loads((tmp_path / "audit" / "audit.json").read_text())
    assert sum(split["per_class"]["deer"]["images"] for split in report["splits"].values()) == 4
    assert sum(split["boxes"] for split in report["splits"].values()) == 0
    assert "model=few_shot" in report["train_command"]
    assert "taken as the species" in said.out + said.err
