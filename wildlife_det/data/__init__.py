"""Feeding labelled images to torch: the data module, its data sets and augmentation."""
