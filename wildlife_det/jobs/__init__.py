"""Resumable work over many files: the bodies of ``predict`` and ``census``."""
