defaults:
  - wildlife_det_census  # the options and their defaults, from wildlife_det/options
  - _self_
