import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from wildlife_det.labels.loading import load_data

SHARED = Path(__file__).parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not here")
ROW = "0 0.3 0.5 0.4 0.5\n"


def snapshot(root):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [root, *root.rglob("*")]}


def test_audit_reports_everything_and_writes_nothing_into_the_data(cli, made):
    files = dict.fromkeys(["train/p_0_0.jpg", "train/bare.jpg", "train/empty.jpg", "val/p_640_0.jpg"])
    files |= {"train/copy.jpg": made.picture(1), "val/first.jpg": made.picture(1), "train/=broken.jpg": b"no"}
    files |= dict.fromkeys(
        ["train/copy.txt", "val/first.txt", "val/p_640_0.txt", "train/=broken.txt", "=orphan.txt"], ROW
    )
    files |= {"train/half.jpg": None, "train/half.txt": f"{ROW}0 1 2"}
    files |= {"train/p_0_0.txt": f"1{ROW[1:]}", "train/empty.txt": "", "classes.txt": "zebra\nZebra\n$\\x$"}
    root = made.write(files)
    before = snapshot(root)
    out = cli("audit", f"data.root={root}", "output=out").out
    report = json.loads(Path("out/audit.json").read_text())
    train = report["splits"]["train"]
    assert [train[key] for key in ("images", "boxes", "images_labelled_empty", "images_without_label")] == [4, 2, 1, 1]
    assert train["per_class"]["Zebra"] == {"images": 1, "boxes": 1}
    assert report["box_sizes"]["median"] == pytest.approx(40 * 320 / 100)
    assert report["problem_counts"] == dict.fromkeys(
        ["bad_box", "no_usable_box", "orphan_label", "missing_label", "unreadable_image"], 1
    )
    assert report["similar_class_names"] == [["zebra", "Zebra"]]
    assert [image["file"] for image in report["leaks"][0]["images"]] == ["train/copy.jpg", "val/first.jpg"]
    assert report["shared_groups"][0]["reason"] == "tiles of p"
    assert "train/half.txt, line 2" in out
    assert out.strip().endswith("image_size=320 'model.levels=[3,4,5]' data.split_ratio=9:1")
    assert "'=orphan.txt" in [
        row["file"] for row in csv.DictReader(Path("out/problems.csv").read_text("utf-8-sig").splitlines())
    ]
    assert {path.name for path in Path("out").glob("*.png")} == {
        "classes.png",
        "box_sizes.png",
        "examples.png",
        "repeats.png",
    }
    assert "never written to" in cli("audit", f"data.root={root}", f"output={root}/audit", status=1).err
    assert snapshot(root) == before


@pytest.mark.parametrize(
    ("share", "options", "advice"),
    [
        (0.01, [], ["image_size=320", "model.levels=[2,3,4,5]"]),
        (0.03, ["tile_size=null"], ["image_size=800", "model.levels=[3,4,5]"]),
        (0.9, ["image_size=640"], ["image_size=640", "model.levels=[3,4,5,6]"]),
    ],
)
def test_advice_follows_the_box_sizes(cli, made, monkeypatch, share, options, advice):
    monkeypatch.setattr("wildlife_det.labels.audit.report.plot_audit", lambda *_: None)
    root = made.write({"a.jpg": made.picture(0, (1000, 1000)), "a.txt": f"0 0.5 0.5 {share} {share}"})
    cli("audit", f"data.root={root}", "output=out", *options)
    assert [each["override"] for each in json.loads(Path("out/audit.json").read_text())["advice"]] == advice


@needs_shared
def test_the_real_duplicates_and_no_false_ones(made):
    leaks = [repeat for repeat in load_data({"root": SHARED / "african-wildlife"}).duplicates if repeat.is_leak]
    in_val = {sample.name for leak in leaks for split, sample in leak.members if split == "val"}
    assert in_val == {
        f"{name}.jpg"
        for name in ("1 (122)", "1 (223)", "1 (334)", "2 (355)", "3 (226)", "3 (326)", "3 (364)", "4 (318)")
    }
    seals = load_data({"root": SHARED / "glacier-bay-seals"})
    assert (seals.duplicates, seals.shared_groups, seals.problems) == ((), (), ())
    assert [sum(len(sample.boxes) for sample in samples) for samples in seals.splits.values()] == [1144, 178]


def blank_images(folder):
    """Sizes by name, for the exports that come without their images."""
    if folder.name == "coco-roboflow":
        images = json.loads((folder / "_annotations.coco.json").read_text())["images"]
        return {image["file_name"]: (image["width"], image["height"]) for image in images}
    if folder.name == "makesense-csv":
        rows = csv.DictReader(next(folder.glob("*.csv")).read_text().splitlines())
        return {row["image_name"]: (int(row["image_width"]), int(row["image_height"])) for row in rows}
    return {"SOAP_061.png": (400, 400)} if folder.name == "deepforest" else {}


@needs_shared
@pytest.mark.parametrize(
    ("export", "classes", "counts", "box"),
    [
        ("coco-roboflow", 13, {"all": 376}, ("white-rook", 832, 373, 950, 560)),
        ("deepforest", 2, {"all": 37}, ("Dead", 149, 105, 173, 129)),
        ("makesense-csv", 10, {"all": 20}, ("potted plant", 237, 143, 262, 213)),
        ("voc-labelimg-raccoon", 1, {"all": 5}, ("raccoon", 81, 88, 522, 408)),
        ("yolo-roboflow-polygons", 1, {"train": 6, "val": 6}, ("seal", 0, 439, 48, 475)),
    ],
)
def test_real_exports(made, export, classes, counts, box):
    shutil.copytree(SHARED / "label-exports" / export, made.root, copy_function=shutil.copyfile)
    made.root.chmod(0o755)
    found = made.read(
        {name: Image.new("L", size) for name, size in blank_images(SHARED / "label-exports" / export).items()}
    )
    assert Counter(key.partition(":")[0] for key, boxes in found.items() for _ in boxes) == counts
    assert any(box in boxes for boxes in found.values())
    assert (len(made.data.class_names), made.problems(), made.data.duplicates) == (classes, [], ())
