"""A sweep that 0.1.0 began resumes with the same command."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from wildlife_det import load_runs

SAVED = Path(__file__).with_name("format_1")


def stopped_in_its_second_job(name, folder):
    """Copy a saved sweep, put its job 1 back to before its first checkpoint, and return the sweep's command."""
    shutil.copytree(SAVED / "scenes", "scenes")
    shutil.copytree(SAVED / name, folder)
    for result in ("best.safetensors", "errors.csv", "history.csv", "metrics.json"):
        Path(folder, "1", result).unlink()
    for record in (Path(folder, "1", "run.json"), Path(folder, "1", ".sweep-job.json")):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"status": "running"}))
    config = Path(folder, "1", "config.yaml")
    saved = yaml.safe_load(config.read_text())
    saved["data"]["root"] = str(Path("scenes").resolve())
    config.write_text(yaml.safe_dump(saved))
    typed = json.loads(Path(folder, "sweep.json").read_text())["overrides"]
    return ["train", "-m", *typed[:-1], f"output={folder}"]


def test_a_stopped_grid_resumes_and_takes_no_other_command(cli):
    command = stopped_in_its_second_job("sweep", "sweep")
    assert "holds a sweep with other options" in cli(*command, "optimizer.lr=0.02", status=1).err
    assert "Job 0 has already finished" in cli(*command).out
    assert load_runs("sweep")[["sweep", "status"]].to_numpy().tolist() == [["sweep-a319", "finished"]] * 2
    assert Path("sweep/0/run.json").read_bytes() == (SAVED / "sweep/0/run.json").read_bytes()


def test_a_stopped_search_finishes_its_trial_and_its_round(cli):
    optuna = pytest.importorskip("optuna")
    command = stopped_in_its_second_job("search", "100% a search?")
    with closing(sqlite3.connect("100% a search?/optuna.db")) as database:
        database.executescript(
            "UPDATE trials SET state = 'RUNNING', datetime_complete = NULL WHERE number = 1;"
            "DELETE FROM trial_values WHERE trial_id = 2; DELETE FROM study_user_attributes;"
        )
    assert "Best: " in cli(*command, "hydra.sweeper.n_trials=3").out

    shutil.copy("100% a search?/optuna.db", ".")
    trials = optuna.load_study(study_name="search-d011", storage="sqlite:///optuna.db").trials
    runs = load_runs("100% a search?")
    assert [trial.params["optimizer.weight_decay"] for trial in trials] == runs["optimizer.weight_decay"].tolist()
    assert [trial.value for trial in trials] == runs["map"].tolist()
    assert runs["optimizer.weight_decay"].nunique() == 3
