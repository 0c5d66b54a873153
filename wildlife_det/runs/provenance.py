"""A run's account of itself: ``config.yaml`` and ``run.json``."""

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
from wildlife_det.runs.folder import CONFIG, RECORD, read_run

_LIBRARIES = ("torch", "lightning", "torchmetrics", "timm", "albumentations", "hydra-core", "numpy")


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    """Save the resolved config."""
    write_text(folder / CONFIG, yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))


def start_record(folder: Path, config: Mapping[str, Any], **facts: Any) -> None:
    """Write ``run.json`` for a new run."""
    record = {
        "format_version": FORMAT_VERSION,
        "status": "running",
        "overrides": config["overrides"],
        "seed": config["seed"],
        "versions": {"wildlife-det": __version__, "python": platform.python_version(), **_library_versions()},
        "git": {"library": _commit(Path(__file__).parents[2]), "working_folder": _commit(Path.cwd())},
        **facts,
    }
    write_json(folder / RECORD, record)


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
