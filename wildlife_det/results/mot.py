"""MOTChallenge text, in which frames and pixels count from 1. It has no species or times, so it is only written."""

from collections.abc import Iterable
from pathlib import Path

from wildlife_det.core.boxes import box_sizes
from wildlife_det.core.video_frame import TrackedFrame


def write(path: Path, frames: Iterable[TrackedFrame]) -> None:
    """Write one video's tracks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        for frame in frames:
            boxes = frame.detections.boxes
            for track, (left, top), (width, height), score in zip(
                frame.tracks, boxes[:, :2] + 1, box_sizes(boxes), frame.detections.scores, strict=True
            ):
                file.write(
                    f"{frame.index + 1},{track},{left:.2f},{top:.2f},{width:.2f},{height:.2f},{score:.5f},-1,-1,-1\n"
                )
