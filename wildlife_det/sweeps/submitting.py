"""Watching the jobs that Hydra's submitit launcher has handed to SLURM or to processes of their own."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from wildlife_det.core.errors import UserError
from wildlife_det.sweeps.folder import mark_job, read_job

_POLL_SECONDS = 0.5

logger = logging.getLogger(__name__)


@contextmanager
def watching(folders: Sequence[Path]) -> Iterator[None]:
    """Follow the jobs of one launch, which write in these folders.

    The launcher keeps its jobs to itself: it is silent until all have ended, gives up at the first that is killed,
    and leaves them running at Ctrl-C. So its executor is replaced by one that waits for them here.
    """
    import submitit
    from submitit.core.utils import FailedJobError, UncompletedJobError

    class Watched(submitit.AutoExecutor):
        def map_array(self, *arguments: Any) -> list[Any]:
            try:
                jobs = super().map_array(*arguments)
            except FailedJobError as error:
                raise UserError(f"SLURM refused the jobs: {' '.join(str(error).split())}") from error
            _wait(dict(zip(folders, jobs, strict=True)))
            return jobs

    with patch.object(submitit, "AutoExecutor", Watched), suppress(UncompletedJobError):
        yield


def _wait(jobs: dict[Path, Any]) -> None:
    try:
        for folder, job in jobs.items():
            logger.info(f"Job {folder.name} was submitted. Its messages go to {job.paths.stdout}")
        while jobs:
            time.sleep(_POLL_SECONDS)
            for folder in [folder for folder, job in jobs.items() if job.done()]:
                _report(folder, jobs.pop(folder))
    except KeyboardInterrupt:
        for job in jobs.values():
            job.cancel(check=False)
        raise


def _report(folder: Path, job: Any) -> None:
    if read_job(folder)["status"] not in ("finished", "failed"):
        mark_job(folder, "failed", error=f"It was killed, perhaps out of time or memory. See {job.paths.stderr}")
    record = read_job(folder)
    logger.info(f"Job {folder.name} {record['status']}{': ' + record['error'] if record['error'] else '.'}")
