"""Drawing the photos that a person checks."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

EVEN_SHARE = 0.3  # the part of the effort that is spread over all photos alike, to catch what the detector missed


@dataclass(frozen=True, eq=False)
class Draw:
    """The ``indices`` of the drawn photos, in rising order, and the ``chances`` that all photos had."""

    indices: np.ndarray
    chances: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """For each drawn photo, 1 over its chance."""
        return 1 / self.chances[self.indices]


def lots(names: Sequence[str], seed: int) -> np.ndarray:
    """A number between 0 and 1 for each photo, which depends on nothing but its name and the seed."""
    digests = [hashlib.sha256(f"{seed}/{name}".encode(errors="replace")).digest() for name in names]
    return np.array([(int.from_bytes(digest[:6]) + 0.5) / 2**48 for digest in digests])


def importance(detected: np.ndarray) -> np.ndarray:
    """How much each photo deserves a check, from its (photos, classes) counts. Rare classes get extra attention."""
    totals = detected.sum(axis=0)
    by_detections = (detected / np.sqrt(totals.clip(min=1))).sum(axis=1)
    return (1 - EVEN_SHARE) * by_detections / (by_detections.sum() or 1) + EVEN_SHARE / len(detected)


def draw_photos(sizes: np.ndarray, numbers: np.ndarray, count: int) -> Draw:
    """Priority sampling: ``count`` different photos, with chances in proportion to ``sizes``.

    ``numbers`` are the photos' ``lots``. A larger draw holds every smaller one, so a review can be extended.
    """
    if count >= len(sizes):
        return Draw(np.arange(len(sizes)), np.ones(len(sizes)))
    ranks = numbers / sizes
    order = np.argsort(ranks, kind="stable")
    indices = np.sort(order[:count])
    return Draw(indices, (sizes * ranks[order[count]]).clip(max=1))
