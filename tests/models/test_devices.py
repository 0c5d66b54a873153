"""Other people's computers, simulated."""

from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.plugins.layer_sync import TorchSyncBatchNorm

from wildlife_det import UserError
from wildlife_det.models import devices
from wildlife_det.models.backbones.timm_backbone import TimmBackbone
from wildlife_det.models.devices import choose_device, memory_format, usable_gpus


@pytest.fixture
def computer(monkeypatch):
    """Sets up a computer on which only the ``working`` devices have kernels, and returns the warnings."""
    ones, warned = torch.ones, []

    def set_up(*, gpus=0, working=(), cuda="13.0", driver=False, starts=True):
        def compute(size, device):
            if device not in ("cpu", *working):
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")
            return ones(size)

        monkeypatch.setattr(torch, "ones", compute)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0 and starts)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in working)
        monkeypatch.setattr(devices.shutil, "which", lambda _: driver)
        monkeypatch.setattr(devices, "logger", SimpleNamespace(warning=warned.append))
        devices._warn_once.cache_clear()
        return warned

    return set_up


@pytest.mark.parametrize(
    ("facts", "device", "advice"),
    [
        ({}, "cpu", None),
        ({"gpus": 2, "working": ["cuda:1"]}, "cuda:1", None),
        ({"working": ["mps"], "cuda": None}, "mps", None),
        ({"gpus": 1, "driver": True}, "cpu", "GTX 10-series"),
        ({"cuda": None, "driver": True}, "cpu", "this build of torch has no CUDA"),
        ({"gpus": 1, "starts": False, "driver": True}, "cpu", "Update it"),
    ],
)
def test_auto_picks_a_device_that_computes_and_says_once_why_a_gpu_is_idle(computer, facts, device, advice):
    warned = computer(**facts)
    assert choose_device("auto") == choose_device("auto") == torch.device(device)
    assert usable_gpus() == ([1] if device == "cuda:1" else [])
    assert [advice in warning for warning in warned] == ([True] if advice else [])
    if advice:
        with pytest.raises(UserError, match=advice):
            choose_device("cuda")


def test_an_unknown_device_is_refused():
    with pytest.raises(UserError, match="device=quantum is not available"):
        choose_device("quantum")


def test_apples_gpu_gets_no_channels_last():
    assert memory_format(torch.device("mps")) == torch.contiguous_format
    assert memory_format(torch.device("cuda")) == torch.channels_last


def test_synchronised_batch_norm_keeps_a_timm_backbones_activations():
    backbone = TimmBackbone([3, 4, 5], name="mobilenetv4_conv_small_050", pretrained=False).eval()
    images, names = torch.rand(1, 3, 64, 64), list(backbone.state_dict())
    expected = backbone(images)
    for convert in (TorchSyncBatchNorm().apply, TorchSyncBatchNorm().revert):
        backbone = convert(backbone).eval()
        for _ in range(2):
            assert all(map(torch.equal, backbone(images), expected))
        assert list(backbone.state_dict()) == names
