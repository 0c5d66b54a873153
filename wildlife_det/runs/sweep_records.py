"""The records that a multirun keeps in its folder."""

import json
from pathlib import Path
from typing import Any

from wildlife_det.core.errors import UserError

SWEEP_RECORD = "sweep.json"
JOB_RECORD = ".sweep-job.json"  # hidden, so that the job's folder still counts as empty


def read_record(path: Path) -> dict[str, Any]:
    """A sweep's or a job's record; empty where there is none."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged. Restore it, or use a new folder.") from error


def sweep_name(job_folder: Path) -> str | None:
    """The name of the sweep that a folder is a job of, if any."""
    if not (job_folder / JOB_RECORD).is_file():
        return None
    return read_record(job_folder.absolute().parent / SWEEP_RECORD).get("name")
