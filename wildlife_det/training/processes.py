"""Whether torchrun or SLURM's srun has started a process for each device."""

import os
from pathlib import Path

from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

_SHELL_JOB_NAMES = ("interactive", "bash", "sh", "zsh", "tcsh", "fish")
_LAST_ORDINARY_STEP = 2**32 - 17  # SLURM numbers its own steps, such as salloc's shell, from the top


def launched_processes(wanted: int | None = None) -> int:
    """How many processes were started for this run, which is 1 without a launcher. The run asks for ``wanted``."""
    if TorchElasticEnvironment.detect():
        return int(os.environ["WORLD_SIZE"])
    if not 0 <= int(os.environ.get("SLURM_STEP_ID", "-1")) <= _LAST_ORDINARY_STEP or _in_slurm_shell(wanted):
        return 1
    return int(os.environ.get("SLURM_STEP_NUM_TASKS") or os.environ.get("SLURM_NTASKS") or 1)


def is_main_process() -> bool:
    """False in the other processes that torchrun or srun started for the same run. Those write nothing."""
    return launched_processes() == 1 or cluster_environment().global_rank() == 0


def cluster_environment(processes: int | None = None) -> ClusterEnvironment:
    """What tells Lightning how the processes were started. Its own guess goes by the job's name."""
    if launched_processes(processes) == 1:
        return LightningEnvironment()
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    nodes = int(os.environ.get("SLURM_STEP_NUM_NODES", 1))
    os.environ.setdefault("SLURM_NTASKS_PER_NODE", str(launched_processes() // nodes))  # or Lightning refuses srun -n
    return SLURMEnvironment(auto_requeue=False)


def _in_slurm_shell(wanted: int | None) -> bool:
    """Whether this was typed into an interactive shell, which is one process however many tasks it was given."""
    hinted = "SLURM_PTY_PORT" in os.environ or os.environ.get("SLURM_JOB_NAME") in _SHELL_JOB_NAMES
    if not hinted or int(os.environ.get("SLURM_PROCID", 0)):
        return False
    if wanted == 1:
        return True
    # The tasks of an srun typed into such a shell inherit those hints. A shell leads its own session, whereas the
    # leader of theirs is SLURM's daemon, or a parent of it that has exited.
    try:
        return not Path(f"/proc/{os.getsid(0)}/comm").read_text().startswith("slurmstepd")
    except OSError:
        return False
