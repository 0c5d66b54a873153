name: optuna
best_params:
  optimizer.weight_decay: 0.05939321535345923
best_value: 0.0
