"""Counting each animal once."""
