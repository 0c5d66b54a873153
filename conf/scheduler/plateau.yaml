_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
monitor: map
factor: 0.3
patience: 3  # validations without a better value
