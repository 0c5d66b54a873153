"""The ``predict`` command."""

import logging
from pathlib import Path

from wildlife_det.jobs.predict import run_predict
from wildlife_det.options import PredictOptions
from wildlife_det.results import layout

log = logging.getLogger(__name__)


def run(options: PredictOptions) -> Path:
    """Start, resume or merge a job, and return its folder."""
    job, tally = run_predict(options)
    if tally is None:
        return job.folder
    if tally.failed:
        log.warning(
            "%d of %d files failed; %s gives the reasons.", tally.failed, tally.done, job.folder / layout.COUNTS
        )
    found = [f"{count} {name}" for name, count in zip(job.settings.class_names, tally.animals, strict=True) if count]
    read = tally.done - tally.failed
    log.info(
        "Found %s in %s, at threshold %.3g.",
        ", ".join(found) or "no animals",
        "1 file" if read == 1 else f"{read} files",
        job.settings.threshold,
    )
    log.info("Wrote %s", job.folder)
    return job.folder
