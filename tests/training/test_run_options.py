"""Loggers, schedulers, callbacks and transforms through ``train``, and what can go wrong around a run."""

import errno
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import timm
import torch
from safetensors.torch import load_file

from wildlife_det import UserError, train
from wildlife_det.training.progress import Progress

OWN_CODE = """
import albumentations
from lightning import Callback
from lightning.pytorch.loggers import Logger

class Invert(albumentations.ImageOnlyTransform):
    def apply(self, image, **_):
        return 255 - image

class Extra(Callback):
    def on_train_epoch_end(self, trainer, module):
        if trainer.current_epoch == 0:
            module.log("first_only", 0.1)

    def on_validation_epoch_end(self, trainer, module):
        module.log("checked", 7.0)

class Memory(Logger):
    name, version, seen = "memory", 0, set()

    def log_hyperparams(self, params):
        self.seen.update(params)

    def log_metrics(self, metrics, step=None):
        self.seen.update(metrics)
"""


def test_own_logger_callback_and_transform(cli, quick, monkeypatch, request):
    monkeypatch.setattr(sys, "path", list(sys.path))
    request.addfinalizer(lambda: sys.modules.pop("own_code", None))
    files = {
        "own_code.py": OWN_CODE,
        "logger/memory.yaml": "_target_: own_code.Memory",
        "augment/inverted.yaml": "transforms: [{_target_: own_code.Invert}, {_target_: albumentations.Blur}]",
    }
    for name, text in files.items():
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        Path("own", name).write_text(text)
    options = (
        "--config-dir own logger=memory augment=inverted trainer.max_epochs=2 trainer.check_val_every_n_epoch=2"
        " +callbacks.extra._target_=own_code.Extra callbacks.early_stopping.monitor=checked"
        " +callbacks.rates._target_=lightning.pytorch.callbacks.LearningRateMonitor output=run"
    )
    assert "Training on the CPU in " in cli("train", *quick, *options.split(), "trainer.accelerator=cpu").out
    assert {"first_only", "checked", "map", "val_loss", "image_size", "batch_size"} <= sys.modules[
        "own_code"
    ].Memory.seen
    assert "allow=[own_code." in cli("train", "resume=run", "trainer.max_epochs=4", status=1).err
    cli("train", "--config-dir", "own", "resume=run", "allow=[own_code.Extra]", "trainer.max_epochs=4")
    history = pd.read_csv("run/history.csv").fillna(-1)
    assert history["first_only"].tolist() == [0.1, -1, -1, -1]
    assert history["checked"].tolist() == [-1, 7, -1, 7]
    assert (history["val_loss"] > 0).tolist() == (history["map"] >= 0).tolist() == [False, True, False, True]
    assert (history["lr-AdamW/pg1"] > 0).all()


def test_the_csv_logger_and_a_plateau_that_survives_a_resume(cli, quick):
    options = [*quick, "logger=csv", "scheduler=plateau", "scheduler.patience=1", "+scheduler.threshold=9"]
    options += ["+scheduler.threshold_mode=abs"]
    train(*options, "trainer.max_epochs=2", "output=run")
    history = train("resume=run", "trainer.max_epochs=3").history
    assert history["lr"].tolist() == pytest.approx([0.003, 0.003, 0.0009])
    assert pd.read_csv("run/csv/version_0/metrics.csv")["map"].count() == 2


def test_tensorboard_and_one_cycle_in_a_run_that_is_made_longer(cli, quick):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(*quick, "logger=tensorboard", "scheduler=one_cycle", "trainer.max_epochs=1", "output=run")
    history = train("resume=run", "trainer.max_epochs=3").history
    assert history["lr"][1] == pytest.approx(0.0004, rel=0.01)  # step 4 of a cycle of 6, which peaks at 0.003
    logged = events.EventAccumulator("run/tensorboard").Reload().Scalars("loss_box")
    assert [each.value for each in logged] == pytest.approx(history["loss_box"].tolist())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("logger=csv +logger.colour=red", "colour"),
        ("+logger._target_=no.such.Logger", "Cannot build logger"),
        ("callbacks.early_stopping.monitor=mAP", "Choose from: map"),
        ("scheduler=plateau scheduler.monitor=mAP", "Choose from: map"),
        ("scheduler.shape=round", "cosine, linear"),
        ("+optimizer.speed=1", "under optimizer"),
    ],
)
def test_bad_options_are_refused_before_a_folder_is_made(cli, quick, options, message):
    assert message in cli("train", *quick, *options.split(), "output=run", status=1).err
    assert not Path("run").exists()


@pytest.mark.parametrize("first_lost", ["config.yaml", "last.ckpt", "metrics.json"])
def test_a_full_disk_is_one_line_and_the_run_can_be_finished(cli, quick, monkeypatch, first_lost):
    write, lost = Path.write_bytes, []

    def fill_up(path, content):
        if lost or path.name.endswith(first_lost):
            lost.append(write(path, content[:10]))
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    command = ["train", *quick, "trainer.max_epochs=1", "output=run"]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        (error,) = cli(*command, status=1).err.splitlines()
    assert "space" in error
    cli(*(["train", "resume=run"] if "resume=run" in error else command))
    assert len(pd.read_csv("run/history.csv")) == 1 and Path("run/metrics.json").exists()


def test_a_running_run_cannot_be_resumed_beside_itself(cli, quick, monkeypatch):
    refusals = []

    def resume_meanwhile(*_):
        with ThreadPoolExecutor(1) as pool:
            refusals.append(pool.submit(train, "resume=run").exception())

    monkeypatch.setattr(Progress, "on_train_epoch_end", resume_meanwhile)
    train(*quick, "trainer.max_epochs=1", "output=run")
    train("resume=run", "trainer.max_epochs=2")
    assert [isinstance(each, UserError) and "in use" in str(each) for each in refusals] == [True, True]


def test_the_default_backbone_trains_with_its_early_layers_frozen(cli, scenes, monkeypatch):
    """The download is replaced by a file, so that the test needs no network."""
    name, create = "mobilenetv4_conv_small.e2400_r224_in1k", timm.create_model
    torch.save(start := create(name).state_dict(), "imagenet.pth")
    overlay = {"file": "imagenet.pth"}
    monkeypatch.setattr(timm, "create_model", lambda *a, **k: create(*a, **k, pretrained_cfg_overlay=overlay))
    run = train(f"data.root={scenes}", "image_size=64", "min_epoch_size=0", "trainer.max_epochs=1", "plots=false")
    after = {key.removeprefix("backbone.network."): value for key, value in load_file(run.weights).items()}
    for frozen in ("conv_stem.weight", "blocks.1.0.conv.weight", "blocks.1.0.bn1.running_var"):
        assert torch.equal(after[frozen], start[frozen])
    trained = "blocks.3.0.dw_mid.conv.weight"
    assert 0 < (after[trained] - start[trained]).abs().max() < 0.001
