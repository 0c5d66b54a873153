"""Opening networks that others trained: a Hugging Face detector, and a timm network for features."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from wildlife_det.core.errors import UserError, require
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.models.hub_detector import HubDetector
from wildlife_det.models.species import CropFeatures
from wildlife_det.weights.downloads import damaged, fetch_model
from wildlife_det.weights.finding import HUB_FILES

_LONG_SIDE = 800  # at 640, DETR misses more of the animals in night photos
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


def load_hub_detector(path: Path) -> tuple[HubDetector, ModelInfo]:
    """Open the tensors that transformers saved, with the files beside them. No code of the model's own is run."""
    transformers = require("transformers", install="transformers")
    try:
        config, processor = (json.loads(path.with_name(name).read_bytes()) for name in HUB_FILES)
        if config["model_type"] not in transformers.models.auto.modeling_auto.MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES:
            raise UserError(
                f"{path.parent} holds a {config['model_type']} model, which is not one of transformers' own object"
                " detectors. Choose one such as DETR, RT-DETR or D-FINE."
            )
        with _quietly(transformers), torch.random.fork_rng(devices=[]):
            network, report = transformers.AutoModelForObjectDetection.from_pretrained(
                path.parent,
                use_safetensors=True,
                trust_remote_code=False,
                local_files_only=True,
                output_loading_info=True,
                dtype=torch.float32,
            )
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise damaged(path) from error
    if report["missing_keys"]:  # transformers fills those with random numbers
        raise UserError(
            f"{path} lacks {min(report['missing_keys'])}. Give a detector that was trained and saved whole."
        )
    scaling = (
        _IMAGENET | processor if processor.get("do_normalize", True) else {"image_mean": [0.0], "image_std": [1.0]}
    )
    detector = HubDetector(network, mean=scaling["image_mean"], deviation=scaling["image_std"]).eval()
    fixed_side = processor["size"].get("height") if isinstance(processor.get("size"), dict) else None
    return detector, ModelInfo(
        class_names=detector.class_names,
        image_size=fixed_side or _LONG_SIDE,
        pads=fixed_side is not None,
        threshold=0.5,
        nms_overlap=0.75,  # these networks are trained to give one box for each object
        model={"name": "hub", "architecture": config["model_type"]},
    )


def pin_features(name: str) -> str:
    """A timm network's name with ``@`` and the commit of its weights."""
    return f"{name.partition('@')[0]}@{_feature_tensors(name).parent.name}"


def load_features(name: str, crop_size: int) -> CropFeatures:
    """A pretrained timm network, by its name and perhaps ``@commit``, for crops of this size."""
    import timm  # takes a second, which a network of our own need not wait for

    path, architecture = _feature_tensors(name), name.partition("@")[0]
    settings: Any = timm.get_pretrained_cfg(architecture)
    sized: dict[str, Any] = {"img_size": crop_size} if settings.fixed_input_size else {}
    try:
        with torch.random.fork_rng(devices=[]):
            network = timm.create_model(
                architecture,
                pretrained=True,
                pretrained_cfg_overlay={"file": str(path), "custom_load": False},
                num_classes=0,
                **sized,
            )
    except SafetensorError as error:
        raise damaged(path) from error
    return CropFeatures(network).eval()


def _feature_tensors(name: str) -> Path:
    import timm

    architecture, at, revision = name.partition("@")
    try:
        # A prefix such as hf-hub: would have timm fetch a config, and this name may come from a weights file.
        settings = timm.get_pretrained_cfg(architecture) if re.fullmatch(r"[\w.-]+", architecture) else None
    except RuntimeError:  # an unknown tag
        settings = None
    if settings is None or not settings.hf_hub_id:
        raise UserError(f"model.features={name} is not a pretrained timm model. See timm.list_pretrained() for names.")
    return fetch_model(f"{settings.hf_hub_id}{at}{revision}")


@contextmanager
def _quietly(transformers: Any) -> Iterator[None]:
    """Hold back the progress bar and the table of tensors that transformers prints on loading."""
    messages = transformers.logging
    level, had_bars = messages.get_verbosity(), messages.is_progress_bar_enabled()
    messages.set_verbosity_error()
    messages.disable_progress_bar()
    try:
        yield
    finally:
        messages.set_verbosity(level)
        if had_bars:
            messages.enable_progress_bar()
