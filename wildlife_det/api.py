"""The commands as Python functions. Each takes the command line's overrides, one string apiece."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from wildlife_det.commands import run_command
from wildlife_det.config.composition import load_options

if TYPE_CHECKING:
    from wildlife_det.training.run import Run


def train(*overrides: str, config_dir: str | Path | None = None) -> "Run":
    """Train a detector. The result has the run's ``folder``, ``weights`` and ``metrics``."""
    return run_command(load_options("train", overrides, config_dir))


def evaluate(*overrides: str, config_dir: str | Path | None = None) -> dict[str, Any]:
    """Score weights or a file of predictions, and return what ``metrics.json`` holds."""
    return run_command(load_options("evaluate", overrides, config_dir))


def profile(*overrides: str, config_dir: str | Path | None = None) -> dict[str, Any]:
    """Measure a network's size and speed, and return what ``profile.json`` holds."""
    return run_command(load_options("profile", overrides, config_dir))


def predict(*overrides: str, config_dir: str | Path | None = None) -> Path:
    """Find animals in photos or video, and return the output folder."""
    return run_command(load_options("predict", overrides, config_dir))


def audit(*overrides: str, config_dir: str | Path | None = None) -> Path:
    """Check a labelled data set, and return the output folder."""
    return run_command(load_options("audit", overrides, config_dir))


def convert(*overrides: str, config_dir: str | Path | None = None) -> Path:
    """Write a data set in another label format, and return the output folder."""
    return run_command(load_options("convert", overrides, config_dir))


def export_model(*overrides: str, config_dir: str | Path | None = None) -> Path:
    """Run the ``export`` command, and return the output folder."""
    return run_command(load_options("export", overrides, config_dir))


def census(*overrides: str, config_dir: str | Path | None = None) -> Path:
    """Count the animals of a flight, and return the output folder."""
    return run_command(load_options("census", overrides, config_dir))
