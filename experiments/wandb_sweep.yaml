# A sweep that W&B runs: wandb sweep experiments/wandb_sweep.yaml, then the wandb agent command that it prints.
project: wildlife-det
program: wildlife_det
method: bayes
run_cap: 20
metric:
  name: map
  goal: maximize
parameters:
  experiment:
    value: demo  # for your own images, replace this parameter by data.root
  optimizer.lr:
    distribution: log_uniform_values
    min: 0.0005
    max: 0.02
  augment.mosaic:
    values: [0.0, 0.5, 1.0]
command:
  - ${interpreter}
  - -m
  - ${program}
  - train
  - logger=wandb
  - ${args}
