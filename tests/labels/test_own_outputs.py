"""What predict and convert leave behind is never taken for more than it is."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "released" / "format_1"
ROW = "0 0.3 0.5 0.4 0.5\n"


@pytest.fixture
def predicted(cli):
    shutil.copytree(RELEASED / "scenes/val/images", "photos")
    cli(
        "predict", f"weights={RELEASED / 'export'}", "source=photos", "threshold=0.1", "annotate=true", "output=all/out"
    )
    return Path("all/out")


@pytest.mark.parametrize("file", ["", "detections.csv", "megadetector.json"])
def test_predictions_are_converted_with_the_original_photos(cli, predicted, file):
    said = cli("convert", f"data.root={predicted / file}", "format=yolo", "output=set")
    copies = list(Path("set/images").iterdir())
    assert copies
    assert all(copy.read_bytes() == Path("photos", copy.name).read_bytes() for copy in copies)
    assert "a model's predictions" in said.out + said.err


def test_audit_advises_no_training_on_predictions(cli, predicted):
    out = cli("audit", f"data.root={predicted}/detections.csv", "output=audit").out
    assert "a model's predictions" in out
    assert "wildlife-det train" not in out
    assert json.loads(Path("audit/audit.json").read_text())["problem_counts"]["model_labels"] == 1


def test_annotated_pictures_are_refused_by_every_route(cli, predicted):
    def refusal(root):
        return cli("convert", f"data.root={root}", "format=coco", status=1).err

    pictures = sorted((predicted / "annotated").iterdir())
    Path("linked").mkdir()
    for picture in pictures:
        picture.with_suffix(".txt").write_text(ROW)
        Path("linked", picture.name).symlink_to(picture.resolve())
        Path("linked", picture.name).with_suffix(".txt").write_text(ROW)
    Path("yaml").mkdir()
    Path("yaml/data.yaml").write_text(f"path: {(predicted / 'annotated').resolve()}\nnames: [zebra]")
    (predicted / ".wildlife-det-output").unlink()  # as copying the visible files does
    (predicted / "detections.csv").rename("detections.csv")
    for root in (predicted / "annotated", "linked", "yaml/data.yaml", "all"):
        assert "boxes drawn on them" in refusal(root)
    Path("photos").rename("moved")
    assert "original photos" in refusal(predicted)


KILLED = """
import os, shutil, sys
from wildlife_det.cli.main import main
copy, copied = shutil.copyfile, []
shutil.copyfile = lambda *files: os._exit(9) if len(copied) == 3 else copied.append(copy(*files))
main(sys.argv[1:])
"""


def test_a_killed_convert_is_no_data_set_and_can_be_run_again(cli, made):
    root = made.write({f"a{n}.jpg": None for n in range(6)} | {f"a{n}.txt": ROW for n in range(6)})
    command = ["convert", f"data.root={root}", "format=yolo", "output=above/set"]
    assert subprocess.run([sys.executable, "-c", KILLED, *command], capture_output=True, check=False).returncode == 9
    for folder in ("above/set", "above/set/.converting"):
        assert "did not finish" in cli("audit", f"data.root={folder}", status=1).err
    cli("audit", "data.root=above", status=1)
    cli(*command)
    assert len(made.read(root="above")) == 6


def test_a_convert_that_the_first_release_did_not_finish_is_refused(cli, made):
    root = made.write({"images/a.jpg": None, "labels/a.txt": ROW, ".wildlife-det-output": ""})
    assert "did not finish" in cli("audit", f"data.root={root}", status=1).err
