"""Giving each job its folder, and running those that have not finished."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.outputs import check_output_is_free, locked
from wildlife_det.sweeps.folder import mark_job, read_job
from wildlife_det.sweeps.job import Job
from wildlife_det.sweeps.plan import Plan

logger = logging.getLogger(__name__)


def run_jobs(plan: Plan, folder: Path, jobs: Mapping[int, Sequence[str]]) -> None:
    """Run jobs, given as their overrides by number, to their end. Each job's record then says how it ended."""
    waiting = [
        Job(plan.command, folder / str(number), plan.hydra_overrides, plan.config_dir)
        for number, overrides in jobs.items()
        if _enlist(folder / str(number), overrides)
    ]
    if plan.cluster is None:
        for job in waiting:
            job.run()
    elif waiting:
        from wildlife_det.sweeps.submitting import submit_jobs  # submitit is optional

        submit_jobs(plan, folder, waiting)


def _enlist(folder: Path, overrides: Sequence[str]) -> bool:
    """Make a job's folder, and say whether the job has still to run."""
    job = read_job(folder)
    if not job:
        check_output_is_free(folder)
        folder.mkdir(exist_ok=True)
    elif sorted(job["overrides"]) != sorted(overrides):
        raise UserError(f"{folder} holds another job: {' '.join(job['overrides'])}. Move it out of the sweep.")
    elif job["status"] == "finished":
        logger.info(f"Job {folder.name} has already finished.")
        return False
    with locked(folder):  # a submitted job outlives a sweep that was killed
        mark_job(folder, "waiting", overrides=list(overrides))
    return True
