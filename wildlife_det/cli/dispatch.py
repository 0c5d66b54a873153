"""The list of commands, and running one."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from wildlife_det.core.messages import show_messages

COMMANDS = {
    "train": "Train a detector on labelled images",
    "evaluate": "Score weights, or any detector's predictions, against labels",
    "predict": "Find animals in photos, video or a live stream",
    "census": "Turn a flight's photos into a count, a map and a report",
    "audit": "Check a labelled data set for faults and leaks",
    "convert": "Write a data set as COCO, YOLO or Pascal VOC",
    "profile": "Measure a network's size and speed",
    "export": "Export weights to ONNX, OpenVINO or TensorRT",
}


def run_command(command: str, overrides: Sequence[str], config_dir: str | Path | None = None) -> Any:
    """Compose a command's config, run it, and return its result."""
    from wildlife_det.config.composition import compose_config  # Hydra loads only when needed, so --help is instant

    show_messages()
    config = compose_config(command, overrides, config_dir)
    return import_module(f"wildlife_det.commands.{command}").run(config)
