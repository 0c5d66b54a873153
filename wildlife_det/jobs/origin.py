"""What the ``job.json`` beside ``predict``'s results says about how they were made."""

import logging
from collections.abc import Mapping
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.files import printable
from wildlife_det.jobs.folder import Job, Settings
from wildlife_det.results import layout

_JSON_THRESHOLD = 0.2  # such files hold every faint guess, to be cut by whoever reads them
_HEAD_BYTES = 2**16  # holds a photo's time and position

log = logging.getLogger(__name__)


def job_settings(path: Path) -> Settings | None:
    """The settings behind one of ``predict``'s result files; None for any other predictions."""
    folder = path.parent
    if path.name not in (layout.DETECTIONS, layout.MEGADETECTOR) or not (folder / layout.JOB).is_file():
        return None
    try:
        return Job.open(folder).settings
    except UserError:
        log.warning("%s cannot be read, so the threshold and the files go unchecked.", folder / layout.JOB)
        return None


def choose_threshold(path: Path, job: Settings | None, asked: float | None) -> tuple[float, float]:
    """The threshold that holds for a file of predictions, and the score at which its rows have yet to be cut."""
    if job is None:
        usual = _JSON_THRESHOLD if path.suffix.lower() == ".json" else 0
        return (usual, usual) if asked is None else (asked, asked)
    if asked is None or f"{asked:g}" == f"{job.threshold:g}":
        return job.threshold, 0  # a second cut would lose scores that were rounded down
    if asked < job.threshold:
        raise UserError(
            f"threshold={asked:g} is below the {job.threshold:g} at which {path} was made. "
            f"Leave it out, or run predict again with threshold={asked:g}."
        )
    return asked, asked


def check_same_files(path: Path, made_in: Path, root: Path, given_names: Mapping[str, str]) -> None:
    """Refuse predictions that were ``made_in`` another folder, for other files with the names of those in ``root``."""
    for name, given in given_names.items():
        original = made_in / (name if printable(name) == given else given)
        if original != root / name and _files_differ(original, root / name):
            raise UserError(
                f"{path} was made for {original}, and {root / name} is a different file. "
                "Run predict on this source, or give the source that these predictions were made for."
            )


def _files_differ(one: Path, other: Path) -> bool:
    """Whether two files differ in size or in their first bytes. One that is out of reach proves nothing."""
    try:
        with one.open("rb") as first, other.open("rb") as second:
            return one.stat().st_size != other.stat().st_size or first.read(_HEAD_BYTES) != second.read(_HEAD_BYTES)
    except (OSError, ValueError):
        return False
