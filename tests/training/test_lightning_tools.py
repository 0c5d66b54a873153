"""The module and the data module with Lightning's own tools, and with a user's subclass, loaders and transforms."""

import albumentations
import pytest
import torch
from hydra.utils import instantiate
from lightning import Trainer
from lightning.pytorch.callbacks import BackboneFinetuning
from lightning.pytorch.tuner import Tuner
from torch.utils.data import DataLoader

from wildlife_det import DetectionModule, Predictor, UserError, WildlifeDataModule, build
from wildlife_det.io.images import read_photo

pytestmark = [pytest.mark.usefixtures("cli"), pytest.mark.filterwarnings("ignore::UserWarning")]


def short(**options):
    silent = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False, "accelerator": "cpu"}
    return Trainer(**silent | {"max_epochs": 1, "num_sanity_val_steps": 0} | options)


def test_backbone_finetuning_unfreezes_the_backbone_under_the_default_schedule(quick):
    module, data = build(*quick)
    stem = next(module.backbone.parameters())
    first = stem.clone()
    for epochs in (1, 2):
        short(max_epochs=epochs, limit_val_batches=0, callbacks=[BackboneFinetuning(1)]).fit(module, datamodule=data)
        assert torch.equal(stem, first) == (epochs == 1)


def test_the_rate_that_the_tuner_finds_is_trained_with(quick):
    module, data = build(*quick, "batch_size=1", scheduler=None)
    trainer = short(limit_val_batches=0)
    found = Tuner(trainer).lr_find(module, datamodule=data, num_training=15, max_lr=1e-3, early_stop_threshold=None)
    trainer.fit(module, datamodule=data)
    assert trainer.callback_metrics["lr"] == pytest.approx(found.suggestion())


def test_a_subclass_has_its_own_plateau_scheduler_stepped_once_an_epoch(quick):
    class Own(DetectionModule):
        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), lr=0.01)
            scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "monitor": "val_loss"}}

    module, data = build(*quick)
    trainer = short(max_epochs=2, limit_train_batches=1)
    trainer.fit(Own(**module.hparams), datamodule=data)
    assert trainer.lr_scheduler_configs[0].scheduler.last_epoch == 2


def test_weights_trained_on_a_loader_of_tiles_predict_in_tiles(quick, scenes):
    data = WildlifeDataModule(scenes, image_size=64, tile_size=128, batch_size=2)
    module = DetectionModule(data.class_names, model=build(*quick)[0].hparams["model"], image_size=64)
    short(limit_train_batches=1).fit(module, data.train_dataloader())
    assert Predictor(module.save_weights("tiled.safetensors")).info.tile_size == 128


def test_predict_takes_batches_as_torchvision_makes_them(trained, scenes):
    module, file = DetectionModule.load_from_checkpoint(trained.folder / "last.ckpt"), min(scenes.glob("val/images/*"))
    pixels = read_photo(file).pixels
    ((found,),) = short().predict(module, DataLoader([(torch.tensor(pixels).permute(2, 0, 1) / 255, 0)]))
    expected = Predictor(module.save_weights("last.safetensors"))(pixels)
    assert len(expected)
    assert found.boxes == pytest.approx(expected.boxes, abs=0.1)


def test_a_data_module_takes_transforms_alone_and_a_hydra_config(scenes):
    flip = {"_target_": "albumentations.VerticalFlip", "p": 1}
    config = {"_target_": "wildlife_det.WildlifeDataModule", "augment": {"scale": [1, 1], "transforms": [flip]}}
    plain = WildlifeDataModule(scenes, augment=None).train_set[0][0]
    for data in (
        WildlifeDataModule(scenes, augment=albumentations.Compose([albumentations.VerticalFlip(p=1)])),
        instantiate(config, data=scenes),
    ):
        assert (data.train_set[0][0] == plain[::-1]).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda module, data: short(precision="bf16-true").fit(module, data), "bf16-mixed"),
        (lambda module, data: short().validate(module, data.train_dataloader()), "val_set"),
        (lambda module, data: Predictor(module), "save_weights"),
        (lambda module, data: DetectionModule.load_from_checkpoint(module.save_weights("a.safetensors")), "weights="),
        (lambda module, data: DetectionModule(data.class_names, model={"width": 0.25}), "wildlife_det.build"),
    ],
)
def test_a_mistake_names_its_fix(quick, call, cause):
    with pytest.raises(UserError, match=cause):
        call(*build(*quick))
