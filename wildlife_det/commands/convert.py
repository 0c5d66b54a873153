"""The ``convert`` command."""

import logging
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.files import OUTPUT_MARKER, claim_output
from wildlife_det.labels.formats.registry import WRITERS
from wildlife_det.labels.loading import load_data
from wildlife_det.options import ConvertOptions

logger = logging.getLogger(__name__)


def run(options: ConvertOptions) -> Path:
    """Convert the data set, and return the output folder."""
    data = load_data(options.data, as_it_lies=True)
    folder = claim_output(options.output, "convert", outside=data.root)
    try:
        WRITERS[options.format](data, folder)
    except OSError as error:
        raise UserError(
            f"Cannot finish writing {folder}: {error}. Remove it, and give output= another folder."
        ) from error
    (folder / OUTPUT_MARKER).unlink()  # this is data to be read, also from the folder above, not a result to pass over
    logger.info(f"Wrote the data set as {options.format} to {folder}")
    return folder
