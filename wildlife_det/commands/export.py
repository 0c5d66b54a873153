"""Export weights for another runtime, and check that the export agrees with them.

Example:
  wildlife-det export weights=savanna
  wildlife-det export weights=outputs/my-run format=openvino precision=int8 data.root=my-animals

Options:
  weights=              a run folder, a .safetensors file, or savanna or seals
  format=onnx           onnx, openvino or tensorrt
  precision=fp32        fp32, fp16 or int8
  data.root=            labelled images, on whose validation split the two are compared; int8 needs them, and
                        calibrates on the train split (data options: wildlife-det audit --help)
  calibration_size=128  how many photos or tiles int8 calibrates on
  max_map_loss=0.03     with data.root, the export fails if it loses more mAP50-95 than this
  device=auto           where the export is run for the check; for tensorrt, the GPU that it is built for
  allow=[]              full names of your own components that the weights may build
  output=               a new folder (default: one under outputs/)

Writes parity.json and, only if the check passes, model.onnx, model.xml with model.bin, or model.engine.
"""

import logging
from pathlib import Path

from omegaconf import DictConfig

from wildlife_det.config.composition import plain
from wildlife_det.config.overrides import typed_keys
from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.export.formats import FORMATS
from wildlife_det.export.parity import LIMITS
from wildlife_det.export.pipeline import PARITY, Settings, export_detector
from wildlife_det.io.files import check_output_is_free, claim_output
from wildlife_det.labels.loading import load_data
from wildlife_det.weights.finding import find_weights
from wildlife_det.weights.storage import load_detector

logger = logging.getLogger(__name__)


def run(config: DictConfig) -> Path:
    """Export, and return the output folder."""
    typed = typed_keys(config.overrides)
    has_data = config.data.root is not None or config.data.download is not None
    settings = Settings(
        format=str(config.format).lower(),
        precision=str(config.precision).lower(),
        calibration_size=config.calibration_size,
        max_map_loss=config.max_map_loss,
        device=str(config.device),
    )
    _check(settings, typed, has_data=has_data)
    if config.output is not None:
        check_output_is_free(Path(config.output))
    detector, info = load_detector(find_weights(str(config.weights)), allow=config.allow)
    data = load_data(plain(config.data)) if has_data else None
    if data and settings.precision == "int8" and "train" not in data.splits:
        raise UserError(f"{data.root} has no train split to calibrate on. Add data.split_ratio=9:1 to split it anew.")

    folder = claim_output(config.output, "export", outside=data.root if data else None)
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


def _check(settings: Settings, typed: list[str], *, has_data: bool) -> None:
    check_choice("format", settings.format, FORMATS)
    check_choice("precision", settings.precision, LIMITS)
    check_number("calibration_size", settings.calibration_size, low=1, high=2048, whole=True)
    check_number("max_map_loss", settings.max_map_loss, low=0, high=1)
    if settings.precision == "int8" and not has_data:
        raise UserError("precision=int8 needs images to calibrate on. Give data.root= the data that was trained on.")
    for key in typed:
        if key == "calibration_size" and settings.precision != "int8":
            raise UserError(f"{key} has no effect with precision={settings.precision}. Leave it out.")
        if not has_data and key != "data.root" and key.startswith(("data.", "max_map_loss")):
            raise UserError(f"{key} has no effect without data.root=. Give both, or neither.")
    FORMATS[settings.format].choose_device(settings.device)
