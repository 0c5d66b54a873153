"""MOTChallenge text, in which frames and pixels count from 1. It has no species or times, so it is only written."""

from collections.abc import Iterable
from pathlib import Path

from wildlife_det.core.boxes import box_sizes
from wildlife_det.core.video_frame import TrackedFrame
from wildlife_det.results.classes import is_animal


def write(path: Path, frames: Iterable[TrackedFrame]) -> None:
    """Write the tracks of one video's animals. A person's or a vehicle's could not be told from them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        for frame in frames:
            kept = is_animal(frame.detections)
            boxes, scores = frame.detections.boxes[kept], frame.detections.scores[kept]
            for track, (left, top), (width, height), score in zip(
                frame.tracks[kept], boxes[:, :2] + 1, box_sizes(boxes), scores, strict=True
            ):
                file.write(
                    f"{frame.index + 1},{track},{left:.2f},{top:.2f},{width:.2f},{height:.2f},{score:.5f},-1,-1,-1\n"
                )
