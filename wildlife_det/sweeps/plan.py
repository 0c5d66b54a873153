"""From a multirun's command line to the overrides of its jobs, checked before any starts."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from wildlife_det.config.legacy import config_dir_overrides, explained_errors, finish_config, plain
from wildlife_det.config.overrides import TEXT_OPTIONS, protect, typed_keys
from wildlife_det.core.errors import UserError, check_number, require

MAX_JOBS = 1000
# The commands write their own records and messages, and each job is given its folder as output=.
_QUIET_HYDRA = (
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
    "hydra.output_subdir=null",
    "hydra.sweep.subdir=.",
)
_PLUGINS = {"optuna": "hydra_optuna_sweeper", "submitit": "hydra_submitit_launcher"}


class Plan:
    """A multirun as it was typed. Use it while Hydra is initialised.

    Attributes:
        arguments: The overrides that make jobs: all but Hydra's own and ``output``.
        config: Holds the settings of Hydra's sweeper and launcher.
        output: The folder that was asked for, or None.
        data_folders: Those of the jobs that have been checked.
    """

    def __init__(self, command: str, overrides: Sequence[str], config_dir: str | Path | None) -> None:
        self.command, self.typed = command, list(overrides)
        self.loader = GlobalHydra.instance().config_loader()
        self.hydra_overrides = [*_QUIET_HYDRA, *config_dir_overrides(config_dir)]
        self.config_dir = None if config_dir is None else Path(config_dir).expanduser().resolve()
        parsed = self.parse(protect(overrides, multirun=True))
        for override in parsed:
            _check_override(override)
        self.hydra_overrides += [str(each.input_line) for each in parsed if each.is_hydra_override()]
        own = [str(each.input_line) for each in parsed if not each.is_hydra_override()]
        self.arguments = _without(own, "output")
        self.config = self.settings(own)
        self._unwrap_grid_of_experiments()
        self.data_folders: set[Path] = set()
        self.output: str | None = self.config.output
        sweeper = self.config.hydra.sweeper._target_.rpartition(".")[2]
        if sweeper not in ("BasicSweeper", "OptunaSweeper"):
            raise UserError(f"{sweeper} is not supported. Choose hydra/sweeper=basic or sweep=optuna.")
        self.is_search = sweeper == "OptunaSweeper"
        self.launcher = self.config.hydra.launcher._target_.rpartition(".")[2]
        if self.launcher == "SlurmLauncher" and shutil.which("srun") is None:
            raise UserError("This computer has no SLURM. Run on the cluster, or use hydra/launcher=submitit_local.")
        if (size := self.config.hydra.sweeper.get("max_batch_size")) is not None:
            check_number("hydra.sweeper.max_batch_size", size, low=1, whole=True)

    def parse(self, overrides: Sequence[str]) -> list[Override]:
        """Overrides as Hydra reads them."""
        with explained_errors(self.command):
            return OverridesParser.create(self.loader).parse_overrides(list(overrides))

    def settings(self, arguments: Sequence[str]) -> DictConfig:
        """The config that says how to sweep. Nested options are left out: they may exist only in a swept group."""
        keys = typed_keys(arguments)
        kept = [line for line, key in zip(arguments, keys, strict=True) if "." not in key or key.startswith("sweep.")]
        return self._compose(kept, RunMode.MULTIRUN)

    def grid(self) -> list[list[str]]:
        """The overrides of each job of a grid."""
        return self._expand([*self.parameters(self.config, self.arguments), *self.arguments], self.config)

    def parameters(self, config: DictConfig, arguments: Sequence[str]) -> list[str]:
        """A config's ``hydra.sweeper.params`` as overrides, but for those that the arguments replace."""
        lines = [f"{key}={value}" for key, value in (config.hydra.sweeper.params or {}).items()]
        return _without(lines, *typed_keys(arguments))

    def digest(self, job: Sequence[str]) -> str:
        """Check a job's options, and sum up what it will do."""
        config = self._compose(job, RunMode.RUN)
        config.hydra.job.num = config.hydra.job.id = 0
        HydraConfig.instance().set_config(config)
        try:
            with open_dict(config):
                del config["hydra"]
            values = plain(finish_config(self.command, config, job, self.config_dir))
        finally:
            HydraConfig.instance().cfg = None
        if root := values.get("data", {}).get("root"):
            self.data_folders.add(Path(str(root)).expanduser())
        places = [OmegaConf.select(config, key) for key in sorted(TEXT_OPTIONS - {"output"})]
        paths = [Path(place).expanduser() for place in places if isinstance(place, str)]
        values |= {"output": None, "allow": None, "overrides": sorted(job)}
        values["paths"] = [str(path.resolve()) for path in paths]  # the same words may name other files elsewhere
        return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]

    def _unwrap_grid_of_experiments(self) -> None:
        """An experiment whose grid is over ``experiment`` gives way to those that it names."""
        hydra = self.config.hydra
        name = hydra.runtime.choices.get("experiment")
        if name is None or "experiment" not in (hydra.sweeper.params or {}) or hydra.runtime.choices.get("sweep"):
            return
        self.arguments = _without(self.arguments, "experiment")
        holder, bare = self.settings([f"experiment={name}"]), self.settings([])
        holder.hydra = bare.hydra
        if OmegaConf.to_container(holder) != OmegaConf.to_container(bare):
            raise UserError(
                f"experiment={name} sweeps over other experiments, which would not get its own settings."
                " Move them into its hydra.sweeper.params."
            )

    def _expand(self, arguments: Sequence[str], config: DictConfig) -> list[list[str]]:
        """Every combination. Hydra alone would pass over the grid of an experiment that is itself swept."""
        overrides, size = self.parse(arguments), 1
        for override in overrides:
            if override.is_interval_sweep():
                raise UserError(f"{override.input_line} is not a list of values. To search it, add sweep=optuna.")
            if override.is_sweep_override():
                size *= sum(1 for _ in zip(range(MAX_JOBS + 1), override.sweep_iterator(), strict=False))
        if not 0 < size <= MAX_JOBS:
            raise UserError(f"A grid has from 1 to {MAX_JOBS:,} jobs. Change the values, or search with sweep=optuna.")
        jobs = BasicSweeper.split_arguments(overrides, None)[0]
        if not any(each.key_or_group == "experiment" and each.is_sweep_override() for each in overrides):
            return jobs
        expanded = []
        for job in jobs:
            own = self.settings(job)
            if own.hydra.sweeper._target_ != config.hydra.sweeper._target_:
                raise UserError(f"{' '.join(job)} is a search, and cannot be part of a grid. Run it by itself.")
            expanded += self._expand([*job, *self.parameters(own, job)], own)
        return expanded

    def _compose(self, arguments: Sequence[str], mode: RunMode) -> DictConfig:
        with explained_errors(self.command):
            return self.loader.load_configuration(self.command, [*self.hydra_overrides, *arguments], mode)


def _check_override(override: Override) -> None:
    key = override.key_or_group
    if key.startswith(("hydra.sweep.", "hydra.run.", "hydra.job.chdir", "hydra.output_subdir")):
        raise UserError(f"{key} has no effect here. Name the sweep's folder with output=.")
    if key.partition(".")[0] == "sweep" and override.is_sweep_override():
        raise UserError(f"{key}= cannot be swept. Give it one value, or a list as [a,b].")
    plugin = _PLUGINS.get(str(override.value()).partition("_")[0])
    if plugin and key in ("sweep", "hydra/sweeper", "hydra/launcher"):
        require(f"hydra_plugins.{plugin}", install="'wildlife-det[sweeps]'")


def _without(overrides: Sequence[str], *keys: str) -> list[str]:
    return [line for line, key in zip(overrides, typed_keys(overrides), strict=True) if key not in keys]
