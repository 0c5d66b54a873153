defaults:
  - wildlife_det_profile  # the options and their defaults, from wildlife_det/options
  - model: compact
  - _self_
