"""From a multirun's command line to the overrides of its jobs."""

import math
import shutil
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from wildlife_det.config.composition import compose_config, explained_errors
from wildlife_det.config.overrides import protect, typed_keys
from wildlife_det.core.errors import UserError, check_number, require
from wildlife_det.options.presets import CONFIG_FOLDER, own_hydra

MAX_JOBS = 1000
_EXTRA = '".[sweeps]"'
_IDLE_KEYS = ("hydra.sweep.", "hydra.run.", "hydra.job.chdir", "hydra.output_subdir")


class Plan:
    """A multirun as it was typed.

    Attributes:
        arguments: The overrides that make jobs, which are all but Hydra's own and ``output``.
        hydra_overrides: Those that choose and set up the sweeper and the launcher.
        config: Holds the settings of the sweeper and the launcher, and ``output``.
        cluster: ``slurm`` or ``local`` if submitit starts the jobs, or None if they run in this process.
    """

    def __init__(self, command: str, overrides: Sequence[str], config_dir: str | Path | None) -> None:
        self.command, self.typed, self.config_dir = command, list(overrides), config_dir
        with own_hydra(), initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
            self._parser = OverridesParser.create(GlobalHydra.instance().config_loader())  # glob() lists a group
        parsed = self.parse(protect(overrides, multirun=True))
        for override in parsed:
            _check_override(override)
        self.hydra_overrides = [str(each.input_line) for each in parsed if each.is_hydra_override()]
        own = [str(each.input_line) for each in parsed if not each.is_hydra_override()]
        self.arguments, self.config = _without(own, "output"), self._settings(own)
        self._unwrap_grid_of_experiments()

        hydra = self.config.hydra
        self.is_search = _is_search(self.config)
        self.cluster = next((name for name in ("slurm", "local") if name.title() in hydra.launcher._target_), None)
        if self.is_search and require("optuna", install=_EXTRA).__version__.startswith("2."):
            raise UserError(f"This needs a newer Optuna. Run: pip install {_EXTRA}")
        if self.cluster:
            require("submitit", install=_EXTRA)
        if self.cluster == "slurm" and shutil.which("srun") is None:
            raise UserError("This computer has no SLURM. Run on the cluster, or use hydra/launcher=submitit_local.")
        if hydra.callbacks or hydra.job.env_set:
            raise UserError("hydra.callbacks and hydra.job.env_set have no effect here. Leave them out.")
        if (size := hydra.sweeper.get("max_batch_size")) is not None:
            check_number("hydra.sweeper.max_batch_size", size, low=1, whole=True)

    def parse(self, overrides: Sequence[str]) -> list[Override]:
        """Overrides as Hydra reads them."""
        with explained_errors(self.command):
            return self._parser.parse_overrides(list(overrides))

    def swept(self) -> list[Override]:
        """The arguments, after those of ``hydra.sweeper.params`` that they do not replace."""
        return self.parse([*_parameters(self.config, self.arguments), *self.arguments])

    def grid(self) -> list[list[str]]:
        """The overrides of each job of a grid."""
        return self._expand(self.swept())

    def _expand(self, overrides: Sequence[Override]) -> list[list[str]]:
        """Every combination, in which each of several experiments brings its own grid."""
        axes = {override.get_key_element(): _values(override) for override in overrides}
        _check_size(math.prod(map(len, axes.values())))
        jobs = [[f"{key}={value}" for key, value in zip(axes, row, strict=True)] for row in product(*axes.values())]
        if not any(each.key_or_group == "experiment" and each.is_sweep_override() for each in overrides):
            return jobs
        expanded: list[list[str]] = []
        for job in jobs:
            own = self._settings(job)
            if _is_search(own):
                raise UserError(f"{' '.join(job)} is a search, and cannot be part of a grid. Run it by itself.")
            expanded += self._expand(self.parse([*job, *_parameters(own, job)]))
            _check_size(len(expanded))
        return expanded

    def _settings(self, arguments: Sequence[str]) -> DictConfig:
        """The config that says how to sweep. Nested options are left out: they may exist only in a swept group."""
        kept = [
            str(each.input_line)
            for each in self.parse(arguments)
            if not each.is_sweep_override() and ("." not in each.key_or_group or each.key_or_group.startswith("sweep."))
        ]
        return compose_config(self.command, [*self.hydra_overrides, *kept], self.config_dir)

    def _unwrap_grid_of_experiments(self) -> None:
        """An experiment whose grid is over ``experiment`` gives way to those that it names."""
        hydra = self.config.hydra
        name = hydra.runtime.choices.get("experiment")
        if name is None or "experiment" not in (hydra.sweeper.params or {}) or hydra.runtime.choices.get("sweep"):
            return
        self.arguments = _without(self.arguments, "experiment")
        holder, bare = self._settings([f"experiment={name}"]), self._settings([])
        holder.hydra = bare.hydra
        if OmegaConf.to_container(holder) != OmegaConf.to_container(bare):
            raise UserError(
                f"experiment={name} sweeps over other experiments, which would not get its own settings."
                " Move them into its hydra.sweeper.params."
            )


def _is_search(config: DictConfig) -> bool:
    return "optuna" in config.hydra.sweeper._target_


def _parameters(config: DictConfig, arguments: Sequence[str]) -> list[str]:
    lines = [f"{key}={value}" for key, value in (config.hydra.sweeper.params or {}).items()]
    return _without(lines, *typed_keys(arguments))


def _values(override: Override) -> list[str]:
    if override.is_interval_sweep():
        raise UserError(f"{override.input_line} is not a list of values. To search it, add sweep=optuna.")
    if override.is_sweep_override():
        return list(islice(override.sweep_string_iterator(), MAX_JOBS + 1))
    return [override.get_value_element_as_str()]


def _check_size(jobs: int) -> None:
    if not 0 < jobs <= MAX_JOBS:
        raise UserError(f"A grid has from 1 to {MAX_JOBS:,} jobs. Change the values, or search with sweep=optuna.")


def _check_override(override: Override) -> None:
    key = override.key_or_group
    if key.startswith(_IDLE_KEYS):
        raise UserError(f"{key} has no effect here. Name the sweep's folder with output=.")
    if override.is_sweep_override() and (override.is_hydra_override() or key.partition(".")[0] == "sweep"):
        raise UserError(f"{key}= cannot be swept. Give it one value, or a list as [a,b].")


def _without(overrides: Sequence[str], *keys: str) -> list[str]:
    return [line for line, key in zip(overrides, typed_keys(overrides), strict=True) if key not in keys]
