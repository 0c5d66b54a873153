"""From a resolved ``model`` config to a detector and its loss."""

import copy
from collections.abc import Mapping
from typing import Any

from wildlife_det.core.components import build
from wildlife_det.core.errors import UserError
from wildlife_det.models.detector import Detector


def build_detector(model: Mapping[str, Any], num_classes: int, *, pretrained: bool = True) -> Detector:
    """Build the network. With ``pretrained`` false, a backbone fetches nothing, whatever its config says."""
    parts = {name: copy.deepcopy(dict(model[name])) for name in ("backbone", "neck", "head")}
    parts["head"].pop("loss", None)
    if not pretrained and "pretrained" in parts["backbone"]:
        parts["backbone"]["pretrained"] = False
    factories = {name: build(f"model.{name}", part, _partial_=True) for name, part in parts.items()}
    try:
        return Detector(**factories, levels=model["levels"], num_classes=num_classes)
    except (TypeError, ValueError) as error:
        raise UserError(f"Cannot build the model: {error}. Check the options under model.") from error


def build_loss(model: Mapping[str, Any]) -> Any:
    """Build the loss that the head names."""
    return build("model.head.loss", model["head"]["loss"])


def named_components(node: Any) -> list[str]:
    """Every ``_target_`` in a config."""
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    own = [node["_target_"]] if isinstance(node, dict) and "_target_" in node else []
    return own + [name for child in children for name in named_components(child)]
