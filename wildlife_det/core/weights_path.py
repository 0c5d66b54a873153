"""What ``weights=`` may name."""

from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.core.run_folder import BEST_WEIGHTS

_NAMES_IN_FOLDER = (BEST_WEIGHTS, "model.onnx", "model.xml", "model.engine")


def find_weights(weights: str | Path) -> Path:
    """The model file meant by a file, or by a run or export folder."""
    path = Path(weights).expanduser()
    if path.is_file():
        return path
    for name in _NAMES_IN_FOLDER:
        if (path / name).is_file():
            return path / name
    cause = f"holds no {BEST_WEIGHTS} or exported model" if path.is_dir() else "does not exist"
    raise UserError(f"weights={weights} {cause}. Give a weights file, or a folder that train or export wrote.")
