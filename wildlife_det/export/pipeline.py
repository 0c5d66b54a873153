"""An export from start to end. The model gets its name only once it has passed its check."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.export.formats import FORMATS
from wildlife_det.export.inputs import generated_inputs, inputs_from
from wildlife_det.export.parity import LIMITS, compare_accuracy, compare_outputs, disagreements
from wildlife_det.export.quantisation import quantise
from wildlife_det.export.tracing import trace
from wildlife_det.inference.backends import Backend, open_backend
from wildlife_det.inference.backends.pytorch import TorchBackend
from wildlife_det.io.files import rename, write_json
from wildlife_det.io.outputs import check_output_is_free, claim_output
from wildlife_det.labels.loading import load_data
from wildlife_det.labels.samples import LabelledData
from wildlife_det.models.detector import Detector
from wildlife_det.options import ExportOptions
from wildlife_det.weights.finding import find_weights
from wildlife_det.weights.storage import load_detector

PARITY = "parity.json"
_COMPARED_INPUTS = 20
_ADVICE = {"int8": "Use precision=fp16, or calibrate on more typical images", "fp16": "Use precision=fp32"}

logger = logging.getLogger(__name__)


def export_weights(options: ExportOptions) -> tuple[Path, dict[str, Any]]:
    """Export and check a model, and return its file and what ``parity.json`` holds.

    Raises:
        UserError: The export disagrees with the original. Only ``parity.json`` is kept.
    """
    kind = FORMATS[options.format]
    kind.choose_device(options.device)
    if options.output is not None:
        check_output_is_free(Path(options.output))
    detector, info = load_detector(find_weights(options.weights), allow=options.allow)
    data = load_data(options.data) if options.data.is_given else None
    if data and options.precision == "int8" and "train" not in data.splits:
        raise UserError(f"{data.root} has no train split to calibrate on. Add data.split_ratio=9:1 to split it anew.")
    with claim_output(options.output, "export", outside=data.root if data else None) as folder:
        parity = _export(detector, info, data, options, folder)
    if not parity["passed"]:
        raise UserError(
            f"The export disagrees with the original, and was not kept: {'; '.join(parity['disagreements'])}"
            f" (see {folder / PARITY}). {_ADVICE.get(options.precision, 'Try another format=')}."
        )
    if "map_loss" in parity and parity["original"]["map"] < 0.05:
        logger.warning("The original finds almost none of these animals, so mAP says little. Check data.root=.")
    return folder / kind.file_name, parity


def _export(
    detector: Detector, info: ModelInfo, data: LabelledData | None, options: ExportOptions, folder: Path
) -> dict[str, Any]:
    """Write ``parity.json`` and, if it passed, the model. Returns what ``parity.json`` holds."""
    kind = FORMATS[options.format]
    facts: dict[str, Any] = {"format": options.format, "precision": options.precision}
    logger.info(f"Exporting to {options.format} in {options.precision}.")
    graph = trace(detector, info.image_size, half=options.precision == "fp16" and not kind.halves_weights)
    if options.precision == "int8":
        assert data is not None
        inputs = inputs_from(data.splits["train"], info, options.calibration_size)
        logger.info(f"Calibrating on {len(inputs)} inputs from the train split.")
        graph = quantise(graph, inputs, for_cpu=kind.for_cpu)
        facts["calibration_inputs"] = len(inputs)

    try:
        with TemporaryDirectory(prefix=".partial-", dir=folder) as partial:
            path = Path(partial, kind.file_name)
            kind.write(graph, replace(info, provenance=info.provenance | {"export": facts}), path, options.device)
            original = TorchBackend(detector, info)  # unfolded, so that folding is checked too
            parity = facts | _check(original, open_backend(path, device=options.device), data, options)
            write_json(folder / PARITY, parity)
            if parity["passed"]:
                for file in [*set(path.parent.iterdir()) - {path}, path]:  # last, the one that weights= looks for
                    rename(file, folder / file.name)
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}. Put that right, and export again.") from error
    return parity


def _check(original: Backend, exported: Backend, data: LabelledData | None, options: ExportOptions) -> dict[str, Any]:
    limits = LIMITS[options.precision]
    if data is None:
        split, inputs = "generated", generated_inputs(original.info.image_size, _COMPARED_INPUTS)
    else:
        split = next(name for name in ("val", "test", "train") if name in data.splits)
        inputs = inputs_from(data.splits[split], original.info, _COMPARED_INPUTS)
    metrics = {"compared_on": split, "inputs": len(inputs), **compare_outputs(original, exported, inputs)}
    if data is not None and metrics["score_error"] is not None:
        metrics |= compare_accuracy(original, exported, data.splits[split], data.class_names)
    if "map_loss" in metrics:
        limits = limits | {"map_loss": options.max_map_loss}
    found = disagreements(metrics, limits)
    return {"passed": not found, "disagreements": found, **metrics, "limits": limits}
