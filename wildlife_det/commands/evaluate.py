"""Score weights, or any detector's predictions, against labels.

  wildlife-det evaluate weights=outputs/my-run data.root=my-animals
  wildlife-det evaluate predictions=megadetector.json data.root=my-animals any_class=true

data.root=FOLDER   images and labels (data options: wildlife-det audit --help)
split=val          train, val, test or all
weights=           a run folder, a weights file, an exported model or a bundled model
predictions=FILE   or our detections.csv, COCO results or MegaDetector JSON
threshold=null     for precision, recall and counts; by default that of the weights, or else the best
any_class=false    true scores the boxes whatever their class
tile_size=auto     photo pixels per tile; null sees photos whole
device=auto
plots=true
output=FOLDER      by default a new folder under outputs/
"""

import logging
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from wildlife_det.config.composition import plain
from wildlife_det.config.overrides import typed_keys
from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.evaluation.metrics import evaluate_images
from wildlife_det.evaluation.report import summary, write_report
from wildlife_det.evaluation.scoring import align_classes
from wildlife_det.evaluation.sources import score_predictions, score_weights
from wildlife_det.io.files import check_output_is_free, claim_output

logger = logging.getLogger(__name__)


def run(config: DictConfig) -> dict[str, Any]:
    """Evaluate, and return what ``metrics.json`` holds."""
    options, typed = plain(config), typed_keys(config.overrides)
    if (config.weights is None) == (config.predictions is None):
        raise UserError("evaluate needs either weights= or predictions=. See: wildlife-det evaluate --help")
    if config.threshold is not None:
        check_number("threshold", config.threshold, low=0, high=1)
    for flag in ("any_class", "plots"):
        check_choice(flag, config[flag], (True, False))
    if config.output is not None:
        check_output_is_free(Path(config.output))
    data, images, threshold = (score_weights if config.predictions is None else score_predictions)(options, typed)
    evaluation = evaluate_images(*align_classes(images, data.class_names, any_class=config.any_class), threshold)
    folder = claim_output(config.output, "evaluate", outside=data.root)
    write_report(evaluation, folder, plots=config.plots)
    logger.info(summary(evaluation.metrics))
    if threshold is None:
        logger.info("That threshold is the best for these very images, which flatters F1 and the count a little.")
    logger.info(f"Wrote {folder}")
    return evaluation.metrics
