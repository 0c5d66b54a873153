"""The ``profile`` command."""

import logging
from typing import Any

from wildlife_det.evaluation.speed import measure_network
from wildlife_det.options import ProfileOptions

logger = logging.getLogger(__name__)


def run(options: ProfileOptions) -> dict[str, Any]:
    """Profile, and return what ``profile.json`` holds."""
    folder, profile = measure_network(options)
    logger.info(
        "{parameters:,} parameters, {size_mb} MB. At {image_size} px: {gflops:.2f} GFLOPs, and {latency_ms:.1f} ms"
        " ({fps:.0f} images a second) on {device}.".format(**profile)
    )
    logger.info(f"Wrote {folder}")
    return profile
