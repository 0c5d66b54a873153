"""Following each animal from frame to frame, under a camera that moves more than the animals do."""

import math
from dataclasses import dataclass

import numpy as np

from wildlife_det.core.assignment import best_pairs
from wildlife_det.core.boxes import (
    box_areas,
    box_centres,
    box_sizes,
    clip_boxes,
    overlapping_pairs,
    paired_intersection,
    paired_iou,
)
from wildlife_det.core.detections import Detections

_LEAST_OVERLAP = 0.3
_VELOCITY_SMOOTHING_S = 0.25
_CONFIRMING_FRAMES = 3
_CONFIRMING_SHARE = 0.55  # with this, tracks are about as many as the detections in single views
_TWIN_OVERLAP = 0.3
_TWIN_WEIGHT = 0.25  # under _LEAST_OVERLAP, so that a twin loses any box that both tracks could take
_CERTAIN_AFTER_S = 1.0

_STATE = np.dtype(
    [("id", int), ("box", float, 4), ("velocity", float, 2), ("seen_s", float), ("at_edge", bool), ("twin", bool)]
)


@dataclass(slots=True)
class _Evidence:
    """What speaks for one track being an animal, and for its species."""

    votes: np.ndarray  # summed scores by class
    strong_frames: int = 0  # at or above the threshold
    strong_s: float = 0.0
    frames: int = 0  # with a match, strong or weak; for a twin also those in which the other track took the box


class Tracker:
    """Gives each animal's detections one id.

    Tracks are moved with the camera and by their own velocity, then matched to detections in three rounds: strong
    ones by overlap, weak ones by overlap, and strong ones by distance. A weak detection never starts a track.

    A track that starts on top of another is a twin: a second animal, or a second box on the same one. It yields
    to the other where there is only one box, and those frames count against it, until it is seen on its own.

    Args:
        threshold: The score from which a detection is strong.
        memory_s: How long a track outlives its last match.
    """

    def __init__(self, *, threshold: float, memory_s: float) -> None:
        self.threshold, self.memory_s = np.float32(threshold), memory_s
        self._active = np.zeros(0, _STATE)
        self._evidence: dict[int, _Evidence] = {}
        self._started = self._frames = 0
        self._time_s = 0.0
        self._last_motion, self._last_motion_s = np.eye(2, 3), -math.inf

    def update(self, found: Detections, time_s: float, motion: np.ndarray | None, size: tuple[int, int]) -> np.ndarray:
        """Take the next frame, and return each detection's id: 0 for a weak one.

        Args:
            found: Weak detections included.
            time_s: The frame's time.
            motion: (2, 3) from the frame before to this one; None if unknown.
            size: The frame's width and height.
        """
        step_s = max(time_s - self._time_s, 1e-3)
        self._forget(time_s)
        self._time_s, self._frames = time_s, self._frames + 1
        self._move(motion, step_s)
        strong = found.scores >= self.threshold
        margin = 0.004 * max(size)
        at_edge = (np.hstack([found.boxes[:, :2], size - found.boxes[:, 2:]]) < margin).sum(axis=1) > 0
        rows = self._match(found.boxes, strong, at_edge, size, step_s)
        self._start(rows, strong, found)
        matched = rows >= 0
        self._correct(rows[matched], found.boxes[matched], at_edge[matched])
        self._check_twins(rows[matched])
        ids = np.zeros(len(found), dtype=np.int64)
        ids[matched] = self._active["id"][rows[matched]]
        for index in np.flatnonzero(matched):
            evidence = self._evidence[ids[index]]
            evidence.votes[found.labels[index]] += found.scores[index]
            evidence.frames += 1
            if strong[index]:
                evidence.strong_s += step_s * (evidence.strong_frames > 0)
                evidence.strong_frames += 1
        return ids * strong

    def species(self, track: int) -> int | None:
        """The label that a track's frames so far have voted for; None unless the track is confirmed."""
        evidence = self._evidence.get(track)
        if evidence is None:
            return None
        # Where frames are half a second apart, a passing animal may well be in only one.
        frames_in_half_second = math.ceil(0.5 * (self._frames - 1) / self._time_s - 0.01) if self._time_s else 1
        needed = max(1, min(_CONFIRMING_FRAMES, self._frames, frames_in_half_second))
        steady = evidence.strong_frames >= _CONFIRMING_SHARE * evidence.frames or evidence.strong_s >= _CERTAIN_AFTER_S
        return int(evidence.votes.argmax()) if evidence.strong_frames >= needed and steady else None

    def _forget(self, time_s: float) -> None:
        seen_s = self._active["seen_s"]
        ended = (time_s - seen_s > self.memory_s) & (seen_s < self._time_s)  # not before it was looked for in vain
        for track in self._active["id"][ended]:
            if self.species(track) is None:
                del self._evidence[track]
        self._active = self._active[~ended]

    def _move(self, motion: np.ndarray | None, step_s: float) -> None:
        if motion is not None:
            self._last_motion, self._last_motion_s = motion, self._time_s
        else:  # over open water, say; the camera most likely flies on as it did
            motion = self._last_motion if self._time_s - self._last_motion_s < self.memory_s else np.eye(2, 3)
        turn, shift = motion[:, :2].T, motion[:, 2]
        self._active["velocity"] = self._active["velocity"] @ turn
        centres = box_centres(self._active["box"]) @ turn + shift + self._active["velocity"] * step_s
        halves = box_sizes(self._active["box"]) * np.hypot(*turn[0]) / 2
        self._active["box"] = np.hstack([centres - halves, centres + halves])

    def _match(
        self, boxes: np.ndarray, strong: np.ndarray, at_edge: np.ndarray, size: tuple[int, int], step_s: float
    ) -> np.ndarray:
        """For each detection, its row among the active tracks, or -1."""
        rows = np.full(len(boxes), -1)
        if not len(boxes) or not len(self._active):
            return rows
        expected = clip_boxes(self._active["box"], *size)
        reach, centres = box_sizes(boxes).max(axis=1, keepdims=True) * min(2, 1 + 4 * step_s), box_centres(boxes)
        tracks, detections = overlapping_pairs(expected, np.hstack([centres - reach, centres + reach]))
        expected, boxes = expected[tracks], boxes[detections]  # from here on, a row for each such pair
        areas = box_areas(expected), box_areas(boxes)
        smaller = np.minimum(*areas)
        overlap = paired_iou(expected, boxes)
        # At the frame's edge one box may be only a part of the other.
        within = paired_intersection(expected, boxes) / np.maximum(smaller, 1e-9)
        cut = self._active["at_edge"][tracks] | at_edge[detections]
        overlap = np.where(cut, np.maximum(overlap, (overlap + within) / 2.5), overlap)
        overlap[overlap < _LEAST_OVERLAP] = 0
        distance = np.linalg.norm(box_centres(expected) - centres[detections], axis=1)
        nearness = (1 - distance / reach[detections, 0].clip(min=1e-9)).clip(min=0) * (smaller * 3 > np.maximum(*areas))

        weights = np.where(self._active["twin"], _TWIN_WEIGHT, 1)
        for affinity, eligible in ((overlap, strong), (overlap, ~strong), (nearness, strong)):
            open_pairs = affinity * weights[tracks] * (eligible & (rows < 0))[detections]
            taken, matched = best_pairs(tracks, detections, open_pairs)
            rows[matched], weights[taken] = taken, 0
        return rows

    def _start(self, rows: np.ndarray, strong: np.ndarray, found: Detections) -> None:
        """Start a track for each strong detection that has none, and enter it in ``rows``."""
        unmatched = strong & (rows < 0)
        new = np.zeros(unmatched.sum(), _STATE)
        new["id"], new["box"] = self._started + 1 + np.arange(len(new)), found.boxes[unmatched]
        starting, others = overlapping_pairs(new["box"], found.boxes)
        senior = (rows[others] >= 0) | (found.scores[others] > found.scores[unmatched][starting])
        new["twin"][starting[senior & (paired_iou(new["box"][starting], found.boxes[others]) >= _TWIN_OVERLAP)]] = True
        rows[unmatched] = len(self._active) + np.arange(len(new))
        self._active, self._started = np.concatenate([self._active, new]), self._started + len(new)
        self._evidence.update({track: _Evidence(np.zeros(len(found.class_names))) for track in new["id"].tolist()})

    def _correct(self, rows: np.ndarray, boxes: np.ndarray, at_edge: np.ndarray) -> None:
        tracks = self._active[rows]
        whole = ~(tracks["at_edge"] | at_edge)  # the centre of a box that is cut off says nothing about speed
        error = (box_centres(boxes) - box_centres(tracks["box"])) * whole[:, None]
        tracks["velocity"] += error / (self._time_s - tracks["seen_s"] + _VELOCITY_SMOOTHING_S)[:, None]
        tracks["box"], tracks["seen_s"], tracks["at_edge"] = boxes, self._time_s, at_edge
        self._active[rows] = tracks

    def _check_twins(self, matched_rows: np.ndarray) -> None:
        twins = np.flatnonzero(self._active["twin"])
        own, matched = self._active["box"][twins], self._active["box"][matched_rows]
        twin, other = overlapping_pairs(own, matched)
        overlap = np.zeros(len(twins))
        np.maximum.at(overlap, twin, paired_iou(own[twin], matched[other]) * (twins[twin] != matched_rows[other]))
        seen = np.isin(twins, matched_rows)
        self._active["twin"][twins[seen & (overlap == 0)]] = False
        for track in self._active["id"][twins[~seen & (overlap >= _TWIN_OVERLAP)]]:
            self._evidence[track].frames += 1
