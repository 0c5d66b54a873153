"""An image in memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wildlife_det.core.errors import UserError


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright image, whose (H, W, 3) ``pixels`` may be a reduced copy of its true ``width`` and ``height``."""

    pixels: np.ndarray
    width: int
    height: int

    @classmethod
    def from_array(cls, pixels: np.ndarray) -> Self:
        """Wrap a full-size RGB array."""
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
            raise UserError(f"Expected a uint8 RGB array of shape (H, W, 3), not {pixels.dtype} {pixels.shape}.")
        return cls(pixels, pixels.shape[1], pixels.shape[0])
