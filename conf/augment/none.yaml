# Training samples are not varied. These are the defaults of wildlife_det/options/augment.py.
{}
