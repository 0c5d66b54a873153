"""Running a job's files to the end, from wherever it stood."""

import logging
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from wildlife_det.core.errors import UserError
from wildlife_det.inference.predictor import Predictor
from wildlife_det.io.sources import SourceGoneError, is_video
from wildlife_det.jobs.folder import Job
from wildlife_det.jobs.photos import predict_photos
from wildlife_det.jobs.writers import Results, Tally
from wildlife_det.results import layout

if TYPE_CHECKING:
    from wildlife_det.io.video.live import LiveSource

log = logging.getLogger(__name__)


def run_job(job: Job, predictor: Predictor, live: "LiveSource | None" = None) -> None:
    """Predict what is left of a job, and say what was found. Without ``live``, a live job is only wound up."""
    go_on = f"go on with: wildlife-det predict resume={job.folder}"
    try:
        with job.running(), Results(job) as results:
            if job.settings.root is not None:
                _run_files(job, predictor, results, Path(job.settings.root))
            elif not results.tally.done:
                from wildlife_det.jobs.videos import predict_live

                predict_live(predictor, live, next(job.names(0)), results)
    except KeyboardInterrupt:
        log.info("The results so far are kept; %s", go_on)
        raise
    except SourceGoneError as error:
        raise UserError(f"{error} Then {go_on}") from error
    except OSError as error:
        raise UserError(f"Cannot write in {job.folder}: {error.strerror}. Put that right, then {go_on}") from error
    _report(job, results.tally)


def _run_files(job: Job, predictor: Predictor, results: Results, root: Path) -> None:
    done, total = results.tally.done, job.settings.files
    with tqdm(total=total, initial=done, unit="file", disable=total == 1, delay=1) as bar:
        for are_videos, names in groupby(job.names(done), key=is_video):
            if not are_videos:
                for count in predict_photos(predictor, root, names, results):
                    bar.update(count)
                continue
            from wildlife_det.jobs.videos import predict_video  # photos alone need neither av nor scipy

            for name in names:
                predict_video(predictor, root, name, results)
                bar.update()


def _report(job: Job, tally: Tally) -> None:
    counts = job.folder / layout.COUNTS
    if tally.failed == tally.done and job.settings.shards == 1:
        raise UserError(f"No file could be read; {counts} gives the reasons. Replace the files, or check source=.")
    if tally.failed:
        log.warning("%d of %d files failed; %s gives the reasons.", tally.failed, tally.done, counts)
    found = [f"{count} {name}" for name, count in zip(job.settings.class_names, tally.animals, strict=True) if count]
    read = tally.done - tally.failed
    log.info(
        "Found %s in %s, at threshold %.3g.",
        ", ".join(found) or "no animals",
        "1 file" if read == 1 else f"{read} files",
        job.settings.threshold,
    )
    log.info("Wrote %s", job.folder)
