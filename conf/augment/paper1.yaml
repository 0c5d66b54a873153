# Paper 1 gives the HSV values, and names the other steps without any.
defaults:
  - none
  - _self_

mosaic: 1.0
scale: [0.5, 1.5]
crop: 0.1
flip_horizontal: 0.5
rotation: 10.0
hue: 0.014
saturation: 0.65
value: 0.45
contrast: 0.2
noise: 0.1
cutout: 0.3
erasing: 0.1
