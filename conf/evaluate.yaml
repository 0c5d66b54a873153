defaults:
  - wildlife_det_evaluate  # the options and their defaults, from wildlife_det/options
  - data: folder
  - sweep: null
  - _self_
