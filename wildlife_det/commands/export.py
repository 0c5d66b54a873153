"""The ``export`` command."""

import logging
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.export.formats import FORMATS
from wildlife_det.export.pipeline import PARITY, Settings, export_detector
from wildlife_det.io.files import check_output_is_free, claim_output
from wildlife_det.labels.loading import load_data
from wildlife_det.options import ExportOptions
from wildlife_det.weights.finding import find_weights
from wildlife_det.weights.storage import load_detector

logger = logging.getLogger(__name__)


def run(options: ExportOptions) -> Path:
    """Export, and return the output folder."""
    settings = Settings(
        format=options.format,
        precision=options.precision,
        calibration_size=options.calibration_size,
        max_map_loss=options.max_map_loss,
        device=str(options.device),
    )
    FORMATS[settings.format].choose_device(settings.device)
    if options.output is not None:
        check_output_is_free(Path(options.output))
    detector, info = load_detector(find_weights(str(options.weights)), allow=options.allow)
    data = load_data(options.data) if options.data.is_given else None
    if data and settings.precision == "int8" and "train" not in data.splits:
        raise UserError(f"{data.root} has no train split to calibrate on. Add data.split_ratio=9:1 to split it anew.")

    folder = claim_output(options.output, "export", outside=data.root if data else None)
    parity = export_detector(detector, info, data, settings, folder)
    if not parity["passed"]:
        advice = {"int8": "Use precision=fp16, or calibrate on more typical images", "fp16": "Use precision=fp32"}
        raise UserError(
            f"The export disagrees with the original, and was not kept: {'; '.join(parity['disagreements'])}"
            f" (see {folder / PARITY}). {advice.get(settings.precision, 'Try another format=')}."
        )
    logger.info(f"The export agrees with the original on {parity['inputs']} {parity['compared_on']} inputs.")
    if "map_loss" in parity:
        before, after = parity["original"]["map"], parity["exported"]["map"]
        logger.info(f"mAP50-95 on {parity['images']} images: {before:.3f} before, {after:.3f} after.")
        if before < 0.05:
            logger.warning("The original finds almost none of these animals, so mAP says little. Check data.root=.")
    logger.info(f"Wrote {folder / FORMATS[settings.format].file_name}")
    return folder
