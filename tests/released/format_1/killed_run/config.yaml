image_size: 96
tile_size: null
batch_size: 8
min_epoch_size: 256
seed: 0
weights: null
transfer: all
freeze_backbone: false
freeze_to_stride: 8
pretrained_rate: 0.15
fit_anchors: auto
workers: auto
cache_gb: 2.0
plots: false
allow: []
resume: null
repeat: null
output: killed_run
data:
  root: /survey/scenes
  format: auto
  classes: null
  rename: []
  unlabelled: auto
  split_ratio: null
  split_seed: 0
  keep_splits: false
  group_by: null
  group_pattern: null
  download: null
model:
  name: compact
  levels:
  - 3
  - 4
  - 5
  activation: relu
  box_loss: ciou
  nms:
    kind: iou
    overlap: 0.6
  width: 0.06
  depth: 0.33
  backbone:
    _target_: wildlife_det.models.backbones.csp_darknet.CSPDarknet
    pool_first: false
    repeats:
    - 3
    - 6
    - 9
    - 3
    - 3
    se_ratio: null
    width: 0.06
    depth: 0.33
    activation: relu
    stem:
      _target_: wildlife_det.models.layers.convolution.Conv
      _partial_: true
      kernel: 6
    block:
      _target_: wildlife_det.models.layers.blocks.C3
      _partial_: true
    pool:
      _target_: wildlife_det.models.layers.context.SPPF
      _partial_: true
  neck:
    _target_: wildlife_det.models.necks.pyramid.PAN
    channels: 16
    se_ratio: null
    width: 0.06
    depth: 0.33
    activation: relu
    conv:
      _target_: wildlife_det.models.layers.convolution.Conv
      _partial_: true
    block:
      _target_: wildlife_det.models.layers.blocks.C3
      _partial_: true
  head:
    _target_: wildlife_det.models.heads.anchor_free.AnchorFreeHead
    channels: 24
    layers: 2
    kernel: 3
    bins: 16
    width: 0.06
    activation: relu
    loss:
      _target_: wildlife_det.losses.anchor_free.AnchorFreeLoss
      box: ciou
      box_gain: 5.0
      class_gain: 1.0
      distribution_gain: 1.0
      top_cells: 10
      score_power: 0.5
      iou_power: 6.0
    conv:
      _target_: wildlife_det.models.layers.convolution.SeparableConv
      _partial_: true
augment:
  mosaic: 0.5
  mosaic_off: 0.2
  mosaic_scale: 0.7
  scale:
  - 0.6
  - 1.3
  stretch: 0.15
  crop: 0.1
  empty_tiles: 0.2
  flip_horizontal: 0.5
  flip_vertical: 0.0
  quarter_turns: 0.0
  rotation: 0.0
  hue: 0.015
  saturation: 0.5
  value: 0.3
  contrast: 0.2
  noise: 0.03
  cutout: 0.1
  erasing: 0.0
optimizer:
  _target_: torch.optim.AdamW
  lr: 0.01
  weight_decay: 0.05
  betas:
  - 0.9
  - 0.99
scheduler:
  shape: cosine
  warmup: 0.05
  final: 0.02
trainer:
  max_epochs: 12
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: auto
  gradient_clip_val: 10.0
  accumulate_grad_batches: 1
  check_val_every_n_epoch: 4
  deterministic: false
callbacks:
  ema:
    _target_: wildlife_det.training.averaging.MovingAverage
    decay: 0.9995
  early_stopping:
    _target_: lightning.pytorch.callbacks.EarlyStopping
    monitor: map
    mode: max
    patience: 30
  progress:
    _target_: wildlife_det.training.progress.Progress
logger: {}
overrides:
- data.root=scenes
- model/backbone=csp_darknet
- model.width=0.06
- model.neck.channels=16
- model.head.channels=24
- image_size=96
- batch_size=8
- optimizer.lr=0.01
- plots=false
- min_epoch_size=256
- trainer.max_epochs=12
- trainer.check_val_every_n_epoch=4
- output=killed_run
config_dir: null
