"""The ``profile`` command."""

import logging
from typing import Any

from wildlife_det.inference.backends.pytorch import choose_device
from wildlife_det.io.files import claim_output, write_json
from wildlife_det.models.profiling import profile_detector
from wildlife_det.options import ProfileOptions
from wildlife_det.weights.building import build_detector
from wildlife_det.weights.finding import find_weights
from wildlife_det.weights.storage import load_detector

logger = logging.getLogger(__name__)


def run(options: ProfileOptions) -> dict[str, Any]:
    """Profile, and return what ``profile.json`` holds."""
    image_size, on_disk = options.image_size, {}
    if options.weights is None:
        detector = build_detector(options.model, options.num_classes, pretrained=False)
    else:
        path = find_weights(options.weights)
        detector = load_detector(path, allow=options.allow)[0]
        on_disk = {"size_mb": round(path.stat().st_size / 1e6, 2)}
    detector.check_image_size(image_size)
    device = str(choose_device(options.device))
    folder = claim_output(options.output, "profile")
    profile = profile_detector(detector, image_size, device=device, seconds=1.0) | on_disk
    write_json(folder / "profile.json", profile)
    logger.info(
        "{parameters:,} parameters, {size_mb} MB. At {image_size} px: {gflops:.2f} GFLOPs, and {latency_ms:.1f} ms"
        " ({fps:.0f} images a second) on {device}.".format(**profile)
    )
    logger.info(f"Wrote {folder}")
    return profile
