"""The weights file: tensors in safetensors, with a ``ModelInfo`` in its header."""

from collections.abc import Collection, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from wildlife_det.core.components import check_components
from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import METADATA_KEY, ModelInfo
from wildlife_det.io.files import replacing
from wildlife_det.models.detector import Detector
from wildlife_det.weights.building import build_detector

# A stored _target_ is code, so a file may name only these. Released files hold these names: never drop one.
OWN_COMPONENTS = frozenset(
    f"wildlife_det.{name}"
    for name in (
        "losses.anchor.AnchorLoss",
        "losses.anchor_free.AnchorFreeLoss",
        "models.backbones.csp_darknet.CSPDarknet",
        "models.backbones.timm_backbone.TimmBackbone",
        "models.heads.anchor.AnchorHead",
        "models.heads.anchor_free.AnchorFreeHead",
        "models.layers.blocks.BottleneckCSP",
        "models.layers.blocks.C3",
        "models.layers.blocks.ConvSet",
        "models.layers.blocks.VoVGSCSP",
        "models.layers.context.SPP",
        "models.layers.context.SPPF",
        "models.layers.convolution.Conv",
        "models.layers.convolution.Focus",
        "models.layers.convolution.GSConv",
        "models.layers.convolution.SeparableConv",
        "models.necks.bifpn.BiFPN",
        "models.necks.pyramid.FPN",
        "models.necks.pyramid.PAN",
    )
)


def save_weights(path: Path, tensors: Mapping[str, torch.Tensor], info: ModelInfo) -> Path:
    """Write a detector's state, all or nothing, and return ``path``."""
    if path.suffix.lower() != ".safetensors":
        raise UserError(f"{path} is not the name of a weights file. End it with .safetensors.")
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(plain, metadata={METADATA_KEY: info.to_json()}))
    return path


def read_weights(path: Path, *, allow: Collection[str] = ()) -> tuple[dict[str, torch.Tensor], ModelInfo]:
    """A file's tensors and facts, once its config is known to name only our components and those in ``allow``."""
    if path.suffix.lower() != ".safetensors":
        raise UserError(f"{path} is not a .safetensors file. Give a run folder or its best.safetensors.")
    try:
        with safe_open(path, framework="pt") as file:
            info = ModelInfo.from_json((file.metadata() or {}).get(METADATA_KEY), path)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, OSError) as error:
        raise UserError(f"The weights file {path} is damaged ({error}). Copy or train it again.") from error
    check_components(info.model, OWN_COMPONENTS | set(allow), path)
    return tensors, info


def load_detector(path: Path, *, allow: Collection[str] = ()) -> tuple[Detector, ModelInfo]:
    """Open a weights file as a detector on the CPU, in evaluation mode. Needs no network."""
    tensors, info = read_weights(path, allow=allow)
    return restore_detector(tensors, info, path), info


def restore_detector(tensors: Mapping[str, torch.Tensor], info: ModelInfo, path: Path) -> Detector:
    """The detector that the contents of the file ``path`` describe."""
    try:
        with torch.random.fork_rng(devices=[]):  # opening weights leaves the caller's random numbers alone
            detector = build_detector(info.model, len(info.class_names), pretrained=False)
        detector.load_state_dict(tensors)
    except (RuntimeError, KeyError) as error:
        raise UserError(
            f"The tensors in {path} do not fit the network it describes. Copy or train it again."
        ) from error
    return detector.eval()
