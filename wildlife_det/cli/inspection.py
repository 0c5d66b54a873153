"""``--cfg`` and ``--info``, which Hydra itself answers."""

import sys
from collections.abc import Sequence
from pathlib import Path

import hydra

from wildlife_det.config.composition import compose_config, own_hydra, search_path
from wildlife_det.config.groups import CONFIG_FOLDER
from wildlife_det.config.overrides import protect


def inspect_config(command: str, overrides: Sequence[str], config_dir: str | Path | None, flags: Sequence[str]) -> None:
    """Print what Hydra's flags ask for. The command is not run."""
    compose_config(command, protect(overrides), config_dir)  # so that a mistake gets the usual one-line message
    words, sys.argv = sys.argv, ["wildlife-det", *protect(overrides), *search_path(config_dir), *flags]
    try:
        with own_hydra():
            hydra.main(str(CONFIG_FOLDER), command, version_base="1.3")(print)()
    finally:
        sys.argv = words
