defaults:
  - wildlife_det_convert  # the options and their defaults, from wildlife_det/options
  - data: folder
  - _self_
