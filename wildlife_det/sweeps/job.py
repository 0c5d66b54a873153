"""One job of a sweep, in whichever process the launcher runs it."""

import gc
import logging
import os
import secrets
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, read_write

from wildlife_det.commands import run_command
from wildlife_det.config.inheritance import inherit
from wildlife_det.config.legacy import config_dir_overrides, finish_config, plain
from wildlife_det.config.overrides import typed_keys, uninterpolated
from wildlife_det.core.errors import UserError
from wildlife_det.core.messages import show_messages
from wildlife_det.options import COMMANDS
from wildlife_det.runs.folder import CONFIG
from wildlife_det.sweeps.folder import locked, mark_job, read_job

# The commands that have resume=, and the file that shows a folder to be ready for it.
_RESUMABLE = {"train": CONFIG, "predict": "job.json"}

logger = logging.getLogger(__name__)


def run_job(
    config: DictConfig, *, command: str, config_dir: Path | None, environment: Mapping[str, str | None]
) -> None:
    """Run a job or go on with it. How it ended goes into its record."""
    for name, value in environment.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    show_messages()
    config_dir_overrides(config_dir)
    folder = Path(config.output)
    overrides = read_job(folder)["overrides"]
    job: Any = HydraConfig.get().job
    with read_write(job):
        job.num = int(folder.name)  # the launcher counts only the jobs that are left
    if os.environ.get("SUBMITIT_EXECUTOR") == "slurm" and int(os.environ["SLURM_PROCID"]):  # the first task records
        _run_command(command, finish_config(command, config, overrides, config_dir), folder)
        return
    with locked(folder):
        logger.info(f"Job {folder.name}: {' '.join(overrides)}")
        mark_job(folder, "running")
        try:
            if not (command in _RESUMABLE and (folder / _RESUMABLE[command]).is_file()):
                _set_aside(folder)
            _run_command(command, finish_config(command, config, overrides, config_dir), folder)
        except Exception as error:  # not raised on: the launcher would keep it, and its frames hold the whole network
            reason = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            mark_job(folder, "failed", error=reason)
            details = "" if isinstance(error, UserError) else f"\n{traceback.format_exc()}"
            logger.error(f"Job {folder.name} failed: {reason}{details}")
        except BaseException:
            mark_job(folder, "interrupted")
            raise
        else:
            mark_job(folder, "finished")
    gc.collect()  # Lightning's objects refer to each other, and hold the cache of photos


def _run_command(command: str, config: DictConfig, folder: Path) -> None:
    if command in _RESUMABLE and (folder / _RESUMABLE[command]).is_file():
        config.resume = uninterpolated(str(folder))
        config.overrides = [f"resume={uninterpolated(str(folder))}"]
        if command == "train":
            from wildlife_det.weights.building import named_components

            config.allow = [*config.allow, *named_components(plain(config))]  # the user has just named them again
    values = {key: value for key, value in plain(config).items() if key not in ("hydra", "sweep")}
    run_command(COMMANDS[command].from_dict(inherit(command, values, typed_keys(config.overrides))))


def _set_aside(folder: Path) -> None:
    """Hide what a broken attempt left, where the job has to start again."""
    attempt = folder / f".unfinished-{secrets.token_hex(4)}"
    for entry in [entry for entry in folder.iterdir() if entry.name[0] != "."]:
        attempt.mkdir(exist_ok=True)
        entry.rename(attempt / entry.name)
