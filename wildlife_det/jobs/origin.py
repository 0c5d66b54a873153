"""What the ``job.json`` beside ``predict``'s results says about how they were made."""

import logging
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.jobs.folder import Job, Settings
from wildlife_det.results import layout

_HEAD_BYTES = 2**16  # holds a photo's time and position

log = logging.getLogger(__name__)


def job_settings(path: Path) -> Settings | None:
    """The settings behind a ``predict`` folder or one of its result files; None for any other predictions."""
    folder = path.parent if path.name in (layout.DETECTIONS, layout.MEGADETECTOR) else path
    if not (folder / layout.JOB).is_file():
        return None
    try:
        return Job.open(folder).settings
    except UserError:
        log.warning("%s cannot be read, so the threshold and the files go unchecked.", folder / layout.JOB)
        return None


def files_differ(one: Path, other: Path) -> bool:
    """Whether two files differ in size or in their first bytes. One that is out of reach proves nothing."""
    try:
        with one.open("rb") as first, other.open("rb") as second:
            return one.stat().st_size != other.stat().st_size or first.read(_HEAD_BYTES) != second.read(_HEAD_BYTES)
    except OSError:
        return False
