"""The module and the data module under a plain Trainer."""

import re
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import timm
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from safetensors.torch import load_file
from torch.utils.data import DataLoader

from wildlife_det import DetectionModule, MovingAverage, Predictor, UserError, WildlifeDataModule, build, evaluate
from wildlife_det.labels.demo import write_scenes
from wildlife_det.models.backbones.csp_darknet import CSPDarknet
from wildlife_det.models.layers.blocks import C3
from wildlife_det.models.layers.convolution import Conv

pytestmark = [pytest.mark.usefixtures("cli"), pytest.mark.filterwarnings("ignore::UserWarning")]
RELEASED = Path(__file__).parents[1] / "released" / "format_1"


def quiet(**options):
    silent = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    return Trainer(**silent | options)


@pytest.fixture
def learnt(trained):
    return DetectionModule.load_from_checkpoint(trained.folder / "last.ckpt")


def test_the_code_of_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs" / "lightning.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)).replace("image_size=416", "image_size=64")
    write_scenes(Path("my-animals"), train=4, val=2)
    names = {}
    exec(code.replace("max_epochs=20", "max_epochs=1, limit_train_batches=1"), names)
    assert Predictor("best.safetensors").info.model["name"] == "yolov5s_se"
    assert next(iter(names["loader"]))[0].shape == (8, 64, 64, 3)


def test_a_module_takes_the_network_of_its_starting_weights(trained):
    module = DetectionModule(["seal"], weights=trained.folder, image_size=64)
    stem = "backbone.stem.0.weight"
    assert torch.equal(module.detector.state_dict()[stem], load_file(trained.weights)[stem])


def test_fit_test_and_save_with_lightnings_defaults(quick, scenes):
    module, data = build(*quick)
    trainer = Trainer(max_epochs=2, logger=CSVLogger("logs"))
    trainer.fit(module, datamodule=data)
    (tested,) = trainer.test(module, datamodule=data)
    assert (tested["test_images"], tested["test_threshold"]) == (6, pytest.approx(module.info.threshold))
    logged = pd.read_csv("logs/lightning_logs/version_0/metrics.csv").count()
    assert [logged[name] for name in ("loss", "loss_box", "lr", "val_loss", "val_loss_box", "map")] == [2] * 6
    assert logged["test_map"] == logged["test_loss"] == 1

    path = trainer.checkpoint_callback.best_model_path
    assert torch.load(path, weights_only=True)["hyper_parameters"]["class_names"] == list(data.class_names)
    DetectionModule.load_from_checkpoint(path).save_weights("best.safetensors")
    assert Predictor("best.safetensors").info == module.info
    torch.testing.assert_close(load_file("best.safetensors"), module.detector.state_dict(), check_stride=False)
    assert WildlifeDataModule.load_from_checkpoint(path).hparams == data.hparams


def test_validate_and_predict_agree_with_the_commands(learnt, trained, scenes):
    data, weights = WildlifeDataModule(scenes, image_size=96), learnt.save_weights("last.safetensors")
    (scores,) = quiet().validate(learnt, datamodule=data, verbose=False)
    last = trained.history.iloc[-1]
    for name in ("map", "f1", "threshold", "val_loss"):
        assert scores[name] == pytest.approx(last[name], abs=1e-4)
    assert Predictor(weights).info.threshold == last["threshold"]
    assert evaluate(f"weights={weights}", f"data.root={scenes}", "plots=false")["map"] == pytest.approx(
        last["map"], abs=1e-3
    )

    files = [each.sample.path for each in data.val_set]
    expected = [Predictor(weights)(file) for file in files]
    assert sum(map(len, expected)) > 3
    for source in ({"datamodule": data}, {"dataloaders": DataLoader(files, batch_size=4, collate_fn=list)}):
        found = [each for batch in quiet().predict(learnt, **source) for each in batch]
        for each, wanted in zip(found, expected, strict=True):
            assert each.boxes == pytest.approx(wanted.boxes, abs=0.1)
    boxes, class_scores = learnt.eval()(torch.rand(2, 3, 96, 96))
    assert (boxes.shape[::2], class_scores.shape[::2]) == ((2, 4), (2, 3))


def test_another_data_module_is_scored_by_its_own_labels_and_class_order(learnt, scenes, tmp_path):
    other = write_scenes(tmp_path / "other", train=2, val=9, seed=5)
    shutil.move(write_scenes(tmp_path / "more", train=0, val=5, seed=6) / "val", other / "test")
    weights = learnt.save_weights("last.safetensors")
    scores = [
        quiet().test(learnt, datamodule=WildlifeDataModule(data, image_size=size), verbose=False)[0]
        for data, size in ((other, 96), ({"root": other, "classes": ["wader", "tortoise", "grazer"]}, 32))
    ]
    expected = evaluate(f"weights={weights}", f"data.root={other}", "split=test", "plots=false")
    assert scores[0] == pytest.approx(scores[1])
    assert (scores[0]["test_images"], scores[0]["test_map"]) == (5, pytest.approx(expected["map"], abs=1e-3))
    assert expected["map"] > 0.05
    with pytest.raises(UserError, match="class_names"):
        quiet().fit(learnt, datamodule=WildlifeDataModule({"root": other, "classes": ["wader"]}, image_size=96))


@pytest.mark.parametrize("tile_size", [None, 128])
def test_the_validation_loss_knows_where_the_animals_are(learnt, scenes, tile_size):
    data = WildlifeDataModule(scenes, image_size=96)
    learnt.hparams["tile_size"] = tile_size and data.val_set[0].sample.width * 3 // 4
    right = list(data.val_set)
    wrong = list(data.val_set)
    for each, other in zip(wrong, right[1:] + right[:1], strict=True):
        each.photo = other.photo
    losses = [
        quiet().validate(learnt, DataLoader(photos, batch_size=4, collate_fn=list), verbose=False)[0]["val_loss"]
        for photos in (right, wrong)
    ]
    assert losses[0] < 0.8 * losses[1]


def test_resuming_from_a_checkpoint_ends_as_an_unbroken_fit_does(quick):
    def fit(**options):
        module, data = build(*quick, "model/head=anchor")
        every = ModelCheckpoint("saved", "{epoch}", auto_insert_metric_name=False, save_top_k=-1)
        trainer = quiet(max_epochs=3, callbacks=[MovingAverage(), every])
        trainer.fit(module, datamodule=data, **options)
        return trainer, module, data

    trainer, unbroken, data = fit()
    torch.testing.assert_close(fit(ckpt_path="saved/0.ckpt")[1].state_dict(), unbroken.state_dict(), atol=0, rtol=0)
    averaged = DetectionModule.load_from_checkpoint("saved/2.ckpt")
    torch.testing.assert_close(averaged.state_dict(), unbroken.state_dict(), atol=0, rtol=0)
    first = DetectionModule.load_from_checkpoint("saved/0.ckpt")
    tested = trainer.test(ckpt_path="saved/0.ckpt", datamodule=data, verbose=False)
    assert tested == quiet().test(first, datamodule=data, verbose=False)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"fast_dev_run": True}, 1),
        ({"max_steps": 3}, 3),
        ({"max_epochs": 2, "limit_train_batches": 1, "limit_val_batches": 0}, 2),
        ({"max_epochs": 1, "val_check_interval": 1, "precision": "bf16-mixed"}, 2),
        ({"max_epochs": -1, "max_steps": 1}, 1),
    ],
)
def test_lightnings_limits(quick, options, steps):
    module, data = build(*quick)
    trainer = quiet(**options)
    trainer.fit(module, datamodule=data)
    assert trainer.global_step == steps


def test_building_by_hand_from_parts_with_a_loader_of_ones_own(scenes):
    data = WildlifeDataModule(scenes, augment="aerial", image_size=64, tile_size=128, min_epoch_size=0)
    module = DetectionModule(
        data.class_names,
        backbone=partial(CSPDarknet, width=0.125, depth=0.33, stem=partial(Conv, kernel=3), block=C3),
        image_size=64,
        optimizer=partial(torch.optim.Adam, lr=0.002),
        scheduler=partial(torch.optim.lr_scheduler.StepLR, step_size=1, gamma=0.5),
    )
    quiet().validate(module, datamodule=data, verbose=False)
    quiet(fast_dev_run=True).fit(module, datamodule=data)
    trainer = quiet(max_epochs=2, limit_train_batches=1)
    trainer.fit(module, DataLoader(data.train_set, batch_size=2, shuffle=True, collate_fn=data.train_set.collate))
    assert (data.train_set.epoch, trainer.callback_metrics["lr"]) == (1, pytest.approx(0.0005))
    loaded = DetectionModule.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert Predictor(loaded.save_weights("by-hand.safetensors")).info.tile_size == 128
    with pytest.raises(UserError, match="top level of a module"):
        DetectionModule(["seal"], optimizer=lambda parameters: None)


def test_a_checkpoint_fetches_nothing_and_builds_only_what_is_allowed(trained, monkeypatch):
    checkpoint = torch.load(trained.folder / "last.ckpt")
    for part in ("optimizer", "scheduler", "model"):
        changed = checkpoint["hyper_parameters"] | {part: {"_target_": "os.mkdir", "_args_": ["ran"]}}
        torch.save(checkpoint | {"hyper_parameters": changed}, "changed.ckpt")
        with pytest.raises(UserError, match=re.escape("allow=[os.mkdir]")):
            DetectionModule.load_from_checkpoint("changed.ckpt")
    torch.save(checkpoint | {"extra": Path("an object")}, "changed.ckpt")
    with pytest.raises(UserError, match="more than tensors"):
        DetectionModule.load_from_checkpoint("changed.ckpt")

    create, asked = timm.create_model, []
    monkeypatch.setattr(
        timm, "create_model", lambda *a, **k: asked.append(k.get("pretrained", False)) or create(*a, **k)
    )
    default = DetectionModule(["seal"], image_size=64, initialise=False)
    assert default.hparams["model"]["backbone"]["pretrained"]
    saved = {"hyper_parameters": dict(default.hparams), "state_dict": default.state_dict()}
    torch.save(checkpoint | saved, "default.ckpt")
    DetectionModule.load_from_checkpoint("default.ckpt")
    assert set(asked) == {False}


def test_a_checkpoint_of_the_first_release_gives_its_best_weights():
    weights = DetectionModule.load_from_checkpoint(RELEASED / "run" / "last.ckpt").save_weights("again.safetensors")
    torch.testing.assert_close(load_file(weights), load_file(RELEASED / "run" / "best.safetensors"), atol=0, rtol=0)
    assert Predictor(weights).info.threshold == 0.48
    with pytest.raises(UserError, match="Keep it in its run folder"):
        DetectionModule.load_from_checkpoint(shutil.copy(RELEASED / "run" / "last.ckpt", "."))


def test_two_processes_with_lightnings_own_sampler_handling(learnt, tmp_path):
    data = WildlifeDataModule(
        write_scenes(tmp_path / "odd", train=8, val=7), image_size=96, batch_size=2, min_epoch_size=0
    )
    learnt.hparams["optimizer"]["lr"], learnt.hparams["tile_size"] = 1e-4, data.tile_size
    trainer = quiet(max_epochs=1, devices=2, strategy="ddp_spawn")
    trainer.fit(learnt, datamodule=data)
    together, threshold = dict(trainer.callback_metrics), learnt.info.threshold
    (alone,) = quiet().validate(learnt, datamodule=data, verbose=False)
    assert torch.load(trainer.checkpoint_callback.best_model_path)["global_step"] == 2
    assert (alone["images"], alone["threshold"]) == (7, pytest.approx(threshold))
    assert {name: float(together[name]) for name in alone} == pytest.approx(alone, abs=1e-3)
