"""Handing jobs to SLURM or to processes of their own through submitit, and waiting for them."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import submitit
from omegaconf import OmegaConf
from submitit.core.utils import FailedJobError

from wildlife_det.commands import run_command
from wildlife_det.config.composition import explained_errors
from wildlife_det.config.overrides import uninterpolated
from wildlife_det.core.errors import UserError
from wildlife_det.core.messages import show_messages
from wildlife_det.sweeps.folder import mark_job, read_job
from wildlife_det.sweeps.job import Job
from wildlife_det.sweeps.plan import Plan

_POLL_SECONDS = {"local": 0.5, "slurm": 10}
# submitit takes these for any cluster, and the others with the cluster's name before them.
_SHARED = {"nodes", "mem_gb", "cpus_per_task", "gpus_per_node", "tasks_per_node"}
_SHARED |= {"name", "timeout_min", "stderr_to_stdout"}
_OUT_OF_TIME = "It ran out of time. Raise hydra.launcher.timeout_min, or on SLURM hydra.launcher.max_num_timeout."

logger = logging.getLogger(__name__)


class _Task(submitit.helpers.Checkpointable):
    """What each submitted process runs. Near its time limit, submitit calls ``checkpoint`` and may queue it again."""

    def __call__(self, job: Job, environment: dict[str, str | None]) -> None:
        self.signalled = False
        for name, value in environment.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        show_messages()
        if submitit.JobEnvironment().global_rank:  # of a job's several processes, only the first keeps its record
            run_command(job.options())
            return
        try:
            job.run()
        except KeyboardInterrupt:  # cancelled or queued again, which needs no traceback
            sys.exit(130)
        if self.signalled and read_job(job.folder)["status"] == "failed":
            mark_job(job.folder, "failed", error=_OUT_OF_TIME)

    def checkpoint(self, *arguments: Any) -> submitit.helpers.DelayedSubmission:
        self.signalled = True
        return super().checkpoint(*arguments)


def submit_jobs(plan: Plan, folder: Path, jobs: Sequence[Job]) -> None:
    """Run jobs side by side, and report each as it ends. Ctrl-C cancels them."""
    executor, hydra = _executor(plan, folder), plan.config.hydra
    size, environment = hydra.sweeper.get("max_batch_size") or hydra.sweeper.get("n_jobs"), {}
    if plan.cluster == "local":  # by itself, submitit would start all jobs at once and hide the GPUs from them
        size = size or os.cpu_count()
        if not hydra.launcher.get("gpus_per_node"):
            environment["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES")
    size = size or len(jobs)
    for start in range(0, len(jobs), size):
        batch = jobs[start : start + size]
        try:
            with _outside_allocation() if plan.cluster == "slurm" else nullcontext():
                submitted = executor.map_array(_Task(), batch, [environment] * len(batch))
        except FailedJobError as error:
            raise UserError(f"SLURM refused the jobs: {' '.join(str(error).split())}") from error
        _wait({job.folder: each for job, each in zip(batch, submitted, strict=True)}, str(plan.cluster))


def _executor(plan: Plan, folder: Path) -> submitit.AutoExecutor:
    plan.config.hydra.sweep.dir = uninterpolated(str(folder))
    with explained_errors(plan.command):
        settings: Any = OmegaConf.to_container(plan.config.hydra.launcher, resolve=True)
    del settings["_target_"]
    logs, requeues = settings.pop("submitit_folder"), settings.pop("max_num_timeout", 0)
    try:
        executor = submitit.AutoExecutor(logs, cluster=plan.cluster, slurm_max_num_timeout=requeues)
        executor.update_parameters(
            **{key if key in _SHARED else f"{plan.cluster}_{key}": value for key, value in settings.items()}
        )
    except (AssertionError, NameError, ValueError) as error:
        raise UserError(f"hydra.launcher is not valid: {str(error).splitlines()[0]}") from error
    return executor


@contextmanager
def _outside_allocation() -> Iterator[None]:
    """Jobs that are submitted from a SLURM job or shell would inherit its CPUs and memory, and fail to start."""
    inherited = [name for name in os.environ if name.startswith("SLURM_") and not name.startswith("SLURM_CONF")]
    hidden = {name: os.environ.pop(name) for name in inherited} if "SLURM_JOB_ID" in os.environ else {}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _wait(jobs: dict[Path, submitit.Job], cluster: str) -> None:
    try:
        for folder, job in jobs.items():
            logger.info(f"Job {folder.name} was submitted. Its messages go to {job.paths.stdout}")
        while True:
            queue = _slurm_queue() if cluster == "slurm" else None
            for folder, job in list(jobs.items()):
                if job.done() if queue is None else job.job_id not in queue:
                    _report(folder, jobs.pop(folder))
            if not jobs:
                return
            time.sleep(_POLL_SECONDS[cluster])
    except KeyboardInterrupt:
        for job in jobs.values():
            job.cancel(check=False)
        raise


def _slurm_queue() -> set[str] | None:
    """The ids of the user's jobs that have not ended, or None if SLURM does not answer.

    submitit asks SLURM's accounting, without which it would wait for ever for a job that was killed.
    """
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}  # filters
    try:
        return set(subprocess.check_output(command, env=environment, text=True).split())
    except (OSError, subprocess.CalledProcessError):
        return None


def _report(folder: Path, job: submitit.Job) -> None:
    if read_job(folder)["status"] not in ("finished", "failed"):
        mark_job(folder, "failed", error=f"It was killed, perhaps out of time or memory. See {job.paths.stderr}")
    record = read_job(folder)
    logger.info(f"Job {folder.name} {record['status']}{': ' + record['error'] if record['error'] else '.'}")
