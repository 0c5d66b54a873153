"""Names suggest that images are related, and their pixels decide."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from wildlife_det.labels.loading import data_record


def ground(seed, size=(400, 300)):
    coarse = np.random.default_rng(seed).integers(30, 226, (size[1] // 5, size[0] // 5, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def tile(seed, left, top=0):
    return ground(seed, (640, 300)).crop((left, top, left + 128, top + 128))


def labelled(images):
    files = {f"{stem}.jpg": image for stem, image in images.items()}
    return files | {f"{stem}.txt": "0 0.3 0.5 0.4 0.5" for stem in images} | {"classes.txt": "zebra"}


def left_out(made, images):
    data = made.load(labelled({"train/a": None, "train/b": None, "val/c": None} | images), for_training=True)
    assert data.has_own_splits
    return data_record(data)["left_out"]


RELATED = [
    ("survey_aug12", "survey_aug20", ImageEnhance.Brightness(ImageOps.mirror(ground(1))).enhance(0.6), ground(1)),
    ("photo_rot20", "photo", ground(1).rotate(20), ground(1)),
    ("photo_jpg.rf.a1", "photo_jpg.rf.b2", ground(1).crop((40, 60, 320, 270)).resize((400, 300)), ground(1)),
    ("seal_patch_1", "seal_patch_2", tile(1, 0), tile(1, 100)),
    ("patch_1", "patch_2", tile(1, 0), tile(1, 100)),
    ("photo_0_0", "photo_128_0", tile(1, 0), tile(1, 128)),
    ("photo_0_1", "photo_1_1", tile(1, 0), tile(1, 0, 128)),
    ("clip_frame001", "clip_frame002", tile(1, 0), tile(1, 20, 10)),
    ("clip/frame_000001", "clip/frame_000002", tile(1, 0), tile(1, 20, 10)),
]
related = pytest.mark.parametrize(("train", "val", "first", "second"), RELATED, ids=[case[0] for case in RELATED])


@related
def test_a_train_image_that_shares_pixels_with_a_val_image_is_left_out(made, caplog, train, val, first, second):
    assert left_out(made, {f"train/{train}": first, f"val/{val}": second}) == [f"{train}.jpg"]
    assert "left out of training" in caplog.text
    assert "inflates" not in caplog.text
    assert len(made.load(for_training=True, keep_splits=True).splits["train"]) == 3


@related
def test_the_same_names_on_other_pictures_cost_nothing(made, train, val, first, second):
    assert left_out(made, {f"train/{train}": ground(2, first.size), f"val/{val}": second}) == []


def test_a_shared_caption_is_no_evidence(made):
    first, second = ground(1), ground(2)
    second.paste(first.crop((0, 275, 400, 300)), (0, 275))
    assert left_out(made, {"train/trap_aug12": first, "val/trap_aug20": second}) == []


def test_like_animals_on_a_blank_ground_are_no_evidence(made):
    first, second = (Image.new("RGB", (200, 150), "olive") for _ in range(2))
    first.paste("white", (20, 20, 50, 40))
    second.paste("white", (90, 70, 120, 90))
    assert left_out(made, {"train/survey_aug12": first, "val/survey_aug20": second}) == []


def test_names_alone_never_remake_a_split(made):
    images = {f"{'val' if day % 4 == 0 else 'train'}/{site}_aug{day}": None for site in "ab" for day in range(1, 9)}
    data = made.load(labelled(images), for_training=True)
    assert (data.has_own_splits, len(data.splits["train"]), data.shared_groups) == (True, 12, ())


def test_a_folder_of_unrelated_patches_is_split_like_any_other(made, caplog):
    data = made.load(labelled({f"patch_{n}": None for n in range(19)} | {"other": None}), split_ratio="3:1")
    assert [len(samples) for samples in data.splits.values()] == [15, 5]
    assert "related to" not in caplog.text + str(data.shared_groups)


def test_distant_tiles_are_caught_once_their_neighbours_prove_the_naming(made):
    images = {f"train/p_{left}_0": tile(1, left) for left in (0, 128)}
    images |= {"train/q_0_0": tile(2, 0), "val/q_512_128": tile(2, 512, 128)}
    assert left_out(made, images) == ["q_0_0.jpg"]


def test_a_split_that_mostly_leaks_is_made_anew_for_every_command(made, caplog):
    tiles = {f"{'train' if n else 'val'}/p{p}_{128 * n}_0": tile(p, 128 * n) for p in range(4) for n in range(4)}
    data = made.load(labelled(tiles), for_training=True)
    assert "split anew" in caplog.text
    assert [len(samples) for samples in data.splits.values()] == [12, 4]
    assert len({sample.path.name[:2] for sample in data.splits["val"]}) == 1
    assert made.boxes(data) == made.boxes(made.load()) == made.boxes(made.load(as_it_lies=True))
    kept = made.load(for_training=True, keep_splits=True)
    assert (kept.has_own_splits, kept.left_out, len(kept.shared_groups)) == (True, (), 4)


def test_a_given_split_of_one_photo_stays_with_a_warning(made, caplog):
    tiles = {"train/p_0_0": tile(1, 0), "train/p_128_0": tile(1, 128), "val/p_256_0": tile(1, 256)}
    data = made.load(labelled(tiles), for_training=True)
    assert (data.has_own_splits, len(data.splits["train"])) == (True, 2)
    assert "inflates scores" in caplog.text


def test_the_only_clip_gives_val_one_stretch_of_frames(made):
    data = made.load(labelled({f"clip_frame{n}": tile(1, 20 * n) for n in range(20)}), split_ratio="3:1")
    frames = sorted(int(sample.name[10:-4]) for sample in data.splits["val"])
    assert frames == list(range(frames[0], frames[0] + 5))
    assert [group.reason for group in data.shared_groups] == ["frames of clip"]
