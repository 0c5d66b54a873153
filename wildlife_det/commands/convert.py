"""wildlife-det convert: write a data set as COCO, YOLO or Pascal VOC, with copies of its images.

Options:
  data.root=PATH         The folder of images and labels, in any format that audit reads (required)
  format=                coco, yolo or voc (required)
  data.split_ratio=null  Split while converting, such as 6:2:2. Without it, the splits stay as they are
  output=null            The folder to write; a new one under outputs/ by default

The other data options apply too, such as data.classes and data.rename. See: wildlife-det audit --help

Example:
  wildlife-det convert data.root=my-animals format=coco output=my-animals-coco
"""

import logging
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from wildlife_det.core.errors import UserError, check_choice
from wildlife_det.io.files import OUTPUT_MARKER, claim_output
from wildlife_det.labels.formats.writing import WRITERS
from wildlife_det.labels.loading import load_data

logger = logging.getLogger(__name__)


def run(config: DictConfig) -> Path:
    """Convert the data set, and return the output folder."""
    check_choice("format", config.format, WRITERS)
    data = load_data(OmegaConf.to_container(config.data, resolve=True), as_it_lies=True)  # type: ignore[arg-type]
    folder = claim_output(config.output, "convert", outside=data.root)
    try:
        WRITERS[config.format](data, folder)
    except OSError as error:
        raise UserError(
            f"Cannot finish writing {folder}: {error}. Remove it, and give output= another folder."
        ) from error
    (folder / OUTPUT_MARKER).unlink()  # this is data to be read, also from the folder above, not a result to pass over
    logger.info(f"Wrote the data set as {config.format} to {folder}")
    return folder
