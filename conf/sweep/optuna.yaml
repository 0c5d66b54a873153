# @package _global_
# With -m: an Optuna search over the ranges that you type, as in 'optimizer.lr=tag(log,interval(0.0003,0.01))'.
defaults:
  - override /hydra/sweeper: optuna

sweep:
  objective: map  # a score or a cost; a list such as [map,latency_ms] searches for the best trade-offs
hydra:
  sweeper:
    sampler:
      seed: 0
