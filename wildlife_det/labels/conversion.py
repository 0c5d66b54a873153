"""Writing a data set in another format, whole or not at all."""

from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.files import OUTPUT_MARKER
from wildlife_det.io.outputs import claim_output, staged
from wildlife_det.labels.formats.registry import write_data_set
from wildlife_det.labels.loading import load_data, require_boxes
from wildlife_det.labels.origin import CONVERTING
from wildlife_det.options import ConvertOptions


def convert_data(options: ConvertOptions) -> Path:
    """Write the checked labels with copies of their images, and return the folder.

    The files are written in a hidden folder and then moved into view, so a stopped conversion shows no data.
    """
    data = require_boxes(load_data(options.data, as_it_lies=True), "convert")
    with claim_output(options.output, "convert", outside=data.root) as folder:
        try:
            with staged(folder / CONVERTING) as stage:
                write_data_set(data, stage, options.format)
        except OSError as error:
            raise UserError(f"Cannot finish writing {folder}: {error}. Give output= another folder.") from error
        (folder / OUTPUT_MARKER).unlink()  # from here on it is data, to be read also from the folder above
    return folder
