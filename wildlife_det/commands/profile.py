"""Measure a network's size and speed, and write profile.json.

  wildlife-det profile model=yolov5s_gs num_classes=5 image_size=640
  wildlife-det profile weights=savanna

model=compact     a preset, with any model options of train
num_classes=1
weights=          or trained weights, which have their own model and classes
image_size=320    with weights=, by default their own
device=auto
output=FOLDER     by default a new folder under outputs/
"""

import logging
from typing import Any

from omegaconf import DictConfig

from wildlife_det.config.composition import plain
from wildlife_det.config.overrides import typed_keys
from wildlife_det.core.errors import UserError
from wildlife_det.inference.backends.pytorch import choose_device
from wildlife_det.io.files import claim_output, write_json
from wildlife_det.models.profiling import profile_detector
from wildlife_det.weights.building import build_detector
from wildlife_det.weights.finding import find_weights
from wildlife_det.weights.storage import load_detector

logger = logging.getLogger(__name__)


def run(config: DictConfig) -> dict[str, Any]:
    """Profile, and return what ``profile.json`` holds."""
    typed, image_size, on_disk = typed_keys(config.overrides), config.image_size, {}
    if config.weights is None:
        detector = build_detector(plain(config.model), config.num_classes, pretrained=False)
    else:
        for key in typed:
            if key.startswith(("model", "num_classes")):
                raise UserError(f"{key} has no effect with weights=, which have their own network. Give only one.")
        path = find_weights(config.weights)
        detector, info = load_detector(path, allow=config.allow)
        image_size = image_size if "image_size" in typed else info.image_size
        on_disk = {"size_mb": round(path.stat().st_size / 1e6, 2)}
    detector.check_image_size(image_size)
    device = str(choose_device(config.device))
    folder = claim_output(config.output, "profile")
    profile = profile_detector(detector, image_size, device=device, seconds=1.0) | on_disk
    write_json(folder / "profile.json", profile)
    logger.info(
        "{parameters:,} parameters, {size_mb} MB. At {image_size} px: {gflops:.2f} GFLOPs, and {latency_ms:.1f} ms"
        " ({fps:.0f} images a second) on {device}.".format(**profile)
    )
    logger.info(f"Wrote {folder}")
    return profile
