import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.inference.blobs import BlobBackend, ground, save_photo, scene, use_blobs
from tests.inference.clips import contents, table, write_clip
from wildlife_det import UserError
from wildlife_det.io.outputs import locked
from wildlife_det.results.predictions import read_predictions

# Runs the command line, and dies without warning in the network's n-th batch.
DOOMED = """
import os, signal, sys
from tests.inference.blobs import BlobBackend
from wildlife_det.cli.main import main
from wildlife_det.inference import predictor
from wildlife_det.jobs import writers

class Doomed(BlobBackend):
    def __call__(self, squares):
        if len(self.batch_sizes) + 1 == int(sys.argv[1]):
            print(sorted({"av", "matplotlib", "pandas", "scipy", "torch"} & set(sys.modules)), flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(squares)

writers._CHECKPOINT_EVERY_S = 0
predictor.open_backend = lambda *_, **__: Doomed()
main(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Seven photos, a damaged one, a video of 20 frames and two more photos."""
    folder = tmp_path_factory.mktemp("source")
    for index in (*range(7), 8, 9):
        save_photo(folder / f"{index}.jpg", scene(160, 96, [(10 * index, 20, 10 * index + 30, 50)]))
    (folder / "3b.jpg").write_text("damaged")
    world = scene(400, 96, [(100, 30, 120, 50)], [(200, 50, 220, 70)], on=ground(400, 96))
    write_clip(folder / "7.mp4", [world[:, 8 * index : 8 * index + 160].copy() for index in range(20)])
    return folder


@pytest.fixture
def options(monkeypatch, tmp_path, source):
    return ["predict", use_blobs(monkeypatch, tmp_path), f"source={source}", "batch_size=3"]


def test_a_job_killed_among_photos_and_again_in_a_video_ends_with_the_same_files(cli, options, monkeypatch, tmp_path):
    def kill_at(batch, *arguments):
        command = [sys.executable, "-c", DOOMED, str(batch), *arguments]
        ended = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
        assert ended.returncode == -9, ended.stderr
        return ended.stdout.splitlines()[-1]

    cli(*options, "output=unbroken")
    broken = Path("broken").absolute()
    assert kill_at(3, *options, f"output={broken}") == "[]"  # photos load none of the heavy libraries
    assert len(table(broken / "counts.csv")) == 3
    with pytest.raises(UserError, match="has not ended"):
        read_predictions(broken, sizes={})
    kill_at(6, "predict", f"resume={broken}")
    assert table(broken / "detections.csv")[-1]["file"] == "7.mp4"
    for path in (broken / "detections.csv", *broken.glob("unfinished/video-*")):
        path.write_bytes(path.read_bytes() + b"half a li")

    use_blobs(monkeypatch, tmp_path, backend := BlobBackend())
    cli("predict", "resume=broken")
    assert contents(broken) == contents(Path("unbroken"))
    assert sum(backend.batch_sizes) == 11 + 2  # only the frames and photos that were left
    assert "already ended" in cli("predict", "resume=broken").out


def test_ctrl_c_leaves_valid_files_and_a_job_that_resumes_only_as_it_began(cli, options, monkeypatch, tmp_path):
    class Interrupted(BlobBackend):
        def __call__(self, squares):
            if len(self.batch_sizes) == 4:
                raise KeyboardInterrupt
            return super().__call__(squares)

    use_blobs(monkeypatch, tmp_path, Interrupted())
    assert "resume=out" in cli(*options, "output=out", status=130).out
    assert len(json.loads(Path("out/megadetector.json").read_text())["images"]) == len(table("out/counts.csv")) == 8
    use_blobs(monkeypatch, tmp_path)
    Path("other.onnx").write_text("other")
    assert "threshold= has no effect" in cli("predict", "resume=out", "threshold=0.1", status=1).err
    assert "not the model" in cli("predict", "resume=out", "weights=other.onnx", status=1).err
    with locked(Path("out")), ThreadPoolExecutor(1) as other:
        assert "still running" in other.submit(cli, "predict", "resume=out", status=1).result().err
    cli(*options, "output=out", "resume=out")
    assert len(table("out/counts.csv")) == 11


@pytest.mark.parametrize(("batch", "leaves_mount_point"), [(1, False), (1, True), (3, False)])
def test_a_drive_that_drops_stops_the_job_until_it_is_back(
    cli, options, source, monkeypatch, tmp_path, batch, leaves_mount_point
):
    class Unplugged(BlobBackend):
        def __call__(self, squares):
            if len(self.batch_sizes) + 1 == batch:  # the third is the last before the video
                Path("drive").rename("away")
                if leaves_mount_point:
                    Path("drive").mkdir()
            return super().__call__(squares)

    shutil.copytree(source, "drive")
    options[2] = "source=drive"
    cli(*options, "output=unbroken")
    use_blobs(monkeypatch, tmp_path, Unplugged())
    error = cli(*options, "output=out", status=1).err
    assert "no longer there" in error
    assert "resume=out" in error
    shutil.rmtree("drive", ignore_errors=True)
    Path("away").rename("drive")
    use_blobs(monkeypatch, tmp_path)
    cli("predict", "resume=out")
    assert contents(Path("out")) == contents(Path("unbroken"))


def test_merged_shards_equal_one_job(cli, options):
    cli(*options, "output=whole")
    cli(*options, "-m", "shards=3", "shard=range(3)", "output=parts")
    cli("predict", "merge=parts", "output=merged")
    assert contents(Path("merged")) == contents(Path("whole"))

    Path("parts/1").rename("aside")
    assert "lacks shard=1" in cli("predict", "merge=parts", status=1).err
    cli(*options, "shards=3", "shard=1", "threshold=0.2", "output=parts/1")
    assert "differ in threshold" in cli("predict", "merge=parts", status=1).err


def test_shards_may_be_empty_or_hold_only_a_failure(cli, options, source):
    options[2] = f"source={source}/3*"
    for shard in range(3):
        cli(*options, "shards=3", f"shard={shard}", f"output=parts/{shard}")
    cli("predict", "merge=parts", "output=merged")
    images = json.loads(Path("merged/megadetector.json").read_text())["images"]
    assert [image["file"] for image in images] == ["3.jpg", "3b.jpg"]
