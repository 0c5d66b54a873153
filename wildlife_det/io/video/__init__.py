"""Decoding and encoding video. Loaded only when a video is met."""
