"""An export from start to end. The model gets its name only once it has passed its check."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.export.formats import FORMATS
from wildlife_det.export.inputs import drawn_squares, squares_from
from wildlife_det.export.parity import LIMITS, compare_accuracy, compare_outputs, disagreements
from wildlife_det.export.quantisation import quantise
from wildlife_det.export.tracing import trace
from wildlife_det.inference.backends import Backend, open_backend
from wildlife_det.inference.backends.pytorch import TorchBackend
from wildlife_det.io.files import write_json
from wildlife_det.labels.samples import LabelledData
from wildlife_det.models.detector import Detector

PARITY = "parity.json"
_COMPARED_INPUTS = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of ``export``."""

    format: str
    precision: str
    calibration_size: int
    max_map_loss: float
    device: str


def export_detector(
    detector: Detector, info: ModelInfo, data: LabelledData | None, settings: Settings, folder: Path
) -> dict[str, Any]:
    """Write ``parity.json`` and, if it passed, the model. Returns what ``parity.json`` holds."""
    kind = FORMATS[settings.format]
    facts: dict[str, Any] = {"format": settings.format, "precision": settings.precision}
    logger.info(f"Exporting to {settings.format} in {settings.precision}.")
    graph = trace(detector, info.image_size, half=settings.precision == "fp16" and not kind.halves_weights)
    if settings.precision == "int8":
        assert data is not None
        squares = squares_from(data.splits["train"], info, settings.calibration_size)
        logger.info(f"Calibrating on {len(squares)} inputs from the train split.")
        graph = quantise(graph, squares, for_cpu=kind.for_cpu)
        facts["calibration_inputs"] = len(squares)

    try:
        with TemporaryDirectory(prefix=".partial-", dir=folder) as partial:
            path = Path(partial, kind.file_name)
            kind.write(graph, replace(info, provenance=info.provenance | {"export": facts}), path, settings.device)
            original = TorchBackend(detector, info)  # unfolded, so that folding is checked too
            parity = facts | _check(original, open_backend(path, device=settings.device), data, settings)
            write_json(folder / PARITY, parity)
            if parity["passed"]:
                for file in [*set(path.parent.iterdir()) - {path}, path]:  # last, the one that weights= looks for
                    file.rename(folder / file.name)
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}. Put that right, and export again.") from error
    return parity


def _check(original: Backend, exported: Backend, data: LabelledData | None, settings: Settings) -> dict[str, Any]:
    limits = LIMITS[settings.precision]
    if data is None:
        split, squares = "generated", drawn_squares(original.info.image_size, _COMPARED_INPUTS)
    else:
        split = next(name for name in ("val", "test", "train") if name in data.splits)
        squares = squares_from(data.splits[split], original.info, _COMPARED_INPUTS)
    figures = {"compared_on": split, "inputs": len(squares), **compare_outputs(original, exported, squares)}
    if data is not None and figures["score_error"] is not None:
        figures |= compare_accuracy(original, exported, data.splits[split], data.class_names)
    if "map_loss" in figures:
        limits = limits | {"map_loss": settings.max_map_loss}
    found = disagreements(figures, limits)
    return {"passed": not found, "disagreements": found, **figures, "limits": limits}
