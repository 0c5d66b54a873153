"""Sampling the photos that a person checks.

A filled review is applied by working its sample out again, so any change to these chances spoils existing reviews.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wildlife_det.io.files import printable

_EVEN_SHARE = 0.3  # the part of the effort that is spread over all photos alike, to catch what the detector missed
_MAX_WEAK_RATIO = 0.75  # the most effort that weak detections may take, relative to counted ones


@dataclass(frozen=True, eq=False)
class Sample:
    """The ``indices`` of the sampled photos, in rising order, and the ``chances`` that all photos had."""

    indices: np.ndarray
    chances: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """For each sampled photo, 1 over its chance."""
        return 1 / self.chances[self.indices]


def random_numbers(names: Sequence[str], seed: int) -> np.ndarray:
    """A number between 0 and 1 for each photo, which depends on nothing but its name and the seed."""
    digests = [hashlib.sha256(f"{seed}/{printable(name)}".encode()).digest() for name in names]
    return np.array([(int.from_bytes(digest[:6]) + 0.5) / 2**48 for digest in digests])


def weak_evidence(photos: np.ndarray, labels: np.ndarray, scores: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How many counted detections the weak ones are worth, as an array of this (photos, classes) shape.

    The arguments give the photo's index, the label and the score of each weak detection in the survey. The best is
    worth one, and the worth falls with the square of the score, since the faintest are mostly noise.
    """
    evidence = np.zeros(shape)
    np.add.at(evidence, (photos, labels), (scores / scores.max(initial=1e-9)) ** 2)
    return evidence


def importance(detected: np.ndarray, weak: np.ndarray | None = None) -> np.ndarray:
    """How much each photo deserves a check. Rare classes get extra attention.

    Args:
        detected: (photos, classes) counts.
        weak: The ``weak_evidence``. It matters where it exceeds the photo's count and what a typical photo has.
    """
    totals = detected.sum(axis=0)
    interest = (detected / np.sqrt(totals.clip(min=1))).sum(axis=1)
    if weak is not None:
        excess = (weak - detected).clip(min=0)
        hints = (excess / np.sqrt((totals + excess.sum(axis=0)).clip(min=1))).sum(axis=1)
        hints = (hints - np.median(hints)).clip(min=0)
        if interest.any() and hints.any():
            hints *= min(1, _MAX_WEAK_RATIO * interest.sum() / hints.sum())
        interest = interest + hints
    return (1 - _EVEN_SHARE) * interest / (interest.sum() or 1) + _EVEN_SHARE / len(detected)


def sample_photos(sizes: np.ndarray, numbers: np.ndarray, count: int) -> Sample:
    """Priority sampling: ``count`` different photos, with chances in proportion to ``sizes``.

    ``numbers`` are the photos' ``random_numbers``. A larger sample holds every smaller one, so a review can grow.
    """
    if count >= len(sizes):
        return Sample(np.arange(len(sizes)), np.ones(len(sizes)))
    ranks = numbers / sizes
    order = np.argsort(ranks, kind="stable")
    indices = np.sort(order[:count])
    return Sample(indices, (sizes * ranks[order[count]]).clip(max=1))
