"""Measuring the size and speed of trained weights, or of a network that is built for the purpose."""

import logging
from pathlib import Path
from typing import Any

from wildlife_det.io.files import write_json
from wildlife_det.io.outputs import claim_output
from wildlife_det.models.devices import choose_device, describe_device
from wildlife_det.models.profiling import profile_detector
from wildlife_det.options import ProfileOptions
from wildlife_det.weights.building import build_detector
from wildlife_det.weights.finding import find_weights
from wildlife_det.weights.storage import load_detector

logger = logging.getLogger(__name__)


def measure_network(options: ProfileOptions) -> tuple[Path, dict[str, Any]]:
    """Write ``profile.json``, and return its folder and what it holds."""
    on_disk = {}
    if options.weights is None:
        detector = build_detector(options.model, options.num_classes, pretrained=False)
    else:
        path = find_weights(options.weights)
        detector = load_detector(path, allow=options.allow)[0]
        on_disk = {"size_mb": round(path.stat().st_size / 1e6, 2)}
    detector.check_image_size(options.image_size)
    device = choose_device(options.device)
    with claim_output(options.output, "profile") as folder:
        logger.info(f"Running on {describe_device(device)} with torch, in fp32.")
        profile = profile_detector(detector, options.image_size, device=str(device), seconds=1.0) | on_disk
        write_json(folder / "profile.json", profile)
    return folder, profile
