"""The ``train`` command."""

from wildlife_det.options import TrainOptions
from wildlife_det.training.few_shot.run import fit_few_shot
from wildlife_det.training.run import Run, run_training


def run(options: TrainOptions) -> Run:
    """Train, and return the finished run."""
    return fit_few_shot(options) if options.is_few_shot else run_training(options)
