"""The scores and costs that a finished run's folder holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wildlife_det.runs.folder import METRICS, RECORD
from wildlife_det.runs.sweep_records import read_record

BOX_SCORES = ("map", "map_50")  # data that has dots has neither
HIGHER_IS_BETTER = ("map", "map_50", "precision", "recall", "f1", "fps")
LOWER_IS_BETTER = ("count_mae", "latency_ms", "parameters", "gflops", "size_mb", "train_seconds")


def for_dots(score: str) -> str:
    """The score that stands for this one where the data has dots."""
    return "f1" if score in BOX_SCORES else score


def read_metrics(folder: Path, record: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """All of them by name. A class's scores are named ``map/CLASS`` and ``map_50/CLASS``.

    The costs come from a run's ``record``, by default the one in the folder.
    """
    metrics, record = read_record(folder / METRICS), record or read_record(folder / RECORD)
    by_class = metrics.pop("per_class", {})
    metrics |= {f"{score}/{name}": by_class[name].get(score) for score in ("map", "map_50") for name in by_class}
    return metrics | record.get("cost", {}) | {"best_epoch": record.get("best_epoch")}
