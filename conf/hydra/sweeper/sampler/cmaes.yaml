_target_: optuna.samplers.CmaEsSampler
seed: null
x0: null
sigma0: null
use_separable_cma: null
warn_independent_sampling: null
