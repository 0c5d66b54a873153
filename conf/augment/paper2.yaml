# Paper 2 names Mosaic, crop and scale, without values.
defaults:
  - none
  - _self_

mosaic: 1.0
scale: [0.5, 1.5]
crop: 0.1
