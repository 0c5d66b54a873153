import json
import shutil
from collections import Counter

import pytest
from PIL import Image

from wildlife_det.core.errors import UserError
from wildlife_det.labels.classes import similar_names
from wildlife_det.labels.loading import data_record, load_data

ROW = "0 0.3 0.5 0.4 0.5\n"


def yolo(*stems, row=ROW):
    return (
        {f"{stem}.jpg": None for stem in stems}
        | {f"{stem}.txt": row for stem in stems}
        | {"classes.txt": "zebra\nrhino\nfoal"}
    )


def names(data):
    return {split: [sample.name for sample in samples] for split, samples in data.splits.items()}


def sides(data, key):
    """How many splits each group lies in."""
    return Counter(group for samples in data.splits.values() for group in {key(sample) for sample in samples})


def test_a_made_split_is_seeded_and_balanced(made):
    files = yolo(*(f"z{n}" for n in range(40))) | yolo(*(f"r{n}" for n in range(10)), row="1" + ROW[1:])
    data = made.load(files)
    assert not data.has_own_splits
    assert Counter(name[0] for name in names(data)["val"]) == {"z": 4, "r": 1}
    assert names(made.load()) == names(data) == names(made.load(classes=["rhino"]))
    assert names(made.load(split_seed=1)) != names(data)
    thirds = names(made.load(split_ratio="6:2:2"))
    assert [Counter(name[0] for name in split) for split in thirds.values()] == [
        {"z": 24, "r": 6},
        *[{"z": 8, "r": 2}] * 2,
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "photo{group}_{offset}_640",
        "DJI_000{group}_{offset}_0_{end}_640",
        "photo{group}_tile_{member}",
        "photo{group}_r0_c{member}",
        "photo{group}_jpg.rf.abc{member}",
        "photo{group}_aug{member}",
        "clip{group}_frame00{member}",
    ],
)
def test_related_names_stay_on_one_side(made, pattern):
    group_of = {
        pattern.format(group=group, member=member, offset=640 * member, end=640 * member + 640): group
        for group in range(5)
        for member in range(4)
    }
    data = made.load(yolo(*group_of), split_ratio="6:2:2")
    assert set(sides(data, lambda sample: group_of[sample.name[:-4]]).values()) == {1}
    assert [len(samples) for samples in data.splits.values()] == [12, 4, 4]


def test_dates_and_namesakes_are_not_groups(made):
    data = made.load(
        yolo(*(f"IMG_20240101_1200{n:02}" for n in range(5)), *(f"{site}/IMG_0001" for site in "abcde")),
        split_ratio="1:1",
    )
    assert all({name[0] == "I" for name in split} == {True, False} for split in names(data).values())


def traps(count=12):
    images = [{"id": n, "file_name": f"{n}.jpg", "location": f"L{n % 4}", "season": n % 3} for n in range(count)]
    annotations = [{"image_id": n, "category_id": 1, "bbox": [1, 1, 9, 9]} for n in range(count)]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "zebra"}]}
    return {f"{n}.jpg": None for n in range(count)} | {"traps.json": content}


def test_camera_locations_stay_on_one_side_unless_another_field_is_named(made):
    assert set(sides(made.load(traps()), lambda sample: sample.fields["location"]).values()) == {1}
    assert set(sides(made.load(group_by="season"), lambda sample: sample.fields["season"]).values()) == {1}


@pytest.mark.parametrize(
    "option", [{"group_by": "folder"}, {"group_pattern": r"^(f\d)x"}, {"group_pattern": r"site./"}]
)
def test_named_groups_are_held_out_whole(made, option):
    data = made.load(yolo(*(f"site{n % 3}/f{n % 3}x{n}" for n in range(12))), **option)
    assert set(sides(data, lambda sample: sample.name[:5]).values()) == {1}
    assert len(data.splits["val"]) == 4


def test_own_splits_are_made_anew_only_when_they_part_named_groups(made):
    made.write(yolo("train/a1", "train/a2", "train/b1", "val/b2", "val/c1"))
    assert made.load(group_pattern=r"^..").has_own_splits
    data = made.load(group_pattern=r"^.")
    assert not data.has_own_splits
    assert set(sides(data, lambda sample: sample.path.name[0]).values()) == {1}


def test_val_comes_out_of_train_and_test_stays(made):
    data = made.load(yolo(*(f"train/a{n}" for n in range(10)), "test/t"))
    assert {split: len(each) for split, each in data.splits.items()} == {"train": 9, "val": 1, "test": 1}


def test_val_that_is_train_is_made_anew(made):
    files = yolo("images/a", "images/b", "images/c") | {"data.yaml": "train: images\nval: images\nnames: [zebra]"}
    assert [len(each) for each in made.load(files, for_training=True).splits.values()] == [2, 1]


def test_one_or_two_images(made):
    assert names(made.load(yolo("a"))) == {"train": ["a.jpg"]}
    with pytest.raises(UserError, match="no val images"):
        made.load(for_training=True)
    assert list(made.load(yolo("b"), for_training=True).splits) == ["train", "val"]


def test_missing_and_empty_labels_are_told_apart(made):
    files = (
        yolo("train/a", "val/v")
        | yolo("train/empty", row="")
        | dict.fromkeys(["train/bare.jpg", "runs/train/plot.png"])
    )
    data = made.load(files)
    assert {sample.name: sample.has_label for sample in data.splits["train"]} == {
        "a.jpg": True,
        "bare.jpg": False,
        "empty.jpg": True,
    }
    assert names(made.load(unlabelled="skip"))["train"] == ["a.jpg", "empty.jpg"]


def test_a_split_without_labels_is_an_error(made):
    with pytest.raises(UserError, match="The val split has no labels"):
        made.load(yolo("train/a") | {"val/b.jpg": None})


def test_damaged_images_are_left_out_and_odd_ones_are_kept(made):
    whole = made.encoded(made.picture(1))
    files = yolo("cut", "text", "tail", "cmyk") | {
        "cut.jpg": whole[:-400],
        "text.jpg": b"hello",
        "tail.jpg": whole + b"tail",
    }
    files |= {
        "cmyk.jpg": made.picture(2).convert("CMYK"),
        "deep.png": Image.linear_gradient("L").convert("I;16"),
        "deep.txt": ROW,
    }
    assert list(made.read(files)) == ["all:cmyk.jpg", "all:deep.png", "all:tail.jpg"]
    assert made.problems() == [("unreadable_image", "cut.jpg", None), ("unreadable_image", "text.jpg", None)]
    assert (made.root / "tail.jpg").read_bytes() == whole + b"tail"


def test_classes_are_renamed_merged_and_picked(made):
    files = yolo("a", row="0 0.1 0.5 0.2 1\n1 0.3 0.5 0.2 1\n2 0.5 0.5 0.2 1")
    assert [box[0] for box in made.read(files, rename=["foal:zebra"])["all:a.jpg"]] == ["zebra", "rhino", "zebra"]
    assert made.read(rename={"foal": "young"}, classes=["young", "zebra"]) == {
        "all:a.jpg": [("zebra", 0, 0, 20, 80), ("young", 40, 0, 60, 80)]
    }
    assert made.data.class_names == ("young", "zebra")


def test_names_that_differ_by_a_slip():
    found = similar_names(["zebra", "Zebra", "elephant", "elepahnt", "cat", "rat", "gnu", "gnus", "class1", "class2"])
    assert found == [("zebra", "Zebra"), ("elephant", "elepahnt"), ("gnu", "gnus")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"root": "nowhere"}, "does not exist"),
        ({"format": "yolov8"}, "Choose from"),
        ({"split_ratio": 541}, "such as 9:1"),
        ({"split_seed": 3}, "has no effect"),
        ({"classes": ["lion"]}, "It has: zebra, rhino, foal"),
        ({"rename": ["zebra"]}, "old:new"),
        ({"group_by": "site"}, "no such field"),
        ({"group_pattern": "("}, "not a regular expression"),
        ({"group_pattern": "x{2}"}, "does not match train/a.jpg"),
        ({"group_pattern": "jpg"}, "too few"),
        ({"colour": 1}, "data.colour is not an option"),
    ],
)
def test_bad_options_are_refused(made, options, message):
    with pytest.raises(UserError, match=message):
        made.load(yolo("train/a", "val/b"), **options)


def test_the_fingerprint_follows_edits_and_not_the_folder(made, tmp_path, monkeypatch):
    monkeypatch.setattr("wildlife_det.labels.image_checks._CACHE_FROM_BYTES", 0)

    def fingerprint(files=None, **options):
        return json.loads(json.dumps(data_record(made.load(files, **options))))["fingerprint"]

    first = fingerprint(yolo(*"abcdef"))
    assert list((tmp_path / "cache").rglob("*.npy"))
    assert (
        fingerprint()
        == first
        == data_record(load_data({"root": shutil.copytree(made.root, tmp_path / "moved")}))["fingerprint"]
    )
    edits = [
        fingerprint(split_ratio="1:1"),
        fingerprint({"a.txt": "0 0.3 0.5 0.4 0.4\n"}),
        fingerprint({"a.jpg": made.picture(5)}),
    ]
    assert len({first, *edits}) == 4


def test_a_shared_location_stays_a_warning(made, caplog):
    rows = "file,label,x1,y1,x2,y2,split,location\na.jpg,zebra,1,1,9,9,train,L\nb.jpg,zebra,1,1,9,9,val,L"
    files = {"t.csv": rows + "\nc.jpg,zebra,1,1,9,9,train,M"} | dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"])
    assert names(made.load(files, for_training=True)) == {"train": ["a.jpg", "c.jpg"], "val": ["b.jpg"]}
    assert "location L" in caplog.text


def test_kept_splits_keep_duplicates_and_refuse_what_would_change_them(made):
    with pytest.raises(UserError, match="no splits of its own"):
        made.load(root=made.write(yolo("train/a", "train/b", "val/a2")) / "train", keep_splits=True)
    made.write({"train/a.jpg": made.picture(1), "val/a2.jpg": made.picture(1)})
    assert names(made.load(for_training=True, keep_splits=True))["train"] == ["a.jpg", "b.jpg"]
    for options in ({"split_ratio": "9:1"}, {"group_pattern": "^."}, {"keep_splits": "maybe"}):
        with pytest.raises(UserError, match="keep_splits"):
            made.load(**{"keep_splits": True} | options)


@pytest.mark.parametrize(
    "stems",
    [
        ("IMG_2019_0412", "IMG_2019_0413"),
        ("IMG_2019_1105", "IMG_2020_1224"),
        ("site_12_0034", "site_12_1035"),
        ("20240101_120000", "20240101_130000"),
        ("img_001_002", "img_001_003"),
        ("cam100_000_000", "cam100_000_001"),
        ("2024_01_10_12_21", "2024_02_10_12_20"),
        ("frame_000001", "frame_000002"),
    ],
)
def test_camera_names_are_not_related(made, stems):
    data = made.load(yolo("train/a", f"train/{stems[0]}", f"val/{stems[1]}"), for_training=True)
    assert (data.shared_groups, data.left_out) == ((), ())


@pytest.mark.parametrize("pattern", ["s{0}/frame_00000{1}", "s{0}/tile_0_{1}", "s{0}/frame_{1}_aug", "s{0}_0_{1}"])
def test_bare_frames_and_tiles_go_by_their_folder(made, pattern):
    data = made.load(yolo(*(pattern.format(source, n) for source in range(5) for n in range(4))), split_ratio="6:2:2")
    assert set(sides(data, lambda sample: sample.name[:2]).values()) == {1}
    assert [len(samples) for samples in data.splits.values()] == [12, 4, 4]
