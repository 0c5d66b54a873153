"""From a run's config and data to its Lightning objects."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from wildlife_det import __version__
from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.data.anchors import input_box_sizes
from wildlife_det.data.augment.settings import AugmentSettings
from wildlife_det.data.datamodule import WildlifeDataModule
from wildlife_det.labels.samples import LabelledData
from wildlife_det.labels.tile_size import choose_tile_size
from wildlife_det.training.hardware import loader_workers, resolve_trainer
from wildlife_det.training.module import DetectionModule
from wildlife_det.training.optimisation import Schedule
from wildlife_det.training.recorder import WholeCheckpoints
from wildlife_det.training.starting_point import pretrained_names, settle_anchors, starting_detector
from wildlife_det.weights.building import build, build_loss, named_components

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assembly:
    """What ``trainer.fit`` needs, and the names of the components that the run's weights will hold."""

    trainer: Trainer
    module: DetectionModule
    datamodule: WildlifeDataModule
    components: list[str]


def assemble(config: dict[str, Any], data: LabelledData, *, fingerprint: str, resuming: bool) -> Assembly:
    """Build everything, refusing bad options. The tile size and anchors that are chosen go into ``config``."""
    torch.manual_seed(config["seed"])
    model, image_size, train = config["model"], config["image_size"], data.splits["train"]
    detector = starting_detector(config, data.class_names, resuming=resuming)
    if config["tile_size"] == "auto":
        config["tile_size"] = choose_tile_size(train, image_size)
    info = ModelInfo(
        class_names=data.class_names,
        image_size=image_size,
        tile_size=config["tile_size"],
        model=model,
        provenance={"version": __version__, "seed": config["seed"], "data_fingerprint": fingerprint},
        nms_kind=model["nms"]["kind"],
        nms_overlap=model["nms"]["overlap"],
    )
    if info.tile_size is not None:
        logger.info(
            f"Photos are seen in tiles of {info.tile_size} px, at {image_size} px each (tile_size=null turns this off)."
        )
    if not resuming:
        settle_anchors(detector, config, input_box_sizes(train, image_size, info.tile_size))
    optimizer = build("optimizer", config["optimizer"], _partial_=True)
    _checked("optimizer", optimizer, {"params": [torch.zeros(1, requires_grad=True)]})
    module = DetectionModule(
        detector,
        build_loss(model),
        info,
        data.splits["val"],
        optimizer=optimizer,
        schedule=_checked("scheduler", Schedule, config["scheduler"]),
        pretrained_names=pretrained_names(detector, config),
        pretrained_rate=config["pretrained_rate"],
    )
    datamodule = WildlifeDataModule(
        data,
        augment=_checked("augment", AugmentSettings, config["augment"]),
        max_epochs=config["trainer"]["max_epochs"],
        workers=loader_workers(config["trainer"]) if config["workers"] == "auto" else config["workers"],
        **{
            name: config[name]
            for name in ("image_size", "tile_size", "batch_size", "seed", "cache_gb", "min_epoch_size")
        },
    )
    return Assembly(_trainer(config), module, datamodule, named_components(model))


def _trainer(config: dict[str, Any]) -> Trainer:
    options = resolve_trainer(config["trainer"])
    options["plugins"].append(WholeCheckpoints())
    callbacks = [build(f"callbacks.{name}", each) for name, each in config["callbacks"].items() if each is not None]
    ours = {
        "callbacks": callbacks,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "log_every_n_steps": 1,
        "use_distributed_sampler": False,
    }
    if taken := ours.keys() & options.keys():
        raise UserError(f"trainer.{min(taken)} is set by wildlife-det itself. Leave it out.")
    with quiet_lightning():
        return _checked("trainer", Trainer, options | ours)


def _checked(option: str, make: Any, values: dict[str, Any]) -> Any:
    """Call ``make`` with the options under ``option``, and explain what it refuses."""
    try:
        return make(**values)
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise UserError(f"An option under {option} is not valid: {' '.join(str(error).split())}") from error


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips and its warnings about choices that are made here on purpose."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            for message in (".*does not have many workers", ".*LeafSpec", ".*in eval mode", ".*`srun` command"):
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)
