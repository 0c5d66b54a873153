defaults:
  - wildlife_det_predict  # the options and their defaults, from wildlife_det/options
  - _self_
