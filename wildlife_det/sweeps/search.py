"""An Optuna search through Hydra's sweeper, kept in the sweep's folder so that it can go on."""

import logging
from collections.abc import Sequence
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import OmegaConf

from wildlife_det.config.overrides import uninterpolated
from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.runs.metrics import HIGHER_IS_BETTER, LOWER_IS_BETTER, read_metrics
from wildlife_det.runs.sweep_records import SWEEP_RECORD, read_record
from wildlife_det.sweeps.folder import mark_job, read_job
from wildlife_det.sweeps.launching import JobLauncher
from wildlife_det.sweeps.plan import Plan

_OBJECTIVES = {
    "train": (*HIGHER_IS_BETTER, *LOWER_IS_BETTER),
    "evaluate": ("map", "map_50", "precision", "recall", "f1", "count_mae"),
}

logger = logging.getLogger(__name__)


class Search:
    """Stands between the sweeper and its launcher, and turns each trial's folder into its score."""

    jobs: JobLauncher
    first_number: int

    def __init__(self, plan: Plan) -> None:
        if plan.command not in _OBJECTIVES:
            raise UserError(f"{plan.command} has no score to search by. Sweep a grid, as in key=a,b.")
        self.plan, self.settings = plan, plan.config.hydra.sweeper
        objective = OmegaConf.select(plan.config, "sweep.objective", default="map")
        self.objectives = list(objective) if OmegaConf.is_list(objective) and objective else [objective]
        for name in self.objectives:
            check_choice("sweep.objective", name, _OBJECTIVES[plan.command])
        self.directions = ["minimize" if name in LOWER_IS_BETTER else "maximize" for name in self.objectives]
        typed = {override.key_or_group: override.value() for override in plan.parse(plan.hydra_overrides)}
        direction = typed.get("hydra.sweeper.direction", self.directions)
        if self.directions not in (direction, [direction]):
            raise UserError("hydra.sweeper.direction follows from the objective. Set sweep.objective= instead.")
        if "hydra.sweeper.max_failure_rate" in typed:
            raise UserError("hydra.sweeper.max_failure_rate has no effect: a search goes on after a failed trial.")
        if unknown := OmegaConf.select(plan.config, "sweep", default={}).keys() - {"objective"}:
            raise UserError(f"sweep.{min(unknown)} is not an option. The search's own are under hydra.sweeper.")
        for name in ("n_trials", "n_jobs"):
            check_number(f"hydra.sweeper.{name}", self.settings[name], low=1, whole=True)
        self.arguments = [*plan.parameters(plan.config, plan.arguments), *plan.arguments]

    def probes(self) -> list[list[str]]:
        """Jobs that between them hold every choice and both ends of every range, to check the options by."""
        values = {}
        for override in self.plan.parse(self.arguments):
            sweep: Any = override.value()
            if override.is_interval_sweep():
                texts = [sweep.start, sweep.end]
            elif override.is_range_sweep():
                texts = [sweep.start, sweep.stop]
            elif override.is_sweep_override():
                texts = list(override.sweep_string_iterator())
            else:
                texts = [override.get_value_element_as_str()]
            values[override.get_key_element()] = texts
        if all(len(texts) == 1 for texts in values.values()):
            raise UserError("There is nothing to search. Add a range, as in 'optimizer.lr=interval(0.0005,0.005)'.")
        first = {key: texts[0] for key, texts in sorted(values.items())}
        jobs = [first, *(first | {key: text} for key in first for text in values[key][1:])]
        return [[f"{key}={text}" for key, text in job.items()] for job in jobs]

    def run(self, jobs: JobLauncher) -> None:
        """Finish a round of ``n_trials`` that was broken off, or else run a new one."""
        import optuna
        from sqlalchemy.engine import URL

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.jobs, settings = jobs, self.settings
        storage = settings.storage or str(URL.create("sqlite", database=str(jobs.folder.absolute() / "optuna.db")))
        name = settings.study_name or read_record(jobs.folder / SWEEP_RECORD)["name"]
        study = optuna.create_study(storage, study_name=name, directions=self.directions, load_if_exists=True)
        logger.info(f"Searching for the best {' and '.join(self.objectives)}, into {jobs.folder}")
        self._finish_broken_trials(study)

        self.first_number = len(study.trials)
        settings.n_trials = max(0, study.user_attrs.get("round_start", 0) + settings.n_trials - self.first_number)
        settings.storage, settings.study_name = uninterpolated(storage), uninterpolated(name)
        settings.direction, settings.max_failure_rate, settings.params = self.directions, 1.0, None
        if settings.sampler.get("seed") is not None:
            settings.sampler.seed += self.first_number  # the same seed would draw the earlier trials again
        sweeper: Any = jobs.sweeper()
        sweeper.sweeper.launcher = self
        try:
            sweeper.sweep(self.arguments)
        except ValueError:  # which is what asking for the best of no trials gives
            if study.best_trials or not jobs.failed:
                raise
        study.set_user_attr("round_start", len(study.trials))
        for trial in study.best_trials:
            scores = ", ".join(f"{key} {value:.4g}" for key, value in zip(self.objectives, trial.values, strict=True))
            options = " ".join(f"{key}={value}" for key, value in trial.params.items())
            logger.info(f"Best: {jobs.folder / str(trial.number)} with {scores}: {options}")

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        """What the sweeper calls to run a batch of trials."""
        batch = dict(enumerate(job_overrides, self.first_number + initial_job_idx))
        self.jobs.run(batch)
        returns = []
        for number, overrides in batch.items():
            result = JobReturn(overrides=list(overrides), status=JobStatus.COMPLETED)
            if scores := self._scores(number):
                result.return_value = scores if len(scores) > 1 else scores[0]
            else:
                result.status, result.return_value = JobStatus.FAILED, UserError(f"job {number}")
            returns.append(result)
        return returns

    def _finish_broken_trials(self, study: Any) -> None:
        from optuna.trial import TrialState

        running = [trial.number for trial in study.get_trials(states=[TrialState.RUNNING])]
        broken = {number: job["overrides"] for number in running if (job := read_job(self.jobs.folder / str(number)))}
        self.jobs.run(broken)
        for number in broken:
            scores = self._scores(number)
            study.tell(number, scores, state=TrialState.COMPLETE if scores else TrialState.FAIL)

    def _scores(self, number: int) -> list[float] | None:
        folder = self.jobs.folder / str(number)
        if number in self.jobs.failed:
            return None
        metrics = read_metrics(folder)
        if undefined := [name for name in self.objectives if metrics.get(name) is None]:
            mark_job(folder, "failed", error=f"{undefined[0]} is undefined, so the trial has no score.")
            self.jobs.failed.append(number)
            return None
        return [metrics[name] for name in self.objectives]
