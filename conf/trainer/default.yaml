# The defaults of wildlife_det/options/train.py.
{}
