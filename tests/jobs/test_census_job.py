import errno
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from tests.inference.blobs import BlobBackend, save_photo, scene, use_blobs
from tests.inference.clips import table
from wildlife_det.io.sources import find_files
from wildlife_det.jobs import writers
from wildlife_det.jobs.census_inputs import open_census
from wildlife_det.options import CensusOptions

PHOTOS = 20


@pytest.fixture
def census(cli, monkeypatch, tmp_path):
    """Counts photos that have a fox each. What it returns tells how many of them the network ``saw``."""
    monkeypatch.setenv("WILDLIFE_DET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(writers, "_CHECKPOINT_EVERY_S", 0)
    for index in range(PHOTOS):
        pixels = scene(160, 96, [(index, 20, index + 30, 50)])
        pixels[60:80, 100:120] = (90, 0, 0)  # scores 0.32
        save_photo(Path(f"flight/{index:02}.bmp"), pixels)
    weights = use_blobs(monkeypatch, tmp_path)

    def run(*options, backend=None, status=0):
        backend = backend or BlobBackend()
        monkeypatch.setattr("wildlife_det.inference.predictor.open_backend", lambda *_, **__: backend)
        outcome = cli("census", "source=flight", weights, *options, status=status)
        outcome.saw = sum(backend.batch_sizes)
        return outcome

    return run


def filled_review(folder):
    review = pd.read_csv(f"{folder}/review.csv").assign(fox=2, frog=0)
    Path("downloads").mkdir()
    review.to_csv("downloads/review.csv", index=False)
    return "review=downloads/review.csv"


class Interrupted(BlobBackend):
    def __call__(self, inputs):
        if len(self.batch_sizes) == 2:
            raise KeyboardInterrupt
        return super().__call__(inputs)


def test_a_stopped_census_resumes_with_the_same_command(census):
    census("output=unbroken")
    assert "the same command with output=out" in census("output=out", backend=Interrupted(), status=130).out
    assert "unfinished census of other" in census("output=out", "threshold=0.3", status=1).err
    Path("flight").rename("remounted")
    assert census("output=out", "source=remounted").saw == PHOTOS - 8
    for name in ("totals.csv", "files.csv", "review.csv"):
        assert table(f"out/{name}") == table(f"unbroken/{name}")
    assert "never overwritten" in census("output=out", "source=remounted", status=1).err


@pytest.mark.parametrize("writes_left", [1, 4, 8, 13])
def test_a_full_disk_at_any_point_loses_nothing(census, monkeypatch, writes_left):
    replace, left = os.replace, iter(range(writes_left))

    def filling(source, target):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", filling)
        assert "No space left" in census("output=out", status=1).err
    census("output=out")
    assert table("out/totals.csv")[0]["count"] == str(PHOTOS)


def test_a_census_of_predictions_can_be_run_again_after_a_full_disk(cli, census, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    census("output=first")
    command = "census", "source=flight", "predictions=first", "output=out"
    with monkeypatch.context() as patch:
        patch.setattr("wildlife_det.jobs.census.write_report", full)
        assert "No space left" in cli(*command, status=1).err
    cli(*command)
    assert table("out/totals.csv") == table("first/totals.csv")


@pytest.mark.parametrize("found_by", ["its place", "the cache"])
def test_the_review_reuses_the_detections(cli, census, found_by):
    census("output=first")
    review = filled_review("first")
    final = "final" if found_by == "its place" else "far/final"
    if found_by == "its place":
        shutil.rmtree(os.environ["WILDLIFE_DET_CACHE"])
    assert census(review, f"output={final}").saw == 0
    cli("census", "source=flight", "predictions=first", review, "output=read")
    assert table(f"{final}/totals.csv") == table("read/totals.csv")
    assert table("read/totals.csv")[0]["count"] == str(2 * PHOTOS)


@pytest.mark.parametrize("changed", ["../blobs.onnx", "flight/07.bmp", "first/predictions/detections.csv", "setting"])
def test_detections_are_not_reused_after_any_change(census, changed):
    census("output=first")
    if changed != "setting":
        before, content = Path(changed).stat(), bytearray(Path(changed).read_bytes())
        content[len(content) // 2] ^= 1
        Path(changed).write_bytes(content)
        os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("review.csv").write_text("file,fox,frog\n" + "".join(f"{n:02}.bmp,1,0\n" for n in range(PHOTOS)))
    assert census("review=review.csv", *["threshold=0.6"] * (changed == "setting")).saw == PHOTOS


def test_weak_detections_are_kept_apart_and_a_second_census_is_kept_out(cli, census):
    census("output=first")
    assert len(table("first/predictions/detections.csv")) == PHOTOS
    for source in ({"weights": "../blobs.onnx"}, {"predictions": "first"}):
        options = CensusOptions(source="flight", output=next(iter(source)), **source)
        with open_census(options, find_files("flight")) as inputs, ThreadPoolExecutor(1) as other:
            assert "still running" in other.submit(census, f"output={inputs.folder}", status=1).result().err
        photo = inputs.examined[0]
        assert [*photo.found.scores, None, *photo.weak.scores] == pytest.approx([0.9, None, 0.318], abs=1e-3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_file_names_are_matched_back(cli, census):
    names = [
        b"caf\xe9.bmp",
        b"caf\xe8.bmp",
        b"d\xe9/00.bmp",
        b"a b.bmp",
        b"a%20b.bmp",
        b"A B.bmp",
        b"=1.bmp",
        b'q",.bmp',
    ]
    for index, name in enumerate(map(os.fsdecode, names)):
        save_photo(Path("flight", name), scene(160, 96, [(index, 5, 40, 25), (90, 5, 120, 25)]))
    census("output=first")
    cli("census", "source=flight", "predictions=first/predictions/megadetector.json", "output=json")
    census(filled_review("first"), "output=final")
    assert [table(f"{name}/totals.csv")[0]["count"] for name in ("first", "json", "final")] == ["36", "36", "56"]
