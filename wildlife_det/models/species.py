"""Naming the species in a crop, from the features of a frozen network."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

# Doubt between species lowers a score by this power only, since the animal is there whichever it is.
_DOUBT_POWER = 0.2


class CropFeatures(nn.Module):
    """From (B, 3, S, S) RGB in 0..1 to (B, D) features of length 1. ``network`` is a timm model with no classifier."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network, self.precision = network, torch.float32
        self.register_buffer("mean", torch.tensor(network.pretrained_cfg["mean"]).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(network.pretrained_cfg["std"]).view(1, 3, 1, 1))

    @property
    def width(self) -> int:
        """How many features a crop gets."""
        return self.network.head_hidden_size

    def use_bfloat16(self) -> None:
        """Run the network in bfloat16."""
        self.precision = torch.bfloat16
        self.network.to(self.precision)

    def forward(self, crops: Tensor) -> Tensor:
        return normalize(self.network(((crops - self.mean) / self.deviation).to(self.precision)).float())


class SpeciesHead(nn.Module):
    """From (B, D) features to (B, classes) shares of the detector's score that each class keeps.

    A crop that is like none of the species gets its share as the class ``unknown``. It is rejected as a false box only
    if it is like a false box that was seen in training, since the linear layer knows nothing of other animals.

    Args:
        weight: (D, species + 1) of the linear classifier, whose last class is the false box.
        bias: (species + 1,), very low for a class that had no example.
        prototypes: (species, D), each species' mean feature.
        false_boxes: (M, D) features of false boxes, and at least one row, which may be zeros.
        likeness: The cosine similarity from which two crops are alike.
        unknown: (classes,), 1 at the class that stands for any other animal. The species are the first classes.
    """

    weight: Tensor
    bias: Tensor
    prototypes: Tensor
    false_boxes: Tensor
    likeness: Tensor
    unknown: Tensor

    def __init__(
        self,
        *,
        weight: Tensor,
        bias: Tensor,
        prototypes: Tensor,
        false_boxes: Tensor,
        likeness: Tensor,
        unknown: Tensor,
    ) -> None:
        super().__init__()
        tensors = (weight, bias, prototypes, false_boxes, likeness, unknown)
        for name, tensor in zip(SpeciesHead.__annotations__, tensors, strict=True):
            self.register_buffer(name, tensor.float())

    def forward(self, features: Tensor) -> Tensor:
        logits = features @ self.weight + self.bias
        is_real = 1 - logits.softmax(-1)[:, -1:]
        species = pad(logits[:, :-1].softmax(-1) ** _DOUBT_POWER, (0, len(self.unknown) - len(self.prototypes)))
        is_known, is_like_false = (
            (features @ examples.T).amax(-1, keepdim=True) >= self.likeness
            for examples in (self.prototypes, self.false_boxes)
        )
        return torch.where(is_known, species * is_real, self.unknown * torch.where(is_like_false, is_real, 1.0))


class CropClassifier(nn.Module):
    """A classifier in the shape of a detector that finds one box, the whole crop. So every runtime can run it."""

    def __init__(self, features: CropFeatures, head: SpeciesHead) -> None:
        super().__init__()
        self.features, self.head = features, head

    def use_bfloat16(self) -> None:
        """Run the feature network in bfloat16."""
        self.features.use_bfloat16()

    @property
    def precision(self) -> torch.dtype:
        """That of the feature network."""
        return self.features.precision

    def forward(self, crops: Tensor) -> list[Tensor]:
        """Boxes (B, 1, 4) and scores (B, 1, classes)."""
        scores = self.head(self.features(crops))[:, None]
        return [scores[..., :1] * 0 + scores.new_tensor([0, 0, crops.shape[3], crops.shape[2]]), scores]

    def decode(self, raw: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """``forward`` has decoded them already."""
        return raw[0], raw[1]
