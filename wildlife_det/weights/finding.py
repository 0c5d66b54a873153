"""What ``weights=`` may name."""

from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.runs.folder import BEST_WEIGHTS

BUNDLED_FOLDER = Path(__file__).parents[1] / "bundled"
_NAMES_IN_FOLDER = (BEST_WEIGHTS, "model.onnx", "model.xml", "model.engine")


def find_weights(weights: str | Path) -> Path:
    """The model file meant by a file, a run or export folder, or the name of a bundled model."""
    path = Path(weights).expanduser()
    if path.is_file():
        return path
    for name in _NAMES_IN_FOLDER:
        if (path / name).is_file():
            return path / name
    bundled = {file.stem: file for file in sorted(BUNDLED_FOLDER.glob("*.safetensors"))}
    if str(weights) in bundled:
        return bundled[str(weights)]
    cause = f"holds no {BEST_WEIGHTS} or exported model" if path.is_dir() else "does not exist"
    raise UserError(
        f"weights={weights} {cause}. Give a weights file, a run folder or a bundled model ({', '.join(bundled)})."
    )
