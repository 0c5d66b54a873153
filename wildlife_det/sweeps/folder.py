"""A sweep's folder: a subfolder per job, and the records that let the same sweep go on in it."""

import csv
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wildlife_det.core.errors import UserError
from wildlife_det.io.files import claim_output, replacing, write_json
from wildlife_det.io.spreadsheet import to_cell
from wildlife_det.runs.sweep_records import JOB_RECORD, SWEEP_RECORD, read_record
from wildlife_det.sweeps.plan import Plan


@contextmanager
def open_sweep(plan: Plan, identity: dict[str, Any]) -> Iterator[Path]:
    """Make the sweep's folder, or take up the one that the same sweep left."""
    folder = Path(plan.output or "").expanduser()
    if plan.output is None or not (folder / SWEEP_RECORD).is_file():
        place = Path(plan.output or "outputs").expanduser().resolve()
        around = next((root for root in plan.data_folders if place.is_relative_to(root.resolve())), None)
        folder = claim_output(plan.output, f"{plan.command}-sweep", outside=around)
    with locked(folder):
        earlier = read_record(folder / SWEEP_RECORD)
        if not earlier:
            name = f"{folder.resolve().name}-{secrets.token_hex(2)}"
            write_json(folder / SWEEP_RECORD, {"name": name, "overrides": plan.typed, **identity})
        elif any(earlier.get(key) != value for key, value in identity.items()):
            raise UserError(
                f"output={folder} holds a sweep with other options, configs or paths, and results are never"
                f" overwritten. Name a new folder. That sweep was: {earlier.get('command')} -m"
                f" {' '.join(earlier.get('overrides', []))}"
            )
        yield folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep a second process out of a folder. The system frees the lock of a process that dies."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise UserError(f"{folder} is in use by a sweep that is still running. Wait, or stop it.") from error
    try:
        yield
    finally:
        lock.release()


def read_job(folder: Path) -> dict[str, Any]:
    """A job's ``overrides``, ``status`` and ``error``."""
    return read_record(folder / JOB_RECORD)


def mark_job(folder: Path, status: str, *, error: str | None = None, **facts: Any) -> None:
    """Record that a job is waiting, running, finished, interrupted or failed."""
    write_json(folder / JOB_RECORD, read_job(folder) | {"status": status, "error": error, **facts})


def write_job_table(folder: Path) -> None:
    """Write ``jobs.csv``, a row per job."""
    numbers = sorted(int(path.parent.name) for path in folder.glob(f"*/{JOB_RECORD}") if path.parent.name.isdecimal())
    with replacing(folder / "jobs.csv") as partial, partial.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["job", "status", "overrides", "error"])
        for number in numbers:
            job = read_job(folder / str(number))
            status = "interrupted" if job["status"] == "running" else job["status"]  # cancelled a moment ago
            table.writerow([number, status, to_cell(" ".join(job["overrides"])), to_cell(job["error"] or "")])
