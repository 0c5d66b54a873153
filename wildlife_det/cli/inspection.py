"""``--cfg`` and ``--info``, which Hydra itself answers."""

import sys
from collections.abc import Sequence
from pathlib import Path

import hydra

from wildlife_det.config.composition import compose_config, for_hydra
from wildlife_det.config.overrides import protect
from wildlife_det.options.presets import CONFIG_FOLDER, own_hydra


def inspect_config(command: str, overrides: Sequence[str], config_dir: str | Path | None, flags: Sequence[str]) -> None:
    """Print what Hydra's flags ask for. The command is not run."""
    compose_config(command, protect(overrides), config_dir)  # so that a mistake gets the usual one-line message
    words, sys.argv = sys.argv, ["wildlife-det", *for_hydra(protect(overrides), config_dir), *flags]
    try:
        with own_hydra():
            hydra.main(str(CONFIG_FOLDER), command, version_base="1.3")(print)()
    finally:
        sys.argv = words
