"""The ``evaluate`` command."""

import logging
from pathlib import Path
from typing import Any

from wildlife_det.evaluation.metrics import evaluate_images
from wildlife_det.evaluation.report import summary, write_report
from wildlife_det.evaluation.scoring import align_classes
from wildlife_det.evaluation.sources import score_predictions, score_weights
from wildlife_det.io.files import check_output_is_free, claim_output
from wildlife_det.options import EvaluateOptions

logger = logging.getLogger(__name__)


def run(options: EvaluateOptions) -> dict[str, Any]:
    """Evaluate, and return what ``metrics.json`` holds."""
    if options.output is not None:
        check_output_is_free(Path(options.output))
    data, images, threshold = (score_weights if options.predictions is None else score_predictions)(options)
    evaluation = evaluate_images(*align_classes(images, data.class_names, any_class=options.any_class), threshold)
    folder = claim_output(options.output, "evaluate", outside=data.root)
    write_report(evaluation, folder, plots=options.plots)
    logger.info(summary(evaluation.metrics))
    if threshold is None:
        logger.info("That threshold is the best for these very images, which flatters F1 and the count a little.")
    logger.info(f"Wrote {folder}")
    return evaluation.metrics
