# A null leaves Optuna's default. Add the sampler's other arguments with +.
_target_: optuna.samplers.TPESampler
seed: null
n_startup_trials: 10
n_ei_candidates: 24
multivariate: null
prior_weight: null
consider_prior: null
consider_magic_clip: null
consider_endpoints: null
warn_independent_sampling: null
