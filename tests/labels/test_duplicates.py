import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

ROW = "0 0.3 0.5 0.4 0.5\n"


def labelled(images):
    return images | {f"{name.rpartition('.')[0]}.txt": ROW for name in images} | {"classes.txt": "zebra"}


def left_out(made, train, val):
    data = made.load(labelled({"train/other.jpg": None, "train/a.jpg": train, "val/b.jpg": val}), for_training=True)
    assert len(data.splits["train"]) + len(data.left_out) == 2
    assert len(data.splits["val"]) == 1
    return [sample.name for sample in data.left_out]


@pytest.mark.parametrize(
    ("change", "quality"),
    [
        (lambda image: image, 75),
        (lambda image: image, 40),
        (lambda image: image.resize((200, 150)), 80),
        (lambda image: image.resize((256, 256)), 80),
        (ImageOps.mirror, 80),
        (lambda image: image.rotate(90, expand=True), 80),
    ],
)
def test_a_train_copy_of_a_val_image_is_left_out(made, change, quality):
    scene = made.picture(1, (400, 300))
    assert left_out(made, made.encoded(change(scene), quality=quality), scene) == ["a.jpg"]


@pytest.mark.parametrize("orientation", [2, 5, 6, 7, 8])
def test_a_copy_saved_upright_duplicates_its_turned_original(made, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    original = made.encoded(made.picture(1, (203, 157)), exif=exif)
    assert left_out(made, original, ImageOps.exif_transpose(Image.open(io.BytesIO(original)))) == ["a.jpg"]


@pytest.mark.parametrize("roughness", [0, 2, 30])
def test_plain_water_and_grass_are_not_duplicates(made, roughness):
    def plain(seed):
        light = np.linspace(0, min(roughness * 10, 30), 240)[:, None, None]
        values = np.add((40, 90, 110), light + np.random.default_rng(seed).normal(0, roughness, (240, 320, 1)))
        return Image.fromarray(values.clip(0, 255).astype(np.uint8))

    assert left_out(made, plain(1), plain(2)) == []


@pytest.mark.parametrize("side", [6, 40])
def test_frames_of_one_camera_with_different_animals_are_not_duplicates(made, side):
    frames = [made.picture(1, (400, 300)) for _ in range(2)]
    for frame, left in zip(frames, (100, 250), strict=True):
        ImageDraw.Draw(frame).ellipse((left, 150, left + side, 150 + side), fill=(60, 45, 30))
    assert left_out(made, *frames) == []


def test_frames_taken_at_different_times_are_not_duplicates(made):
    def frame(time):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = time
        return made.encoded(made.picture(1), exif=exif)

    files = {"a.jpg": frame("2024:01:01 10:00:00"), "b.jpg": frame("2024:01:01 10:00:01")}
    assert made.load(labelled(files)).duplicates == ()


def test_an_image_in_two_lists_is_left_out_of_train(made):
    files = labelled(dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"])) | {
        "train.txt": "a.jpg\nb.jpg",
        "val.txt": "b.jpg\nc.jpg",
    }
    assert list(made.boxes(made.load(files, for_training=True))) == ["train:a.jpg", "val:b.jpg", "val:c.jpg"]
    assert sum(map(len, made.load(split_ratio="1:1").splits.values())) == 3


def test_a_made_split_keeps_duplicates_together(made, monkeypatch):
    monkeypatch.setattr("wildlife_det.labels.duplicates.finding._CACHE_FROM_PAIRS", 1)
    images = {
        f"{n}{quality}.jpg": made.encoded(made.picture(n), quality=quality) for n in range(8) for quality in (70, 90)
    }
    made.write(labelled(images))
    for seed in range(2):  # the second takes the cached verdicts
        data = made.load(split_ratio="1:1", split_seed=seed)
        assert [(group.reason, group.is_leak) for group in data.duplicates] == [("re-encoded", False)] * 8
