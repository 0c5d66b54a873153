# The settings of a search. Choose it with sweep=optuna.
defaults:
  - sampler: tpe
  - _self_

_target_: optuna.Study
n_trials: 20  # trials in a round
n_jobs: 1  # trials sampled at once; raise it with a submitit launcher
params: null  # ranges to search, besides those that are typed
custom_search_space: null  # the full name of a function(config, trial) that suggests more
storage: null  # a database URL; null is optuna.db in the sweep's folder
study_name: null  # null is the sweep's name
direction: null  # follows from sweep.objective
max_failure_rate: 1.0  # a search always continues after a failed trial
