"""Pairing detections with true boxes at an IoU of 0.5."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wildlife_det.core.boxes import box_areas, pairwise_intersection, pairwise_iou
from wildlife_det.core.detections import Detections
from wildlife_det.labels.samples import Sample

MATCH_IOU = 0.5
UNMATCHED = -1
EXCUSED = -2


@dataclass(frozen=True, eq=False)
class Scored:
    """One image's labels beside what was found in it. Both number their classes alike."""

    sample: Sample
    found: Detections

    @cached_property
    def partners(self) -> np.ndarray:
        """For each detection, the index of its true box of the same class, ``UNMATCHED`` or ``EXCUSED``."""
        return self.match(by_class=True)

    def match(self, *, by_class: bool) -> np.ndarray:
        """As COCO does: the best score chooses first, and a spare detection on an ignored box is excused."""
        sample, found = self.sample, self.found
        partners = np.full(len(found), UNMATCHED)
        if not len(found) or not len(sample.boxes):
            return partners
        alike = (found.labels[:, None] == sample.labels) | (not by_class)
        within = pairwise_intersection(found.boxes, sample.boxes[sample.ignored]) * alike[:, sample.ignored]
        partners[(within > MATCH_IOU * box_areas(found.boxes)[:, None]).any(axis=1)] = EXCUSED
        iou = pairwise_iou(found.boxes, sample.boxes) * (alike & ~sample.ignored)
        order = np.argsort(-found.scores, kind="stable")
        for index in order[iou.max(axis=1)[order] >= MATCH_IOU]:
            best = iou[index].argmax()
            if iou[index, best] >= MATCH_IOU:
                partners[index] = best
                iou[:, best] = 0
        return partners

    def missed(self, threshold: float) -> np.ndarray:
        """Whether each true box has no detection at this threshold."""
        found = self.partners[self.found.scores >= np.float32(threshold)]
        return ~self.sample.ignored & ~np.isin(np.arange(len(self.sample.boxes)), found)

    def false_alarms(self, threshold: float) -> np.ndarray:
        """Whether each detection passes this threshold and has no true box."""
        return (self.partners == UNMATCHED) & (self.found.scores >= np.float32(threshold))
