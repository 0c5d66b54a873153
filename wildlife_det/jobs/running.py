"""Running a job's files to the end, from wherever it stood."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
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

if TYPE_CHECKING:
    from wildlife_det.io.video.live import LiveSource

log = logging.getLogger(__name__)


def run_job(job: Job, predictor: Predictor, live: "LiveSource | None" = None) -> Tally:
    """Predict what is left of a job whose folder is locked. Without ``live``, a live job is only wound up."""
    with Results(job) as results:
        if job.settings.root is not None:
            _run_files(job, predictor, results, Path(job.settings.root))
        elif not results.tally.done:
            from wildlife_det.jobs.videos import predict_live

            predict_live(predictor, live, next(job.names(0)), results)
    job.finish()
    return results.tally


@contextmanager
def resumable(folder: Path, how: str) -> Iterator[None]:
    """Tell the user ``how`` to resume if the work in this folder is stopped by Ctrl-C or by a disk."""
    try:
        yield
    except KeyboardInterrupt:
        log.info("The results so far are kept. To resume, %s", how)
        raise
    except SourceGoneError as error:
        raise UserError(f"{error} To resume, {how}") from error
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror or error}. Put that right, then {how}") from error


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
