"""Runs of 0.1.0 keep their split, though today's would differ.

``data_records.json`` holds what 0.1.0 writes as ``data.json`` for each layout below. Running this file with that
release on the path writes it again.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LAYOUTS = ("flat", "names", "fine_tuned", "misread")


def lay_out(layout, root):
    """The released scenes with other names, no splits, or faults in their labels."""
    root.mkdir()
    shutil.copy(HERE / "format_1/scenes/classes.txt", root)
    for number, image in enumerate(sorted(HERE.glob("format_1/scenes/*/images/*.jpg"))):
        rows = (image.parents[1] / "labels" / f"{image.stem}.txt").read_text().splitlines()
        stem = f"scene{number}"
        if layout == "names":
            stem = f"{image.parts[-3]}/{f'survey_aug{number}' if number in (0, 12) else f'scene{number % 12}'}"
        if number == 2:
            rows += ["0 0.5 0.5 0.2 0.2 0.9"] if layout == "misread" else ["0 0.5 oops 0.2 0.2"]
        if number == 3:
            rows += ["0 0.5 0.5 0.2 0.2", "0 0.501 0.5 0.2 0.2"]
        (root / stem).parent.mkdir(exist_ok=True)
        shutil.copyfile(image, root / f"{stem}.jpg")
        (root / f"{stem}.txt").write_text("\n".join(rows))
    return {"root": str(root), "split_ratio": None if layout == "names" else "6:2:2"}


def saved_run(layout):
    """The released run that was killed, as if it had been started on this layout."""
    options, record = lay_out(layout, Path("data")), json.loads((HERE / "data_records.json").read_text())[layout]
    run = shutil.copytree(HERE / "format_1/killed_run", Path("run"))
    (run / "data.json").write_text(json.dumps(record))
    os.utime(run / "data.json", (1e9, 1e9))  # the data is newer, as after copying it to another computer
    facts = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(facts | {"data_fingerprint": record["fingerprint"]}))
    config = (run / "config.yaml").read_text()
    (run / "config.yaml").write_text(
        config.replace("split_ratio: null", f"split_ratio: {json.dumps(options['split_ratio'])}")
    )
    return run, options, record


def names(data):
    return {split: [sample.name for sample in samples] for split, samples in data.splits.items()}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_run_gets_its_own_split(cli, caplog, layout):
    from wildlife_det.labels.loading import load_data
    from wildlife_det.labels.run_data import load_run_data

    run, options, record = saved_run(layout)
    assert names(load_data(options, for_training=True)) != record["splits"]
    assert names(load_run_data(run, options)) == record["splits"]
    assert ("misread" in caplog.text) == (layout == "misread")


@pytest.mark.parametrize(
    "change",
    [
        lambda: Path("data/scene5.txt").write_text("0 0.5 0.5 0.1 0.1"),
        lambda: Path("data/scene5.jpg").unlink(),
        lambda: shutil.copyfile("data/scene6.jpg", "data/scene5.jpg"),
        lambda: Path("data/classes.txt").write_text("a\nb\nc"),
    ],
)
def test_changed_data_is_still_refused(cli, change):
    saved_run("flat")
    change()
    assert "have changed" in cli("train", "resume=run", "data.root=data", status=1).err


def test_such_a_run_repeats_and_so_does_its_repeat(cli):
    run, _, record = saved_run("names")
    config = (run / "config.yaml").read_text().replace("max_epochs: 12", "max_epochs: 1")
    (run / "config.yaml").write_text(config.replace("min_epoch_size: 256", "min_epoch_size: 0"))
    for earlier, output in (("run", "second"), ("second", "third")):
        cli("train", f"repeat={earlier}", "data.root=data", f"output={output}")
        repeated = json.loads(Path(output, "data.json").read_text())
        assert (repeated["splits"], repeated["fingerprint"]) == (record["splits"], record["fingerprint"])


def test_such_a_run_resumes_and_is_scored_on_its_own_images(cli):
    run, _, record = saved_run("flat")
    cli("train", "resume=run", "data.root=data", "trainer.max_epochs=11")
    assert json.loads((run / "data.json").read_text()) == record
    shutil.copyfile(HERE / "format_1/scenes/val/images/val-scene0000.jpg", "data/added.jpg")
    cli("evaluate", "weights=run", "data.root=data", "plots=false", "output=scores")
    scored, trained = (json.loads((folder / "metrics.json").read_text()) for folder in (Path("scores"), run))
    assert scored["images"] == len(record["splits"]["val"])
    assert scored["map"] == pytest.approx(trained["map"], abs=1e-3)


if __name__ == "__main__":
    from wildlife_det.data.lineage import hold_out_unseen, lineage_record
    from wildlife_det.data.loading import data_record, load_data, names_by_split

    records = {}
    for layout in LAYOUTS:
        with tempfile.TemporaryDirectory() as folder:
            data = load_data(lay_out(layout, Path(folder, "data")), for_training=True)
        facts = data_record(data) | {"root": "/survey/data"}
        seen = [data.splits[split][0] for split in data.splits] if layout == "fine_tuned" else []
        data = hold_out_unseen(data, inherited := {sample.digest.hex() for sample in seen})
        records[layout] = facts | {"splits": names_by_split(data), **lineage_record(data, inherited)}
    (HERE / "data_records.json").write_text(json.dumps(records) + "\n")
