"""Telling the fault of one file, which is recorded, from that of a disk or device, which stops the job."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wildlife_det.core.errors import UserError
from wildlife_det.core.photo import Photo
from wildlife_det.inference.predictor import Predictor
from wildlife_det.io.images import UnreadableImageError
from wildlife_det.io.sources import check_connected

# What the system says of a name that the output's file system cannot hold. An encoder's error has no number.
_FAULTS_OF_A_FILE = (None, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ, errno.EEXIST, errno.EISDIR, errno.ENOTDIR)

log = logging.getLogger(__name__)


def failure_reason(error: Exception, root: Path, predictor: Predictor | None = None) -> str:
    """Why a file under ``root`` failed. Raises if the fault lies with a disk, or with the ``predictor``'s device."""
    _raise_disk_fault(error)
    check_connected(root)
    if isinstance(error, UnreadableImageError):
        return error.reason
    if predictor is not None:
        predictor.detect([Photo.from_array(np.zeros((32, 32, 3), np.uint8))] * predictor.batch_size)
    return _describe(error)


@contextmanager
def optional_output(what: str) -> Iterator[None]:
    """Only warn if this cannot be written for a reason of its own. The file's counts do not depend on it."""
    try:
        yield
    except Exception as error:
        _raise_disk_fault(error)
        log.warning("%s could not be written: %s.", what, _describe(error))


def _raise_disk_fault(error: Exception) -> None:
    if isinstance(error, OSError) and error.errno not in _FAULTS_OF_A_FILE:
        raise error


def _describe(error: Exception) -> str:
    text = " ".join((getattr(error, "strerror", None) or str(error)).split()).rstrip(".")
    return text if isinstance(error, UserError | OSError) else f"{type(error).__name__}: {text}".removesuffix(": ")
