"""From the ``train`` options to Lightning's objects."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.loggers import Logger

from wildlife_det.core.components import build
from wildlife_det.core.errors import UserError, check_choice
from wildlife_det.data.crowding import fit_overlap
from wildlife_det.data.datamodule import WildlifeDataModule
from wildlife_det.labels.loading import data_record, load_data, require_boxes
from wildlife_det.labels.run_data import load_run_data
from wildlife_det.labels.splits.lineage import hold_out_unseen, read_digests
from wildlife_det.options import TrainOptions
from wildlife_det.runs.metrics import for_dots
from wildlife_det.training.checkpoints import MODULE_OPTIONS, WholeCheckpoints
from wildlife_det.training.hardware import loader_workers, resolve_trainer
from wildlife_det.training.module import DetectionModule
from wildlife_det.training.optimisation import call_with
from wildlife_det.training.recorder import Recorder
from wildlife_det.training.teaching import with_model_labels
from wildlife_det.training.wandb_logging import EpochLogger
from wildlife_det.weights.finding import find_weights

# What early stopping or a scheduler may watch, besides a term of the loss and what a user's own callback logs.
MONITORS = ("map", "map_50", "precision", "recall", "f1", "count_mae", "val_loss", "loss")
_DATA_MODULE_OPTIONS = ("augment", "image_size", "tile_size", "batch_size", "min_epoch_size", "seed", "cache_gb")
_EXPECTED_WARNINGS = (
    *("does not have many workers", "LeafSpec", "in eval mode", "`srun` command"),
    *("smaller than the logging interval", "GPU available but not used"),
)

logger = logging.getLogger(__name__)


def build_parts(options: TrainOptions, *, initialise: bool = True) -> tuple[DetectionModule, WildlifeDataModule]:
    """The module and the data module that ``train`` would use, with the tile size and anchors chosen.

    Args:
        options: The final options.
        initialise: False leaves out the starting weights, for when a checkpoint will replace them.
    """
    if options.is_few_shot:
        raise UserError("model=few_shot is fitted in one step, without a Trainer. Call wildlife_det.train.")
    source, earlier = options.data.to_dict(), options.resume or options.repeat
    after = find_weights(options.weights).parent if options.weights and not earlier else None
    labelled = load_run_data(Path(earlier), source) if earlier else load_data(source, for_training=True, after=after)
    labelled = hold_out_unseen(require_boxes(labelled, "A light model"), seen_before(options))
    if options.teacher is not None:
        labelled = with_model_labels(labelled, options)
    data = WildlifeDataModule(
        labelled,
        workers=loader_workers(options.trainer) if options.workers == "auto" else options.workers,
        **{name: getattr(options, name) for name in _DATA_MODULE_OPTIONS},
    )
    data.hparams["data"] = source
    if data.tile_size is not None:
        logger.info(
            f"Photos are seen in tiles of {data.tile_size} px, at {data.image_size} px each"
            " (tile_size=null turns this off)."
        )
    if labelled.by_distance and options.model.get("nms", {}).get("overlap") == "auto":
        overlap = fit_overlap(labelled.splits["train"])
        options = replace(options, model=options.model | {"nms": options.model["nms"] | {"overlap": overlap}})
        logger.info(f"From how close the dots lie, model.nms.overlap={overlap}.")
    with torch.random.fork_rng(devices=[]):  # the caller's own random numbers are left alone
        torch.default_generator.manual_seed(options.seed)
        module = DetectionModule(
            data.class_names,
            **{name: getattr(options, name) for name in MODULE_OPTIONS if name != "tile_size"},
            tile_size=data.tile_size,
            ground_resolution_m=data.ground_resolution_m,
            allow=options.allow,
            provenance={"seed": options.seed, "data_fingerprint": data_record(labelled)["fingerprint"]},
            initialise=initialise,
        )
    if initialise:
        module.fit_anchors(data, when=options.fit_anchors)
    return module, data


def watching_f1(options: TrainOptions) -> TrainOptions:
    """The options for data that has dots, in which whatever would watch mAP watches F1."""

    def swapped(config: Any) -> Any:
        return config | {"monitor": for_dots(config["monitor"])} if config and "monitor" in config else config

    callbacks = {name: swapped(config) for name, config in options.callbacks.items()}
    return replace(options, callbacks=callbacks, scheduler=swapped(options.scheduler))


def seen_before(options: TrainOptions) -> set[str]:
    """The digests of the images that the starting weights were trained on."""
    if options.resume:
        return read_digests(Path(options.resume), "inherited")
    return set() if options.weights is None else read_digests(find_weights(options.weights).parent)


def build_trainer(options: TrainOptions, folder: Path, tracker: Logger | None) -> Trainer:
    """The trainer of a run that writes to ``folder``, and also logs to ``tracker``. Building it writes nothing."""
    callbacks = [build(f"callbacks.{name}", each) for name, each in options.callbacks.items() if each is not None]
    if all(type(each).__module__.startswith(("lightning.", "wildlife_det.")) for each in callbacks):
        _check_monitor("callbacks.early_stopping", options.callbacks.get("early_stopping") or {})
        _check_monitor("scheduler", options.scheduler)
    recorder = Recorder(folder, options.seed)
    if isinstance(tracker, EpochLogger):
        tracker.history = recorder.history_logger
    fixed = {
        "callbacks": [*callbacks, recorder],
        "logger": [each for each in (tracker, recorder.history_logger) if each is not None],
        "default_root_dir": folder,
        "enable_checkpointing": True,
        "enable_progress_bar": any(isinstance(each, ProgressBar) for each in callbacks),
    }
    if taken := fixed.keys() & options.trainer.others.keys():
        raise UserError(f"trainer.{min(taken)} is set by wildlife-det itself. Leave it out.")
    arguments: dict[str, Any] = {"enable_model_summary": False, "num_sanity_val_steps": 0, "log_every_n_steps": 1}
    arguments |= resolve_trainer(options.trainer) | fixed
    arguments["plugins"].append(WholeCheckpoints())
    with quiet_lightning():
        return call_with("trainer", Trainer, **arguments)


def _check_monitor(option: str, config: Mapping[str, Any]) -> None:
    monitor = config.get("monitor") or "map"
    if not str(monitor).startswith(("loss_", "val_loss_")):
        check_choice(f"{option}.monitor", monitor, MONITORS)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips, and its warnings about choices that are made here on purpose."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            for message in _EXPECTED_WARNINGS:
                warnings.filterwarnings("ignore", f".*{message}")
            yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)
