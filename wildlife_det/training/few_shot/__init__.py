"""Fitting a species classifier over a general detector, from a few labelled photos."""
