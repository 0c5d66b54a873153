# @package _global_
# A species classifier over a general detector. Its options are in wildlife_det/options/few_shot.py.
defaults:
  - /wildlife_det_few_shot@model
  - _self_

image_size: 800  # the longer side of a photo, for a detector that takes any size
