"""The ``logger`` options: nothing, Weights & Biases, or any Lightning logger by its ``_target_``."""

import inspect
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger, TensorBoardLogger

from wildlife_det.core.components import build
from wildlife_det.core.errors import UserError, require
from wildlife_det.training.optimisation import call_with
from wildlife_det.training.wandb_logging import check_wandb_options, wandb_logger

logger = logging.getLogger(__name__)


def check_logger(options: Mapping[str, Any]) -> None:
    """Refuse bad options without making the logger, which may write files or go online."""
    if "_target_" in options:
        make = build("logger", options, _partial_=True)
        call_with("logger", inspect.signature(make.func).bind, **make.keywords | _save_dir(make, Path()))
        if make.func is TensorBoardLogger:
            require("tensorboard", install="tensorboard")
    elif options:
        check_wandb_options(options)
    elif os.environ.get("WANDB_SWEEP_ID"):
        logger.warning("wandb agent started this run, but will get no results from it. Add logger=wandb.")


@contextmanager
def open_logger(config: Mapping[str, Any], folder: Path) -> Iterator[Logger | None]:
    """The logger of a run with this config, if it has one."""
    if "_target_" in config["logger"]:
        make = build("logger", config["logger"], _partial_=True)
        made = call_with("logger", make, **_save_dir(make, folder))
        if not isinstance(made, Logger):
            raise UserError(f"{config['logger']['_target_']} is not a Lightning logger. Give a subclass of Logger.")
        yield made
    elif config["logger"]:
        with wandb_logger(config, folder) as tracker:
            yield tracker
    else:
        yield None


def _save_dir(make: partial[Any], folder: Path) -> dict[str, str]:
    """Unless a logger is given a ``save_dir``, it writes in the run folder."""
    takes_one = "save_dir" in make.keywords or "save_dir" in inspect.signature(make.func).parameters
    return {"save_dir": make.keywords.get("save_dir") or str(folder)} if takes_one else {}
