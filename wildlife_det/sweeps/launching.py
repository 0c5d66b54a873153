"""Handing jobs to Hydra's launcher."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext

from wildlife_det.config.legacy import explained_errors
from wildlife_det.config.overrides import literal, typed_keys, uninterpolated
from wildlife_det.core.errors import UserError
from wildlife_det.io.files import check_output_is_free
from wildlife_det.sweeps.folder import locked, mark_job, read_job
from wildlife_det.sweeps.job import run_job
from wildlife_det.sweeps.plan import Plan
from wildlife_det.sweeps.submitting import watching

_YEAR_MINUTES = 365 * 24 * 60

logger = logging.getLogger(__name__)


class JobLauncher:
    """Gives each job its folder, launches those that have not finished, and counts the failures."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.config, self.folder, self.command = plan.config, folder, plan.command
        self.failed: list[int] = []
        self.count = 0
        hydra = self.config.hydra
        hydra.sweep.dir = uninterpolated(str(folder))
        hydra.overrides.hydra.append(f"hydra.sweep.dir={literal(str(folder))}")
        self._batch_size = hydra.sweeper.get("max_batch_size")
        environment = {}
        if plan.launcher == "LocalLauncher":  # by itself it starts all jobs at once, hides the GPUs and allows an hour
            self._batch_size = self._batch_size or hydra.sweeper.get("n_jobs") or os.cpu_count()
            if hydra.launcher.timeout_min == 60 and "hydra.launcher.timeout_min" not in typed_keys(plan.typed):
                hydra.launcher.timeout_min = _YEAR_MINUTES
            if not hydra.launcher.gpus_per_node:
                environment["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES")
        self._submits = plan.launcher in ("LocalLauncher", "SlurmLauncher")
        self._setup: dict[str, Any] = {
            "config": self.config,
            "hydra_context": HydraContext(config_loader=plan.loader, callbacks=Callbacks(self.config)),
            "task_function": partial(
                run_job, command=plan.command, config_dir=plan.config_dir, environment=environment
            ),
        }
        with explained_errors(self.command):
            self._launcher = Plugins.instance().instantiate_launcher(**self._setup)

    def sweeper(self) -> Sweeper:
        """The sweeper that ``config`` describes."""
        with explained_errors(self.command):
            return Plugins.instance().instantiate_sweeper(**self._setup)

    def run(self, jobs: Mapping[int, Sequence[str]]) -> None:
        """Run these jobs, by number, to their end."""
        self.count += len(jobs)
        waiting = [number for number, overrides in jobs.items() if self._enlist(number, overrides)]
        size = self._batch_size or len(waiting) or 1
        for start in range(0, len(waiting), size):
            batch = {number: self.folder / str(number) for number in waiting[start : start + size]}
            overrides = [[*jobs[number], f"output={literal(str(folder))}"] for number, folder in batch.items()]
            with watching(list(batch.values())) if self._submits else nullcontext():
                self._launcher.launch(overrides, initial_job_idx=waiting[start])
            self.failed += [number for number, folder in batch.items() if read_job(folder)["status"] != "finished"]

    def _enlist(self, number: int, overrides: Sequence[str]) -> bool:
        """Make a job's folder, and say whether the job has still to run."""
        folder = self.folder / str(number)
        job = read_job(folder)
        if not job:
            check_output_is_free(folder)
            folder.mkdir(exist_ok=True)
            mark_job(folder, "waiting", overrides=list(overrides))
        elif sorted(job["overrides"]) != sorted(overrides):
            raise UserError(f"{folder} holds another job: {' '.join(job['overrides'])}. Move it out of the sweep.")
        elif job["status"] == "finished":
            logger.info(f"Job {number} has already finished.")
            return False
        else:
            with locked(folder):  # a submitted job outlives a sweep that was killed
                mark_job(folder, "waiting")
        return True
