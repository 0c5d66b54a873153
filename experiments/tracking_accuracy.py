"""Counting seals in a fast, shaking camera pass over the validation tiles, laid in one row.

python experiments/tracking_accuracy.py WEIGHTS SEALS    (2-3 minutes; writes tracking_accuracy.md beside this file)

SEALS is the Glacier Bay data set. IDF1 is that of Ristani and others (2016), at an IoU of 0.5.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import linear_sum_assignment
from seal_scenes import TILE, join, shaking_pass, validation_tiles, write_video

from wildlife_det import Detections, Predictor
from wildlife_det.core.boxes import pairwise_iou
from wildlife_det.inference.video.association import Tracker
from wildlife_det.inference.video.motion import CameraMotion
from wildlife_det.inference.video.tracks import track_video
from wildlife_det.io.video.decoding import VideoFile

SIZE = (1200, TILE)
SPEED = 64  # pixels a frame: more than a seal's length, and a seal is in view for 0.6 seconds

Frames = Sequence[tuple[np.ndarray, np.ndarray]]  # boxes and their ids


def make_pass(root: Path, path: Path) -> Frames:
    """Write the video, and return the truth."""
    tiles, truth = validation_tiles(root), []

    def frames() -> Iterator[np.ndarray]:
        for pixels, boxes, ids in shaking_pass(*join(tiles, len(tiles), (0, 0)), SIZE, speed=SPEED):
            truth.append((boxes, ids))
            yield pixels

    write_video(path, frames(), preset="ultrafast", crf="18")
    return truth


def idf1(truth: Frames, found: Frames) -> float:
    together = Counter[tuple[int, int]]()
    for (true_boxes, animals), (boxes, tracks) in zip(truth, found, strict=True):
        together.update(
            (animals[row], tracks[column]) for row, column in np.argwhere(pairwise_iou(true_boxes, boxes) >= 0.5)
        )
    table = np.zeros(np.max([(0, 0), *together], axis=0) + 1)
    for pair, frames in together.items():
        table[pair] = frames
    return 2 * table[linear_sum_assignment(table, maximize=True)].sum() / sum(len(ids) for _, ids in (*truth, *found))


def track_labels(truth: Frames, motions: Sequence[np.ndarray | None]) -> Frames:
    """The tracker alone, given the true boxes as detections."""
    tracker, tracked = Tracker(threshold=0.5, memory_s=1), []
    for index, ((boxes, _), motion) in enumerate(zip(truth, motions, strict=True)):
        found = Detections(boxes, np.ones(len(boxes)), np.zeros(len(boxes)), ("seal",))
        tracked.append((boxes, tracker.update(found, index / 30, motion, SIZE)))
    confirmed = [np.array([tracker.species(track) is not None for track in ids], bool) for _, ids in tracked]
    return [(boxes[kept], ids[kept]) for (boxes, ids), kept in zip(tracked, confirmed, strict=True)]


def count(frames: Frames) -> int:
    return len(np.unique(np.concatenate([ids for _, ids in frames])))


def main(weights: str, root: Path) -> None:
    predictor = Predictor(weights)
    with TemporaryDirectory() as folder:
        truth = make_pass(root, path := Path(folder, "pass.mp4"))
        with VideoFile(path) as video:
            motions = list(map(CameraMotion(), (frame.photo for frame in video.frames())))
        runs = {
            "The network and the tracker": [
                (each.detections.boxes, each.tracks) for each in track_video(predictor, path)
            ],
            "True boxes and the tracker": track_labels(truth, motions),
            "True boxes, camera motion ignored": track_labels(truth, [None] * len(truth)),
        }
    lines = [
        f"`{Path(weights).stem}` at threshold {predictor.info.threshold:.3f}, on {len(truth)} frames of "
        f"{SIZE[0]}x{SIZE[1]} that pass over {count(truth)} labelled seals at {SPEED} pixels a frame.",
        "",
        "| Run | Count | Error | IDF1 |",
        "|---|---|---|---|",
        *(
            f"| {name} | {count(run)} | {count(run) / count(truth) - 1:+.1%} | {idf1(truth, run):.3f} |"
            for name, run in runs.items()
        ),
    ]
    text = "\n".join([*lines, ""])
    print(text)
    Path(__file__).with_suffix(".md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
