"""Detections on disk, ours and other detectors'."""
