# Rises to optimizer.lr and falls again, over the whole run.
_target_: torch.optim.lr_scheduler.OneCycleLR
pct_start: 0.3
