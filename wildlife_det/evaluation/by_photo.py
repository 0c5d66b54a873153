"""Scoring photos that have a species and no boxes: the species found in each, against its folder."""

from collections.abc import Sequence

import numpy as np

from wildlife_det.evaluation.average_precision import RECALL_STEPS
from wildlife_det.evaluation.matching import Scored


def best_of_each_class(image: Scored) -> Scored:
    """The photo with one detection for each class found in it, since its label does not say how many there are."""
    found = image.found[np.argsort(-image.found.scores, kind="stable")]
    return Scored(image.sample, found[np.sort(np.unique(found.labels, return_index=True)[1])])


def without_bystanders(image: Scored, threshold: float) -> Scored:
    """An unnamed ``animal`` beside a named one, such as a bird on a buffalo, is no mistake in a photo of a species."""
    found = image.found
    is_unnamed = np.array([name == "animal" for name in found.names], bool) & ~np.isin(
        found.labels, image.sample.labels
    )
    has_species = len(image.sample.labels) and len(found[~is_unnamed].above(threshold))
    return Scored(image.sample, found[~is_unnamed]) if has_species else image


def photo_curves(images: Sequence[Scored]) -> dict[int, np.ndarray]:
    """For each label that some photo has, the best precision at each of ``RECALL_STEPS`` or more."""
    order = np.argsort(-np.concatenate([image.found.scores for image in images]), kind="stable")
    labels = np.concatenate([image.found.labels for image in images])[order]
    is_hit = np.concatenate([image.partners >= 0 for image in images])[order]
    true, curves = np.concatenate([image.sample.labels for image in images]), {}
    for label in np.unique(true).tolist():
        hits = np.cumsum(is_hit[labels == label])
        best_after = np.maximum.accumulate(np.append(hits / np.arange(1, len(hits) + 1), 0)[::-1])[::-1]
        curves[label] = best_after[np.searchsorted(hits / (true == label).sum(), RECALL_STEPS)]
    return curves
