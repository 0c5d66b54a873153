"""The result for one frame of a video."""

from dataclasses import dataclass

import numpy as np

from wildlife_det.core.detections import Detections


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """The confirmed animals in one frame.

    Attributes:
        index: The frame's place in the video, from 0.
        time_s: Since the first frame, by the video's own timestamps.
        width: Of the upright frame.
        height: Of the upright frame.
        detections: Each labelled with the species that its track voted for.
        tracks: (N,) the number of each detection's track, from 1.
    """

    index: int
    time_s: float
    width: int
    height: int
    detections: Detections
    tracks: np.ndarray
