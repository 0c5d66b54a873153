"""The ``convert`` command."""

import logging
from pathlib import Path

from wildlife_det.labels.conversion import convert_data
from wildlife_det.options import ConvertOptions

logger = logging.getLogger(__name__)


def run(options: ConvertOptions) -> Path:
    """Convert the data set, and return the output folder."""
    folder = convert_data(options)
    logger.info(f"Wrote the data set as {options.format} to {folder}")
    return folder
