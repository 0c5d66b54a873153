"""The options of ``model=few_shot``."""

from dataclasses import dataclass
from typing import Literal

from wildlife_det.options.schema import Options, option

FEW_SHOT = "few_shot"


@dataclass(frozen=True, kw_only=True)
class FewShotOptions(Options):
    """A species classifier over a general detector."""

    prefix = "model."

    name: Literal["few_shot"] = option(FEW_SHOT, "The kind of model")
    detector: str = option("animals", "What finds the animals: anything that weights= takes", verbatim=True)
    features: str = option("vit_small_patch14_dinov2.lvd142m", "The pretrained timm network that describes each crop")
    crop_size: int = option(168, "The side of a crop, in pixels", low=32, high=1024)
    min_score: float = option(0.1, "The detector's boxes are classified from this score up", low=0.001, high=1)
    weight_decay: float = option(0.0003, "How strongly the classifier is regularised", low=1e-9, high=1)
    likeness: float = option(
        0.65,
        "A crop is called animal if it is less like every species than this share of what is usual. 0 names them all",
        low=0,
        high=1,
    )
