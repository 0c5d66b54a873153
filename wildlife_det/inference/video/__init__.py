"""Tracking animals through a video."""
