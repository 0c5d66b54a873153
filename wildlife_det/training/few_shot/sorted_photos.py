"""Learning from photos that have a species and no boxes, by deciding which of the detector's boxes show it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wildlife_det.core.boxes import pairwise_iou
from wildlife_det.results.classes import is_animal, non_animal_kind
from wildlife_det.training.few_shot.observations import FALSE, NEITHER, Observation

_MISTAKEN_SHARE = 0.2  # of a species' photos; fewer are photos of people that were sorted wrongly
_SAME_PLACE_IOU = 0.1


def with_box_labels(photos: Sequence[Observation], threshold: float) -> list[Observation]:
    """The photos with their ``found_labels``.

    The animals that reach the detector's own ``threshold`` are of the folder's species. Weaker boxes teach nothing,
    as they may be parts of those, or a stump in a frame that the animal has left. Where a species is often found only
    as a person or a vehicle, as apes are, those boxes are its examples.
    """
    totals = Counter(label for photo in photos for label in photo.sample.labels.tolist())
    mistaken = Counter(
        label for photo in photos if _has_only_others(photo, threshold) for label in photo.sample.labels.tolist()
    )
    labelled = []
    for photo in photos:
        found, is_confident = photo.found, photo.found.scores >= threshold
        if len(photo.sample.labels):
            label = int(photo.sample.labels[0])
            is_mistaken = _has_only_others(photo, threshold) and mistaken[label] >= _MISTAKEN_SHARE * totals[label]
            labels = np.where(is_confident & (is_animal(found) | is_mistaken), label, NEITHER)
        else:
            people = found.boxes[
                is_confident & np.array([non_animal_kind(name) == "person" for name in found.names], bool)
            ]
            is_apart = (pairwise_iou(found.boxes, people) < _SAME_PLACE_IOU).all(axis=1)
            labels = np.where(is_confident & is_animal(found) & is_apart & (len(people) > 0), NEITHER, FALSE)  # a dog
        labelled.append(replace(photo, found_labels=labels))
    return labelled


def _has_only_others(photo: Observation, threshold: float) -> bool:
    confident = photo.found.above(threshold)
    return len(confident) > 0 and not is_animal(confident).any()
