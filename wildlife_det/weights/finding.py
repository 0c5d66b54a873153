"""What ``weights=`` may name."""

import shutil
from importlib.util import find_spec
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.runs.folder import BEST_WEIGHTS
from wildlife_det.weights.downloads import TENSORS, fetch_model

BUNDLED_FOLDER = Path(__file__).parents[1] / "bundled"
HUB = "hub"  # the name in the model config of a Hugging Face detector
HUB_PREFIX = f"{HUB}:"
HUB_FILES = ("config.json", "preprocessor_config.json")  # beside the tensors of a Hugging Face detector
_NAMES_IN_FOLDER = (BEST_WEIGHTS, "model.onnx", "model.xml", "model.engine")
_DOWNLOADED = {"animals": "facebook/detr-resnet-50"}


def find_weights(weights: str | Path) -> Path:
    """The model file meant by a file, a run or export folder, a model's name, or ``hub:`` and a name or folder."""
    name, path = str(weights), Path(weights).expanduser()
    if path.is_file():
        return path
    for file in _NAMES_IN_FOLDER:
        if (path / file).is_file():
            return path / file
    bundled = {file.stem: file for file in sorted(BUNDLED_FOLDER.glob("*.safetensors"))}
    if name in bundled:
        return bundled[name]
    if name in _DOWNLOADED or name.startswith(HUB_PREFIX):
        return _hub_weights(_DOWNLOADED.get(name) or name.removeprefix(HUB_PREFIX))
    cause = f"holds no {BEST_WEIGHTS} or exported model" if path.is_dir() else "does not exist"
    raise UserError(
        f"weights={weights} {cause}. Give a weights file, a run folder, hub:NAME or one of:"
        f" {', '.join([*_DOWNLOADED, *bundled])}."
    )


def find_detector(info: ModelInfo, path: Path) -> Path:
    """The detector under the ``few_shot`` classifier in the file ``path``: a model by name, or a file beside it."""
    name = str(info.model["detector"])
    if name.startswith(HUB_PREFIX):
        return _hub_weights(name.removeprefix(HUB_PREFIX))
    for file in (path.parent / name, BUNDLED_FOLDER / f"{name}.safetensors"):
        if file.is_file():
            return file
    raise UserError(f"{path} needs its detector, {path.parent / name}. Copy the whole folder.")


def is_hub_model(path: Path) -> bool:
    """Whether these are the tensors of a Hugging Face detector."""
    return path.name == TENSORS and path.with_name(HUB_FILES[0]).is_file()


def keep_detector(path: Path, folder: Path) -> str:
    """The name by which a ``few_shot`` model in ``folder`` finds this very detector on any computer.

    One that is neither bundled nor downloaded is copied into the folder.
    """
    if path.parent == BUNDLED_FOLDER:
        return path.stem
    if is_hub_model(path) and path.parent.parent.name == "snapshots":  # models--OWNER--MODEL/snapshots/COMMIT
        return f"{HUB_PREFIX}{'/'.join(path.parents[2].name.split('--')[1:])}@{path.parent.name}"
    (folder / "detector").mkdir(exist_ok=True)
    twin = path.with_suffix({".xml": ".bin", ".engine": ".json"}.get(path.suffix.lower(), ".none"))
    beside = HUB_FILES if is_hub_model(path) else [twin.name] * twin.is_file()
    for file in (*beside, path.name):
        shutil.copyfile(path.with_name(file), folder / "detector" / file)
    return f"detector/{path.name}"


def _hub_weights(name: str) -> Path:
    if find_spec("transformers") is None:  # before the download, which would be in vain
        raise UserError(f"{name} needs torch and transformers. Install them, or give an ONNX file that export wrote.")
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return fetch_model(name, beside=HUB_FILES)
    if missing := [file for file in (TENSORS, *HUB_FILES) if not (folder / file).is_file()]:
        raise UserError(
            f"{folder} has no {missing[0]}. Save the model, as safetensors, and its image processor with"
            " save_pretrained."
        )
    return folder / TENSORS
