"""The ``export`` command."""

import logging
from pathlib import Path

from wildlife_det.export.pipeline import export_weights
from wildlife_det.options import ExportOptions

logger = logging.getLogger(__name__)


def run(options: ExportOptions) -> Path:
    """Export, and return the output folder."""
    model, parity = export_weights(options)
    logger.info(f"The export agrees with the original on {parity['inputs']} {parity['compared_on']} inputs.")
    if "map_loss" in parity:
        before, after = parity["original"]["map"], parity["exported"]["map"]
        logger.info(f"mAP50-95 on {parity['images']} images: {before:.3f} before, {after:.3f} after.")
    logger.info(f"Wrote {model}")
    return model.parent
