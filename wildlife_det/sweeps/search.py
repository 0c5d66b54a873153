"""An Optuna search, kept in the sweep's folder so that it can resume."""

import logging
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import optuna
import yaml
from hydra.utils import get_method, instantiate
from omegaconf import OmegaConf
from optuna.trial import TrialState
from sqlalchemy.engine import URL
from sqlalchemy.exc import SQLAlchemyError

from wildlife_det.config.composition import explained_errors
from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.io.files import replacing, write_text
from wildlife_det.runs.metrics import BOX_SCORES, HIGHER_IS_BETTER, LOWER_IS_BETTER, for_dots, read_metrics
from wildlife_det.runs.sweep_records import SWEEP_RECORD, read_record
from wildlife_det.sweeps.folder import mark_job, read_job
from wildlife_det.sweeps.launching import run_jobs
from wildlife_det.sweeps.plan import Plan
from wildlife_det.sweeps.space import SearchSpace

_OBJECTIVES = {
    "train": (*HIGHER_IS_BETTER, *LOWER_IS_BETTER),
    "evaluate": ("map", "map_50", "precision", "recall", "f1", "count_mae"),
}
_SETTINGS = ("n_trials", "n_jobs", "sampler", "params", "custom_search_space", "storage", "study_name")

logger = logging.getLogger(__name__)


class Search:
    """Asks Optuna for trials, runs each as a job, and tells Optuna the scores in the job's folder."""

    def __init__(self, plan: Plan) -> None:
        if plan.command not in _OBJECTIVES:
            raise UserError(f"{plan.command} has no score to search by. Sweep a grid, as in key=a,b.")
        self.plan, self.settings, self.space = plan, plan.config.hydra.sweeper, SearchSpace(plan.swept())
        objective = OmegaConf.select(plan.config, "sweep.objective", default="map")
        self.objectives = list(objective) if OmegaConf.is_list(objective) and objective else [objective]
        self.directions: Any = ["minimize" if name in LOWER_IS_BETTER else "maximize" for name in self.objectives]
        self._check()

    def run(self, folder: Path) -> list[int]:
        """Finish a round of ``n_trials`` that was broken off, or else run a new one. Return the jobs' numbers."""
        study = self._open_study(folder)
        logger.info(f"Searching for the best {' and '.join(self.objectives)}, into {folder}")
        running = [trial.number for trial in study.get_trials(states=[TrialState.RUNNING])]
        broken = {number: job["overrides"] for number in running if (job := read_job(folder / str(number)))}
        self._run_trials(study, folder, broken)

        numbers, done = list(broken), len(study.trials)
        study.sampler = self._sampler(done)
        wanted = study.user_attrs.get("round_start", 0) + self.settings.n_trials - done
        for left in range(wanted, 0, -self.settings.n_jobs):
            batch = dict(self._ask(study) for _ in range(min(left, self.settings.n_jobs)))
            self._run_trials(study, folder, batch)
            numbers += batch
        study.set_user_attr("round_start", len(study.trials))
        self._report(study.best_trials, folder)
        return numbers

    def _check(self) -> None:
        for name in self.objectives:
            check_choice("sweep.objective", name, _OBJECTIVES[self.plan.command])
        if unknown := OmegaConf.select(self.plan.config, "sweep", default={}).keys() - {"objective"}:
            raise UserError(f"sweep.{min(unknown)} is not an option. The search's own are under hydra.sweeper.")
        if unknown := self.settings.keys() - {"_target_", "direction", "max_failure_rate", *_SETTINGS}:
            raise UserError(f"hydra.sweeper.{min(unknown)} is not an option. Choose from: {', '.join(_SETTINGS)}.")
        if (direction := self.settings.direction) and self.directions not in (direction, [direction]):
            raise UserError("hydra.sweeper.direction follows from the objective. Set sweep.objective= instead.")
        if self.settings.max_failure_rate != 1:
            raise UserError("hydra.sweeper.max_failure_rate has no effect: a search continues after a failed trial.")
        for name in ("n_trials", "n_jobs"):
            check_number(f"hydra.sweeper.{name}", self.settings[name], low=1, whole=True)
        if (seed := self.settings.sampler.get("seed")) is not None:
            check_number("hydra.sweeper.sampler.seed", seed, low=0, high=2**31, whole=True)
        if not self.space.distributions and not self.settings.custom_search_space:
            raise UserError("There is nothing to search. Add a range, as in 'optimizer.lr=interval(0.0005,0.005)'.")
        self._sampler(0)

    def _sampler(self, earlier_trials: int) -> optuna.samplers.BaseSampler:
        given = {key: value for key, value in self.settings.sampler.items() if value is not None}
        if "seed" in given:
            given["seed"] += earlier_trials  # the same seed would sample the earlier trials again
        with explained_errors(self.plan.command):
            return instantiate(given, _convert_="all")

    def _open_study(self, folder: Path) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        name = self.settings.study_name or read_record(folder / SWEEP_RECORD)["name"]
        try:
            storage = self.settings.storage or _own_storage(folder / "optuna.db")
            return optuna.create_study(
                storage=storage, study_name=str(name), directions=self.directions, load_if_exists=True
            )
        except (RuntimeError, SQLAlchemyError, subprocess.CalledProcessError) as error:
            raise UserError(f"Cannot open the search's database: {str(error).splitlines()[0]}") from error

    def _ask(self, study: optuna.Study) -> tuple[int, list[str]]:
        trial = study.ask(self.space.distributions)
        for key, value in self.space.fixed.items():
            trial.set_user_attr(key, value)
        if self.settings.custom_search_space:
            get_method(self.settings.custom_search_space)(self.plan.config, trial)
        return trial.number, self.space.job(trial.params)

    def _run_trials(self, study: optuna.Study, folder: Path, trials: Mapping[int, Sequence[str]]) -> None:
        run_jobs(self.plan, folder, trials)
        for number in trials:
            scores = self._scores(folder / str(number))
            study.tell(number, scores, state=TrialState.COMPLETE if scores else TrialState.FAIL)

    def _scores(self, job_folder: Path) -> list[float] | None:
        if read_job(job_folder)["status"] != "finished":
            return None
        metrics = read_metrics(job_folder)
        if metrics.get("by_distance") and set(self.objectives) & set(BOX_SCORES):
            logger.info("Dots give no mAP, so the search is for the best f1 in its place.")
            self.objectives = [for_dots(name) for name in self.objectives]
        if undefined := [name for name in self.objectives if metrics.get(name) is None]:
            mark_job(job_folder, "failed", error=f"{undefined[0]} is undefined, so the trial has no score.")
            return None
        return [metrics[name] for name in self.objectives]

    def _report(self, best: Sequence[optuna.trial.FrozenTrial], folder: Path) -> None:
        for trial in best:
            scores = ", ".join(f"{key} {value:.4g}" for key, value in zip(self.objectives, trial.values, strict=True))
            options = " ".join(f"{key}={value}" for key, value in trial.params.items())
            logger.info(f"Best: {folder / str(trial.number)} with {scores}: {options}")
        results: dict[str, Any] = {"solutions": [{"params": trial.params, "values": trial.values} for trial in best]}
        if best and len(self.objectives) == 1:
            results = {"best_params": best[0].params, "best_value": best[0].value}
        write_text(folder / "optimization_results.yaml", yaml.safe_dump({"name": "optuna"} | results, sort_keys=False))


def _own_storage(path: Path) -> optuna.storages.RDBStorage:
    """The study's database, brought up to date if an older Optuna wrote it."""
    try:
        return optuna.storages.RDBStorage(_url(path))
    except RuntimeError:
        with replacing(path) as copy:
            shutil.copyfile(path, copy)
            # In another process, because the upgrade switches off every logger of the one that it runs in.
            program = [sys.executable, "-c", "import sys, optuna.cli; sys.exit(optuna.cli.main())"]
            subprocess.run([*program, "storage", "upgrade", "--storage", _url(copy)], check=True, capture_output=True)
        return optuna.storages.RDBStorage(_url(path))


def _url(path: Path) -> str:
    return str(URL.create("sqlite", database=str(path.absolute())))
