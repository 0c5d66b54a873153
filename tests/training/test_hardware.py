"""Other computers, by simulation."""

import os
from pathlib import Path

import pytest
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment

from wildlife_det import UserError
from wildlife_det.models import devices
from wildlife_det.options.train import TrainerOptions
from wildlife_det.training.hardware import loader_workers, resolve_trainer
from wildlife_det.training.processes import is_main_process


@pytest.fixture
def slurm(monkeypatch):
    def enter(**variables):
        for name, value in ({"NTASKS": 2, "NTASKS_PER_NODE": 2, "PROCID": 0} | variables).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))

    return enter


@pytest.mark.parametrize(
    "variables",
    [
        {"JOB_NAME": "interactive"},
        {"JOB_NAME": "my-job", "STEP_ID": 4294967290},
        {"JOB_NAME": "interactive", "STEP_ID": 0, "STEP_NUM_TASKS": 1, "PTY_PORT": 1},
        {"JOB_NAME": "my-job", "STEP_ID": 0, "STEP_NUM_TASKS": 2, "PTY_PORT": 1},
        {"JOB_NAME": "bash", "STEP_ID": 0},
        {"JOB_NAME": "script.sh"},
    ],
)
@pytest.mark.parametrize("count", [1, 2])
def test_a_slurm_shell_or_script_is_one_process(slurm, monkeypatch, variables, count):
    slurm(**variables)
    monkeypatch.setattr(os, "getsid", lambda _: 1, raising=False)
    monkeypatch.setattr(Path, "read_text", lambda path: {"/proc/1/comm": "bash\n"}[path.as_posix()])
    assert isinstance(
        resolve_trainer(TrainerOptions(accelerator="cpu", devices=count))["plugins"][0], LightningEnvironment
    )
    assert is_main_process()


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("variables", [{"JOB_NAME": "python"}, {"JOB_NAME": "interactive", "PTY_PORT": 1}])
def test_the_tasks_of_srun_are_one_run(slurm, monkeypatch, variables, rank):
    slurm(STEP_ID=1, STEP_NUM_TASKS=2, PROCID=rank, **variables)
    monkeypatch.delenv("SLURM_NTASKS_PER_NODE")  # as under srun -n2
    monkeypatch.setattr(os, "getsid", lambda _: -1, raising=False)  # their session's leader has exited
    assert isinstance(resolve_trainer(TrainerOptions(accelerator="cpu", devices=2))["plugins"][0], SLURMEnvironment)
    assert is_main_process() == (rank == 0)
    with pytest.raises(UserError, match="Make them equal"):
        resolve_trainer(TrainerOptions(accelerator="cpu", devices=3))


def test_one_device_trains_in_a_slurm_shell_whose_session_cannot_be_seen(slurm, monkeypatch):
    slurm(STEP_ID=0, STEP_NUM_TASKS=2, JOB_NAME="bash", PTY_PORT=1)
    monkeypatch.setattr(os, "getsid", lambda _: 0, raising=False)
    assert isinstance(resolve_trainer(TrainerOptions(accelerator="cpu"))["plugins"][0], LightningEnvironment)
    assert is_main_process()


@pytest.mark.parametrize(
    ("working", "asked", "chosen"),
    [
        ([], 1, ("cpu", 1)),
        (["cuda:1", "cuda:2"], 1, ("cuda", [1])),
        (["cuda:1", "cuda:2"], "auto", ("cuda", [1, 2])),
        (["mps"], "auto", ("mps", 1)),
    ],
)
def test_auto_takes_only_devices_that_can_compute(monkeypatch, working, asked, chosen):
    monkeypatch.setattr(devices, "_failure", lambda name: None if name in working else "no kernel image")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in working)
    for name, answer in {"is_available": True, "device_count": 3, "is_bf16_supported": False}.items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer, **_: answer)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    options = resolve_trainer(TrainerOptions(devices=asked))
    assert (options["accelerator"], options["devices"]) == chosen
    assert options["precision"] == {"cpu": "bf16-mixed", "cuda": "16-mixed", "mps": "32-true"}[chosen[0]]
    if not working:
        assert loader_workers(TrainerOptions()) == 0
        with pytest.raises(UserError, match=r"trainer\.accelerator=cuda is not available"):
            resolve_trainer(TrainerOptions(accelerator="cuda"))
