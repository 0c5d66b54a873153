"""The command that audit ends with runs, or else audit says what is missing."""

import json
import shlex
from pathlib import Path

import pytest

BRIEFLY = ["model/backbone=csp_darknet", "model.width=0.06", "trainer.max_epochs=1", "min_epoch_size=0", "plots=false"]
BRIEFLY += ["model.neck.channels=16", "model.head.channels=16", "batch_size=2"]
ROW = "0 0.5 0.5 0.3 0.3\n"


@pytest.fixture
def audit(cli, made, monkeypatch):
    monkeypatch.setattr("wildlife_det.labels.audit.report.plot_audit", lambda *_: None)

    def run(rows, *options):
        files = {f"{stem}.jpg": None for stem in rows} | {f"{stem}.txt": row for stem, row in rows.items()}
        out = cli("audit", f"data.root='{made.write(files)}'", "output=audit", *options).out
        return out.splitlines()[-1], json.loads(Path("audit/audit.json").read_text())

    return run


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ({"a": ROW, "b": ROW}, ["image_size=50"]),
        ({"train/a": ROW, "train/b": ROW, "train/c": ROW, "val/d": ""}, ["image_size=64"]),
        (dict.fromkeys("ab", "0 0.5 0.5 1 1"), ["image_size=460", "tile_size=null"]),
    ],
)
def test_the_advised_command_runs(cli, audit, rows, options):
    last_line, report = audit(rows, *options)
    assert last_line.strip() == report["train_command"]
    cli(*shlex.split(last_line)[1:], *BRIEFLY, "output=run")
    assert Path("run/best.safetensors").is_file()


@pytest.mark.parametrize(
    ("rows", "options", "missing"),
    [
        ({"a": ROW}, [], "no val images"),
        ({"a": ROW, "b": "", "c": ""}, [], "no boxes"),
        ({"train/a": ROW, "train/b": ROW, "val/c": ""}, ["data.keep_splits=true"], "no boxes"),
    ],
)
def test_data_that_cannot_be_trained_on_gets_no_command(audit, rows, options, missing):
    last_line, report = audit(rows, *options)
    assert missing in last_line
    assert report["train_command"] is None


def test_a_small_val_split_is_named_and_a_larger_one_advised(audit):
    four = "".join(f"0 {x} 0.5 0.1 0.1\n" for x in (0.2, 0.4, 0.6, 0.8))
    last_line, report = audit({f"train/a{n}": four for n in range(24)} | {"val/b": four})
    assert "only 4 boxes" in report["warnings"][0]
    assert last_line.endswith("data.split_ratio=8:2")
