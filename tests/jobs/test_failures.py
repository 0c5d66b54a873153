import json
import weakref
from pathlib import Path

import pytest
from PIL import Image

from tests.inference.blobs import BlobBackend, save_photo, scene, use_blobs
from tests.inference.clips import table, write_clip
from wildlife_det.inference.predictor import Predictor
from wildlife_det.jobs import photos

FOX = scene(160, 96, [(20, 20, 60, 60)])
FROG = scene(160, 96, frogs=[(20, 20, 60, 60)])


@pytest.fixture
def predict(cli, monkeypatch, tmp_path):
    def run(*options, backend=None):
        return cli("predict", use_blobs(monkeypatch, tmp_path, backend), "source=in", "output=out", *options)

    return run


def test_a_file_that_the_network_fails_on_is_recorded(predict):
    class Choking(BlobBackend):
        def __call__(self, inputs):
            if (inputs[..., 1] > 200).any():
                raise MemoryError
            return super().__call__(inputs)

    for name, pixels in (("a.png", FOX), ("b.png", FROG), ("d.png", FOX)):
        save_photo(Path("in", name), pixels)
    write_clip("in/c.mp4", [FROG] * 3)
    predict(backend=Choking())
    assert [row["status"] for row in table("out/counts.csv")] == ["ok", *["failed: MemoryError"] * 2, "ok"]


def test_a_broken_device_blames_no_file(cli, predict, monkeypatch, tmp_path):
    class Broken(BlobBackend):
        def __call__(self, inputs):
            raise RuntimeError("the device was lost")

    save_photo(Path("in/a.png"), FOX)
    with pytest.raises(RuntimeError):
        predict(backend=Broken())
    predict("resume=out")
    assert table("out/counts.csv")[0]["fox"] == "1"


def test_a_file_whose_picture_cannot_be_written_is_still_counted(predict):
    save_photo(Path("in", "a" * 251 + ".png"), FOX)
    write_clip(Path("in", "b" * 251 + ".mov"), [FOX] * 5)
    save_photo(Path("in/strip.png"), scene(70_000, 8))
    assert predict().out.count("could not be written") == 3
    assert [row["fox"] for row in table("out/counts.csv")] == ["1", "1", "0"]
    assert Image.open("out/annotated/strip.png.jpg").width == 65_000


def test_an_unreadable_video_keeps_the_fields_that_megadetector_requires(predict):
    save_photo(Path("in/a.png"), FOX)
    Path("in/b.mp4").write_text("damaged")
    predict()
    entry = json.loads(Path("out/megadetector.json").read_text())["images"][1]
    assert (entry["frame_rate"], entry["frames_processed"], entry["detections"]) == (-1, [], None)


@pytest.mark.parametrize(("room", "most"), [(1, 1), (2.5, 6)])
def test_the_photos_in_memory_are_bounded_by_their_pixels(predict, monkeypatch, room, most):
    read, alive, seen = Predictor.read, weakref.WeakSet(), []

    def counting(self, path):
        alive.add(photo := read(self, path))
        seen.append(len(alive))
        return photo

    for index in range(12):
        save_photo(Path(f"in/{index}.png"), FOX)
    monkeypatch.setattr(Predictor, "read", counting)
    monkeypatch.setattr(photos, "_PIXELS_AHEAD", int(room * 160 * 96))
    assert "12 fox" in predict().out
    assert max(seen) <= most
