"""A sweep's folder: a subfolder per job, and the records that let the same sweep resume in it."""

import hashlib
import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from wildlife_det import __version__
from wildlife_det.config.composition import dotted_items, load_options, resolve_config
from wildlife_det.config.overrides import TEXT_OPTIONS
from wildlife_det.core.errors import UserError
from wildlife_det.io.files import write_json
from wildlife_det.io.outputs import claim_output, locked
from wildlife_det.io.tables import write_table
from wildlife_det.runs.sweep_records import JOB_RECORD, SWEEP_RECORD, read_record
from wildlife_det.sweeps.plan import Plan


@contextmanager
def open_sweep(plan: Plan, jobs: Sequence[Sequence[str]]) -> Iterator[Path]:
    """Check these jobs' options. Then make and lock the sweep's folder, or the one that the same sweep left."""
    configs = [
        resolve_config(plan.command, [*job, *plan.hydra_overrides], plan.config_dir, job_number=number)
        for number, job in enumerate(tqdm(jobs, desc="Checking options", leave=False, disable=None, delay=2))
    ]
    _check_that_one_can_run(plan, jobs)
    record = {"version": __version__, "command": plan.command, "jobs": list(map(_digest, jobs, configs))}

    output = plan.config.output
    place = Path(output or "outputs").expanduser()
    roots = {Path(str(root)).expanduser() for config in configs if (root := config.get("data", {}).get("root"))}
    around = next((root for root in roots if place.resolve().is_relative_to(root.resolve())), None)
    earlier = read_record(place / SWEEP_RECORD) if output else {}
    if earlier and not _is_same_sweep(earlier, record, plan.typed):
        raise UserError(
            f"output={place} holds a sweep with other options, configs or paths, and results are never overwritten."
            f" Name a new folder. That sweep was: {earlier.get('command')} -m {' '.join(earlier.get('overrides', []))}"
        )
    with locked(place) if earlier else claim_output(output, f"{plan.command}-sweep", outside=around) as claimed:
        folder = claimed or place
        name = f"{folder.resolve().name}-{secrets.token_hex(2)}"
        write_json(folder / SWEEP_RECORD, {"name": name, "overrides": plan.typed} | earlier | record)
        try:
            yield folder
        finally:
            _write_job_table(folder)


def read_job(folder: Path) -> dict[str, Any]:
    """A job's ``overrides``, ``status`` and ``error``."""
    return read_record(folder / JOB_RECORD)


def mark_job(folder: Path, status: str, *, error: str | None = None, **facts: Any) -> None:
    """Record that a job is waiting, running, finished, interrupted or failed."""
    write_json(folder / JOB_RECORD, read_job(folder) | {"status": status, "error": error, **facts})


def _check_that_one_can_run(plan: Plan, jobs: Sequence[Sequence[str]]) -> None:
    """A wrong value fails only the jobs that have it. If that is all of them, nothing need start."""
    errors = []
    for number, job in enumerate(jobs):
        try:
            load_options(plan.command, [*job, *plan.hydra_overrides], plan.config_dir, job_number=number)
            return
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _digest(job: Sequence[str], config: dict[str, Any]) -> str:
    """A short hash of all that decides what a job does. The same words may name other files in another folder."""
    values = config | {"output": None, "allow": None, "overrides": sorted(job)}
    places = [value for key, value in dotted_items(values) if key in TEXT_OPTIONS and isinstance(value, str)]
    values["paths"] = [Path(place).expanduser().resolve() for place in places]
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _is_same_sweep(earlier: dict[str, Any], record: dict[str, Any], typed: Sequence[str]) -> bool:
    """Another release has other options, and so other digests. Then only the command lines can be compared."""
    if earlier.get("version") == record["version"]:
        return record.items() <= earlier.items()
    then, now = (
        {line for line in lines if not line.lstrip("+~").startswith(("hydra", "output="))}
        for lines in (earlier.get("overrides", []), typed)
    )
    return (earlier.get("command"), then, len(earlier.get("jobs", []))) == (record["command"], now, len(record["jobs"]))


def _write_job_table(folder: Path) -> None:
    numbers = sorted(int(path.parent.name) for path in folder.glob(f"*/{JOB_RECORD}") if path.parent.name.isdecimal())
    rows = []
    for number in numbers:
        job = read_job(folder / str(number))
        status = "interrupted" if job["status"] == "running" else job["status"]  # cancelled a moment ago
        rows.append([number, status, " ".join(job["overrides"]), job["error"] or ""])
    write_table(folder / "jobs.csv", ["job", "status", "overrides", "error"], rows)
