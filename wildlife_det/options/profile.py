"""The options of ``profile``."""

from dataclasses import dataclass
from typing import Any

from wildlife_det.options.schema import CommandOptions, option
from wildlife_det.options.shared import allow_option, device_option, image_size_option, output_option


@dataclass(frozen=True, kw_only=True)
class ProfileOptions(CommandOptions):
    """Measure a network's size and speed.

    Examples:
      wildlife-det profile model=yolov5s_gs num_classes=5 image_size=640
      wildlife-det profile weights=savanna
      wildlife-det profile weights=animals
    """

    command = "profile"

    weights: str | None = option(
        None, "Trained weights to measure, with their own network, classes and input size", verbatim=True
    )
    output: str | None = output_option()
    image_size: int = image_size_option()
    device: str = device_option()
    allow: list[str] = allow_option()
    model: dict[str, Any] = option({}, "In place of weights: a network to build", section="Model")
    num_classes: int = option(1, "How many classes that network scores", low=1)
