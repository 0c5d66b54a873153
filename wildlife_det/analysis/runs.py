"""Run folders and W&B projects as a table."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from warnings import warn

import pandas as pd

from wildlife_det.analysis.variants import flatten, name_variants, typed_options
from wildlife_det.core.errors import UserError
from wildlife_det.runs.folder import CONFIG, RECORD, read_run
from wildlife_det.runs.metrics import read_metrics
from wildlife_det.runs.sweep_records import JOB_RECORD, SWEEP_RECORD, read_record, sweep_name
from wildlife_det.runs.wandb_account import has_account, import_wandb

SCORES = ("map", "map_50", "precision", "recall", "f1", "count_mae", "count_bias", "threshold")
COSTS = ("parameters", "gflops", "size_mb", "latency_ms", "fps", "epochs", "best_epoch", "train_seconds")
_WANDB = "wandb://"


def load_runs(*sources: str | Path) -> pd.DataFrame:
    """A row per training run: its status, the options that were typed, its scores and its cost.

    Args:
        sources: Runs, folders that hold runs at any depth, or ``wandb://entity/project``. By default ``outputs``.

    Returns:
        Beside those, ``variant`` is shared by runs that differ only in their seed, ``map/CLASS`` and ``map_50/CLASS``
        score each class, and ``config`` holds every setting by its dotted name.
    """
    rows: dict[object, dict[str, Any]] = {}
    for source in sources or ("outputs",):
        found = dict(_wandb_rows(str(source)) if str(source).startswith(_WANDB) else _folder_rows(Path(source)))
        if not found:
            raise UserError(f"{source} holds no training runs. Give a folder that train wrote, or one above it.")
        rows |= found
    table = pd.DataFrame(rows.values())
    table[[*SCORES, *COSTS]] = table[[*SCORES, *COSTS]].apply(pd.to_numeric)
    began = table["data_fingerprint"].notna()
    table.insert(1, "variant", pd.Series(name_variants(table[began]), index=table.index[began], dtype="str"))
    typed = [typed_options(overrides) for overrides in table["overrides"]]
    keys = [key for key in dict.fromkeys(key for options in typed for key in options) if key not in table]
    for place, key in enumerate(keys, table.columns.get_loc("seed") + 1):
        values = [config.get(key, options.get(key)) for config, options in zip(table["config"], typed, strict=True)]
        table.insert(place, key, [_as_number(value) for value in values])
    return table.astype({"seed": "Int64"})


def _row(
    run: str, sweep: str | None, record: Mapping[str, Any], config: Mapping[str, Any], metrics: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "run": run,
        "sweep": sweep,
        "status": record["status"],
        "seed": config.get("seed"),
        **{name: metrics.get(name) for name in (*SCORES, *COSTS)},
        **{name: value for name, value in metrics.items() if name.startswith(("map/", "map_50/"))},
        "device": metrics.get("device"),
        "data_fingerprint": record.get("data_fingerprint"),
        "error": record.get("error"),
        "overrides": list(record["overrides"]),
        "config": dict(flatten(config)),
    }


def _folder_rows(source: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    root = source.expanduser()
    folders = {path.parent for name in (RECORD, JOB_RECORD) for path in root.rglob(name)}
    for folder in sorted(folders, key=_natural_order):
        if any(part.startswith(".") for part in folder.relative_to(root).parts):
            continue
        try:
            if row := _folder_row(folder):
                yield folder.resolve(), row
        except UserError as error:
            warn(f"Left out: {error}", stacklevel=3)


def _folder_row(folder: Path) -> dict[str, Any] | None:
    job = read_record(folder / JOB_RECORD)
    if (folder / RECORD).is_file() and (folder / CONFIG).is_file():
        config, record = read_run(folder)
        if record["status"] == "running" and job.get("status") == "failed":  # killed, so it could not say so itself
            record |= {"status": "failed", "error": job["error"]}
        metrics = read_metrics(folder) if record["status"] == "finished" else {}
        return _row(str(folder), sweep_name(folder), record, config, metrics)
    if (
        job
        and job["status"] != "finished"
        and read_record(folder.absolute().parent / SWEEP_RECORD).get("command") == "train"
    ):
        return _row(str(folder), sweep_name(folder), job, {}, {})
    return None


def _wandb_rows(source: str) -> Iterator[tuple[str, dict[str, Any]]]:
    wandb = import_wandb()
    if not has_account():
        raise UserError(f"Reading {source} needs a W&B account. Run wandb login, or give the runs' folder.")
    try:
        for run in wandb.Api().runs(source.removeprefix(_WANDB), order="+created_at"):
            config, metrics = dict(run.config), dict(run.summary)
            if "overrides" not in config or "data_fingerprint" not in config:  # logged by another program
                continue
            status = {"crashed": "interrupted", "killed": "interrupted"}.get(run.state, run.state)
            record = {
                "status": status,
                "data_fingerprint": config.pop("data_fingerprint"),
                "overrides": config["overrides"],
            }
            yield run.url, _row(run.url, run.group, record, config, metrics if status == "finished" else {})
    except (wandb.Error, ValueError) as error:
        raise UserError(f"W&B did not give {source}: {error}. Check the name, as in wandb://entity/project.") from error


def _natural_order(folder: Path) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(folder))]


def _as_number(value: Any) -> Any:
    """A job that never began has its options only as text."""
    return (
        json.loads(value)
        if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?", value)
        else value
    )
