"""One training run, from its config to a finished folder."""

import json
import logging
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch.multiprocessing import ProcessRaisedException

from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.evaluation.metrics import SCORE_FLOOR, Evaluation, evaluate_images
from wildlife_det.evaluation.plots import plot_history, plot_training_samples
from wildlife_det.evaluation.report import save_figure, summary, write_report
from wildlife_det.evaluation.scoring import detect_samples
from wildlife_det.inference.predictor import Predictor
from wildlife_det.io.files import check_output_is_free, claim_output, write_json
from wildlife_det.labels.loading import data_record, load_data, names_by_split
from wildlife_det.labels.splits.lineage import hold_out_unseen, lineage_record, read_digests
from wildlife_det.models.profiling import profile_detector
from wildlife_det.runs import provenance as record
from wildlife_det.runs.folder import BEST_WEIGHTS, CHECKPOINT, DATA_RECORD, HISTORY, METRICS, read_run
from wildlife_det.training.assembly import Assembly, assemble, quiet_lightning
from wildlife_det.training.hardware import is_launched, is_main_process
from wildlife_det.training.module import MONITORS
from wildlife_det.training.recorder import Recorder, read_checkpoint
from wildlife_det.training.wandb_logging import check_logger, log_results, wandb_logger
from wildlife_det.weights.finding import find_weights
from wildlife_det.weights.storage import load_detector

_OUT_OF_MEMORY = "The GPU ran out of memory. Train again with a lower batch_size or image_size."

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path

    @property
    def weights(self) -> Path:
        """The weights of the best epoch."""
        return self.folder / BEST_WEIGHTS

    @property
    def metrics(self) -> dict[str, Any]:
        """Their validation figures."""
        return json.loads((self.folder / METRICS).read_text(encoding="utf-8"))

    @property
    def history(self) -> pd.DataFrame:
        """A row per epoch."""
        return pd.read_csv(self.folder / HISTORY)


def run_training(config: dict[str, Any]) -> Run:
    """Train by a settled config. Everything that can be checked is checked before the folder is made."""
    check_number("optimizer.lr", config["optimizer"]["lr"], low=0)
    stopping = config["callbacks"].get("early_stopping") or {}
    check_choice("callbacks.early_stopping.monitor", stopping.get("monitor", "map"), MONITORS)
    check_logger(config["logger"])
    folder = Path(config["output"] or "").expanduser()
    checkpoint = _checkpoint_to_resume(folder) if config["resume"] else None
    state = read_checkpoint(checkpoint) if checkpoint else {"stopped_early": False, "finished_epochs": 0}
    trained = bool(state["stopped_early"] or state["finished_epochs"] >= config["trainer"]["max_epochs"])
    if trained and read_run(folder)[1]["status"] == "finished":
        more = "" if state["stopped_early"] else "give a higher trainer.max_epochs, or "
        logger.info(f"The run in {folder} has finished. To train on, {more}start a new run with it as weights=.")
        return Run(folder)
    if config["output"] is not None and not config["resume"] and not is_launched():
        check_output_is_free(Path(config["output"]))

    data = load_data(config["data"], for_training=True)
    facts = data_record(data)
    _check_same_data(config, facts["fingerprint"])
    inherited = _seen_before(config)
    data = hold_out_unseen(data, inherited)
    facts |= {"splits": names_by_split(data), **lineage_record(data, inherited)}
    if config["data"]["root"] is not None:
        config["data"]["root"] = str(Path(config["data"]["root"]).expanduser().resolve())
    parts = assemble(config, data, fingerprint=facts["fingerprint"], resuming=checkpoint is not None)
    if not is_main_process():
        _fit(parts, folder, checkpoint, trained=trained)
        return Run(folder)

    if not config["resume"]:
        folder = claim_output(config["output"], "train", outside=data.root)
        write_json(folder / DATA_RECORD, facts)
        record.start_record(folder, config, data_fingerprint=facts["fingerprint"])
    record.write_config(folder, config | {"output": str(folder), "resume": None})
    logger.info(f"Writing to {folder}")
    with _recording_status(folder), wandb_logger(config, folder) as tracker:
        if config["plots"] and checkpoint is None:
            save_figure(
                plot_training_samples(parts.datamodule.first_batch()[:16], data.class_names), folder / "train_batch.png"
            )
        parts.trainer.logger = tracker
        _fit(parts, folder, checkpoint, trained=trained)
        evaluation = _report(parts, config, folder)
        if tracker is not None:
            log_results(tracker, evaluation, folder)
    logger.info(summary(evaluation.metrics))
    logger.info(f"Wrote {folder}. Use it as weights= in predict, evaluate, census or export.")
    return Run(folder)


def _checkpoint_to_resume(folder: Path) -> Path | None:
    """None for a run that was stopped in its first epoch, and so starts again."""
    if (folder / CHECKPOINT).exists():
        return folder / CHECKPOINT
    if (folder / METRICS).exists() or ((folder / HISTORY).exists() and len(Run(folder).history) > 1):
        raise UserError(f"{folder} has no {CHECKPOINT} to resume from. Start a new run with that folder as weights=.")
    return None


def _seen_before(config: dict[str, Any]) -> set[str]:
    """The digests of the images that the starting weights were trained on."""
    if config["resume"]:
        return read_digests(Path(config["resume"]), "inherited")
    return set() if config["weights"] is None else read_digests(find_weights(config["weights"]).parent)


def _check_same_data(config: dict[str, Any], fingerprint: str) -> None:
    earlier = config["resume"] or config["repeat"]
    if earlier and read_run(Path(earlier))[1]["data_fingerprint"] != fingerprint:
        raise UserError(
            f"The images or labels have changed since the run in {earlier}. Restore them, or start a new run;"
            " weights= carries over what that one learnt."
        )


def _fit(parts: Assembly, folder: Path, checkpoint: Path | None, *, trained: bool) -> None:
    if trained:
        return
    parts.trainer.callbacks.append(Recorder(folder))  # type: ignore[attr-defined]
    try:
        with quiet_lightning():
            parts.trainer.fit(parts.module, datamodule=parts.datamodule, ckpt_path=checkpoint)
    except SystemExit:
        if parts.trainer.interrupted:  # Lightning turns Ctrl-C into an exit, which would also end a notebook's kernel
            raise KeyboardInterrupt from None
        raise
    except torch.OutOfMemoryError as error:
        raise UserError(_OUT_OF_MEMORY) from error
    except ProcessRaisedException as error:  # all that is left of another process's error is its printed form
        if mistake := re.search(r"errors\.UserError: (.*)", str(error)):
            raise UserError(mistake[1]) from error
        if "OutOfMemoryError" in str(error):
            raise UserError(_OUT_OF_MEMORY) from error
        raise


@contextmanager
def _recording_status(folder: Path) -> Iterator[None]:
    record.update_record(folder, status="running", error=None)
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        record.update_record(folder, status="interrupted")
        logger.info(f"To go on from the last finished epoch: wildlife-det train resume={shlex.quote(str(folder))}")
        raise
    except Exception as error:
        record.update_record(folder, status="failed", error=str(error))
        raise
    record.update_record(folder, status="finished")


def _report(parts: Assembly, config: dict[str, Any], folder: Path) -> Evaluation:
    """Score the saved weights as ``evaluate`` would, and note what the run cost."""
    run, device = Run(folder), str(parts.trainer.strategy.root_device)
    predictor = Predictor(run.weights, threshold=SCORE_FLOOR, device=device, allow=parts.components)
    detector, info = load_detector(run.weights, allow=parts.components)
    evaluation = evaluate_images(detect_samples(predictor, parts.module.val_samples), info.class_names, info.threshold)
    write_report(evaluation, folder, plots=config["plots"])
    history = run.history
    if config["plots"]:
        save_figure(plot_history(history), folder / "history.png")
    cost = profile_detector(detector, info.image_size, device=device, seconds=0.3)
    cost |= {"epochs": len(history), "train_seconds": round(float(history["seconds"].sum()), 1)}
    record.update_record(folder, best_epoch=info.provenance["epoch"], cost=cost)
    return evaluation
