defaults:
  - wildlife_det_export  # the options and their defaults, from wildlife_det/options
  - data: folder
  - _self_
