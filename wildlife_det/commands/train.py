"""The ``train`` command."""

from wildlife_det.options import TrainOptions
from wildlife_det.training.run import Run, run_training


def run(options: TrainOptions) -> Run:
    """Train, and return the finished run."""
    return run_training(options)
