"""Train a detector on labelled images.

    wildlife-det train data.root=my-animals
    wildlife-det train experiment=demo

Data
  data.root=FOLDER        images and labels in any usual format (data options: wildlife-det audit --help)
  data=NAME               or a data set to download: african_wildlife, voc
  augment=ground          aerial for straight-down photos; none, paper1, paper2
  image_size=320          the network's input side
  tile_size=auto          photo pixels per tile; null sees photos whole

Model
  model=compact           yolov5s, yolov5s_focus, yolov5s_se, yolov5s_gs, yolov3, yolov4, efficientdet_d0
  model/backbone=, model/neck=, model/head=, model/size=, model.levels=
  weights=                start from a run, a weights file or a bundled model, also with other classes
  freeze_backbone=false

Training
  trainer.max_epochs=40, batch_size=16, optimizer=adamw, optimizer.lr=, seed=0
  trainer.devices=1       more for DDP
  experiment=NAME         a ready set of options
  logger=wandb            also log to Weights & Biases
  resume=FOLDER           go on from a run's last finished epoch
  repeat=FOLDER           do a run again from its saved config
  output=FOLDER           by default a new folder under outputs/

Add -m to sweep, as in: wildlife-det train -m data.root=my-animals model=compact,yolov5s seed=0,1,2
"""

from omegaconf import DictConfig

from wildlife_det.config.composition import plain
from wildlife_det.config.overrides import typed_keys
from wildlife_det.training.run import Run, run_training
from wildlife_det.training.settings import settle_config


def run(config: DictConfig) -> Run:
    """Train, and return the finished run."""
    return run_training(settle_config(plain(config), typed_keys(config.overrides)))
