"""Telling whether a review was enough, and how many more photos would narrow its intervals."""

from collections.abc import Callable, Sequence

import numpy as np

from wildlife_det.survey.review.estimation import Estimate, estimate_total
from wildlife_det.survey.review.sampling import Sample

MAX_REVIEW_PHOTOS = 500
TARGET_MARGIN = 0.25
_IMAGINED_SURVEYS = 15
_THIN_EVIDENCE: dict[int | None, str] = {
    0: "{} are not corrected, as no reviewed photo held one",
    1: "the correction of {} rests on a single reviewed photo",
}


def wide_classes(estimates: Sequence[Estimate], detected: np.ndarray) -> list[int]:
    """The labels whose interval is too wide to rely on, given the (photos, classes) detections.

    A class that neither the detector nor the reviewer saw is judged only in a survey where nothing else was seen.
    """
    seen = [label for label, each in enumerate(estimates) if each.count or detected[:, label].any()]
    return [label for label in seen or range(len(estimates)) if estimates[label].is_wide]


def correction_note(main: Estimate, unplaced: Estimate | None = None) -> str:
    """What a reader must know where the review says little about a class's unchecked detections."""
    return "; ".join(
        _THIN_EVIDENCE[estimate.ratio_photos].format(detections)
        for estimate, detections in ((main, "its detections"), (unplaced, "its sightings in unplaced photos"))
        if estimate and estimate.ratio_photos in _THIN_EVIDENCE
    )


def photos_needed(
    detected: np.ndarray, sizes: np.ndarray, sample_of: Callable[[int], Sample], photos: int, reviewed: np.ndarray
) -> int | None:
    """How large a review is likely to bring one class to the ``TARGET_MARGIN``; None if the largest would not.

    Args:
        detected: The detector's count of the class in every photo.
        sizes: The photos' ``importance``.
        sample_of: Gives the sample for a review of some size.
        photos: The size of the review so far.
        reviewed: Its counts.
    """
    random, indices = np.random.default_rng(0), sample_of(photos).indices
    truths = [_imagine_counts(detected, sizes, indices, reviewed, random) for _ in range(_IMAGINED_SURVEYS)]
    while photos < MAX_REVIEW_PHOTOS:
        photos = min(MAX_REVIEW_PHOTOS, (photos * 9 // 8 // 10 + 1) * 10)
        sample = sample_of(photos)
        margins = [estimate_total(detected, sample, truth[sample.indices]).margin for truth in truths]
        if np.median(margins) <= TARGET_MARGIN:
            return photos
    return None


def _imagine_counts(
    detected: np.ndarray, sizes: np.ndarray, indices: np.ndarray, reviewed: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A count for every photo, as if the detector erred there as it did in a reviewed photo of like importance."""
    counts = detected.copy()
    for kind in (detected > 0, detected == 0):
        if not (known := np.flatnonzero(kind[indices])).size:
            continue
        known = known[np.argsort(sizes[indices[known]])]
        first, last = (np.searchsorted(sizes[indices[known]], sizes[kind], side) for side in ("left", "right"))
        alike = known[random.integers((first - 2).clip(min=0), (last + 2).clip(max=len(known)))]
        scaled = reviewed[alike] * detected[kind].clip(min=1) / detected[indices[alike]].clip(min=1)
        counts[kind] = scaled + random.random(len(alike))  # rounds up or down by chance
    counts[indices] = reviewed
    return counts
