"""What 0.1.0 saved still opens. ``make_fixtures.py`` wrote ``format_1`` with that release."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from wildlife_det import compare_runs, evaluate, load_runs, train

PHOTOS = ("source=scenes/val/images", "annotate=false", "threshold=0.1")


@pytest.fixture(autouse=True)
def saved(cli):
    shutil.copytree(Path(__file__).with_name("format_1"), ".", dirs_exist_ok=True)


def assert_same_results(folder):
    found, expected = (pd.read_csv(Path(each, "detections.csv")) for each in (folder, "job"))
    assert len(expected) == 10
    pd.testing.assert_frame_equal(found[["file", "label", "score"]], expected[["file", "label", "score"]], atol=1e-3)
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=0.1)
    counts, expected = (pd.read_csv(Path(each, "counts.csv")) for each in (folder, "job"))
    pd.testing.assert_frame_equal(counts[expected.columns], expected)


@pytest.mark.parametrize("weights", ["run", "export"])
def test_weights_predict_the_same(cli, weights):
    cli("predict", f"weights={weights}", *PHOTOS, "output=again")
    assert_same_results("again")


def test_a_run_scores_the_same():
    metrics, recorded = evaluate("weights=run", "data.root=scenes"), json.loads(Path("run/metrics.json").read_text())
    for name in ("map", "map_50", "f1", "threshold", "found_count"):
        assert metrics[name] == pytest.approx(recorded[name], abs=1e-3)


def test_a_killed_job_resumes(cli):
    settings = Path("killed_job/job.json")
    settings.write_text(
        json.dumps(json.loads(settings.read_text()) | {"root": str(Path("scenes/val/images").resolve())})
    )
    cli("predict", "resume=killed_job", "weights=export")
    assert_same_results("killed_job")
    assert len(json.loads(Path("killed_job/megadetector.json").read_text())["images"]) == 6


def test_a_killed_run_resumes_with_its_history_optimiser_schedule_and_average():
    before, unbroken = (pd.read_csv(Path(each, "history.csv")) for each in ("killed_run", "run"))
    run = train("resume=killed_run", "data.root=scenes")
    assert (len(before), len(run.history)) == (10, 12)
    pd.testing.assert_frame_equal(run.history.loc[:9, before.columns], before)
    assert run.history["lr"].tolist() == pytest.approx(unbroken["lr"].tolist())
    # Processors round differently, so the last two epochs are close to those of the unbroken run, and not equal.
    assert run.history["loss_box"].tolist() == pytest.approx(unbroken["loss_box"].tolist(), rel=0.05)
    torch.testing.assert_close(load_file(run.weights), load_file("run/best.safetensors"), atol=0.05, rtol=0.05)


def test_a_finished_run_can_be_extended_repeated_and_started_from():
    assert len(train("resume=run", "data.root=scenes", "trainer.max_epochs=13").history) == 13
    assert len(train("repeat=sweep/0", "data.root=scenes").history) == 1
    started = train("weights=run", "data.root=scenes", "trainer.max_epochs=1", "min_epoch_size=0", "plots=false")
    assert started.metrics["map_50"] > 0.2


def test_runs_and_sweeps_load():
    runs = load_runs("run", "killed_run", "sweep", "search")
    assert runs["status"].tolist() == ["finished", "running", *["finished"] * 4]
    assert runs.loc[0, "map"] == pytest.approx(0.24, abs=0.005)
    assert compare_runs("sweep")["seeds"].tolist() == [2]


def test_a_review_still_corrects_its_census(cli):
    review = pd.read_csv("census/review.csv")
    review[["grazer", "wader", "tortoise"]] = [1, 2, 0]
    review.to_csv("filled.csv", index=False)
    cli("census", "source=scenes/val/images", "predictions=job", "review=filled.csv", "output=final")
    assert pd.read_csv("final/totals.csv").set_index("label").loc["wader", "low"] >= 10
