"""``-m``: a command run many times, by Hydra's sweepers and launchers."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from hydra import initialize_config_dir
from tqdm import tqdm

from wildlife_det.config.legacy import CONFIG_FOLDER
from wildlife_det.core.errors import UserError
from wildlife_det.sweeps.folder import open_sweep, write_job_table
from wildlife_det.sweeps.launching import JobLauncher
from wildlife_det.sweeps.plan import Plan
from wildlife_det.sweeps.search import Search

logger = logging.getLogger(__name__)


def run_multirun(command: str, overrides: Sequence[str], config_dir: str | Path | None = None) -> int:
    """Check every job, run those that have not finished, and return the exit status."""
    with initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
        plan = Plan(command, overrides, config_dir)
        search = Search(plan) if plan.is_search else None
        jobs = search.probes() if search else plan.grid()
        checked = tqdm(jobs, desc="Checking options", unit="job", leave=False, disable=None, delay=2)
        identity = {"command": command, "jobs": [plan.digest(job) for job in checked]}
        with open_sweep(plan, identity) as folder:
            launcher = JobLauncher(plan, folder)
            try:
                if search:
                    search.run(launcher)
                else:
                    logger.info(f"Sweeping {len(jobs)} job{'s' * (len(jobs) > 1)} into {folder}")
                    launcher.run(dict(enumerate(jobs)))
            except KeyboardInterrupt:
                logger.info(f"To go on, run the same command with output={shlex.quote(str(folder))}")
                raise
            finally:
                write_job_table(folder)
    if launcher.failed:
        raise UserError(
            f"{len(launcher.failed)} of {launcher.count} jobs failed: {', '.join(map(str, launcher.failed))}."
            f" {folder / 'jobs.csv'} says why. To go on, run the same command with output={shlex.quote(str(folder))}"
        )
    logger.info(f"All jobs have finished. Wrote {folder}")
    return 0
