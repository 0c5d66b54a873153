"""A run's account of itself: ``config.yaml``, ``run.json`` and ``data.json``."""

import platform
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import yaml

from wildlife_det import __version__
from wildlife_det.core.model_info import FORMAT_VERSION
from wildlife_det.io.files import write_json, write_text
from wildlife_det.runs.folder import CONFIG, DATA_RECORD, RECORD, read_run

_LIBRARIES = ("torch", "lightning", "torchmetrics", "timm", "albumentations", "hydra-core", "numpy")


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    """Save the resolved config."""
    saved = {**config, "output": str(folder), "resume": None}
    write_text(folder / CONFIG, yaml.safe_dump(saved, sort_keys=False, allow_unicode=True))


def start_run(folder: Path, config: Mapping[str, Any], data: Mapping[str, Any]) -> None:
    """Write a new run's three records, or none: a folder with some could be neither resumed nor used again."""
    record = {
        "format_version": FORMAT_VERSION,
        "status": "running",
        "overrides": config["overrides"],
        "seed": config["seed"],
        "versions": {"wildlife-det": __version__, "python": platform.python_version(), **_library_versions()},
        "git": {"library": _commit(Path(__file__).parents[2]), "working_folder": _commit(Path.cwd())},
        "data_fingerprint": data["fingerprint"],
    }
    try:
        write_json(folder / DATA_RECORD, data)
        write_json(folder / RECORD, record)
        write_config(folder, config)
    except OSError:
        for name in (DATA_RECORD, RECORD):
            (folder / name).unlink(missing_ok=True)
        raise


def update_record(folder: Path, **facts: Any) -> None:
    """Change some entries of ``run.json``."""
    write_json(folder / RECORD, read_run(folder)[1] | facts)


def _library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _commit(folder: Path) -> str | None:
    """The commit that a folder has checked out, with ``-dirty`` after it if tracked files were changed."""
    if shutil.which("git") is None or folder.name in ("site-packages", "dist-packages"):
        return None
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout.strip() or None
