"""The result tables and the MegaDetector file, which grow as a job goes and can be cut back to a checkpoint."""

import csv
import io
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from wildlife_det import __version__
from wildlife_det.core.boxes import box_sizes
from wildlife_det.core.detections import Detections
from wildlife_det.core.errors import UserError
from wildlife_det.core.video_frame import TrackedFrame
from wildlife_det.io.spreadsheet import to_cell
from wildlife_det.jobs.folder import Job
from wildlife_det.results import layout

_CHECKPOINT_EVERY_S = 1.0
_MEGADETECTOR_END = b"\n]}\n"


@dataclass
class Tally:
    """How far the results have come: files done and failed, animals by class, and each result file's length."""

    done: int = 0
    failed: int = 0
    animals: list[int] = field(default_factory=list)
    lengths: dict[str, int] = field(default_factory=dict)


class Results:
    """Writes ``detections.csv``, ``counts.csv`` and ``megadetector.json``, from where the job last stood."""

    def __init__(self, job: Job) -> None:
        self.job, self.settings = job, job.settings
        self.tally = Tally(**job.load_checkpoint())
        self._headers = self._make_headers()
        self._files = {name: (job.folder / name).open("ab") for name in self._headers}
        self._saved_at = time.monotonic()
        if not self.tally.lengths:
            self.tally.animals = [0] * len(self.settings.class_names)
            for name, header in self._headers.items():
                self._files[name].truncate(0)
                self._files[name].write(header)
            self.checkpoint()
        self.rewind()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.checkpoint()
        else:
            self.rewind()  # so that a stopped job leaves whole rows and valid JSON
        self._files[layout.MEGADETECTOR].write(_MEGADETECTOR_END)
        for file in self._files.values():
            file.close()

    @property
    def checkpoint_due(self) -> bool:
        return time.monotonic() >= self._saved_at + _CHECKPOINT_EVERY_S

    def checkpoint(self) -> None:
        """Make all that has been added survive a kill or a power cut."""
        for name, file in self._files.items():
            file.flush()
            os.fsync(file.fileno())
            self.tally.lengths[name] = os.fstat(file.fileno()).st_size
        self.job.save_checkpoint(asdict(self.tally))
        self._saved_at = time.monotonic()

    def rewind(self) -> None:
        """Drop all that has been added since the last checkpoint."""
        self.tally = Tally(**self.job.load_checkpoint())
        for name, file in self._files.items():
            if file.seek(0, os.SEEK_END) < self.tally.lengths[name]:
                raise UserError(f"{file.name} was changed after the job stopped. Start the job again.")
            file.truncate(self.tally.lengths[name])

    def add_photo(self, name: str, found: Detections, width: int, height: int) -> None:
        """Record a photo."""
        blanks = [""] * len(layout.VIDEO_COLUMNS) * self.settings.has_video
        self._files[layout.DETECTIONS].write(_csv([*row, *blanks] for row in _rows(name, found)))
        self._add_entry(json.dumps({"file": name, "detections": list(_entries(found, width, height))}))
        self._add_counts(name, list(found.counts().values()), len(found))

    def add_failure(self, name: str, reason: str) -> None:
        """Record a file that could not be read. Its counts stay empty, so that nobody takes it for an empty scene."""
        status = f"failed: {' '.join(reason.split())}"
        self._add_entry(json.dumps({"file": name, "failure": status, "detections": None}))
        blanks = [""] * (len(self.settings.class_names) + 1 + self.settings.has_video)
        self._files[layout.COUNTS].write(_csv([[to_cell(name), status, *blanks]]))
        self.tally.done += 1
        self.tally.failed += 1

    def add_frame(self, name: str, frame: TrackedFrame) -> None:
        """Add one frame's rows to the table of detections."""
        rows = zip(_rows(name, frame.detections), frame.tracks.tolist(), strict=True)
        self._files[layout.DETECTIONS].write(
            _csv([*row, frame.index, f"{frame.time_s:.3f}", track] for row, track in rows)
        )
        self._files[layout.DETECTIONS].flush()

    def add_video(self, name: str, frames: Callable[[], Iterable[TrackedFrame]], frame_rate: float) -> None:
        """Record a video. ``frames`` is called twice, since an hour of them is never held in memory."""
        self._add_entry(f'{{"file": {json.dumps(name)}, "frame_rate": {round(frame_rate, 4)}, "frames_processed": [')
        document = self._files[layout.MEGADETECTOR]
        species: dict[int, int] = {}
        most = 0
        for position, frame in enumerate(frames()):
            document.write(f"{', ' if position else ''}{frame.index}".encode())
            self.add_frame(name, frame)
            species.update(zip(frame.tracks.tolist(), frame.detections.labels.tolist(), strict=True))
            most = max(most, len(frame.tracks))
        document.write(b'], "detections": [')
        entries = (
            {**entry, "frame_number": frame.index, "time_s": round(frame.time_s, 3), "track": track}
            for frame in frames()
            for entry, track in zip(
                _entries(frame.detections, frame.width, frame.height), frame.tracks.tolist(), strict=True
            )
        )
        document.writelines(
            f"{', ' if position else ''}{json.dumps(entry)}".encode() for position, entry in enumerate(entries)
        )
        document.write(b"]}")
        self._add_counts(
            name, np.bincount(list(species.values()), minlength=len(self.settings.class_names)).tolist(), most
        )

    def add_job(self, other: Job) -> None:
        """Append all the results of a finished job that has the same settings."""
        for name, file in self._files.items():
            with (other.folder / name).open("rb") as source:
                left = os.fstat(source.fileno()).st_size - len(self._headers[name])
                if source.read(len(self._headers[name])) != self._headers[name]:
                    raise UserError(f"{source.name} was edited, or written by another version. Run that shard again.")
                if name == layout.MEGADETECTOR:
                    left -= len(_MEGADETECTOR_END)
                    file.write(b"," if self.tally.done and left else b"")
                while chunk := source.read(min(left, 2**20)):
                    left -= file.write(chunk)
        self.tally.done += other.settings.files

    def _add_entry(self, text: str) -> None:
        self._files[layout.MEGADETECTOR].write(f"{',' if self.tally.done else ''}\n{text}".encode())

    def _add_counts(self, name: str, counts: list[int], most_in_frame: int) -> None:
        row = [to_cell(name), "ok", *counts, sum(counts), *[most_in_frame] * self.settings.has_video]
        self._files[layout.COUNTS].write(_csv([row]))
        self.tally.done += 1
        self.tally.animals = [before + now for before, now in zip(self.tally.animals, counts, strict=True)]

    def _make_headers(self) -> dict[str, bytes]:
        names, video = self.settings.class_names, self.settings.has_video
        classes = [to_cell(name + layout.CLASS_SUFFIX * (name.lower() in layout.COUNT_COLUMNS)) for name in names]
        thresholds = dict.fromkeys(
            ("typical_detection_threshold", "conservative_detection_threshold"), self.settings.threshold
        )
        opening = {
            "info": {
                "format_version": "1.6",
                "detector": f"wildlife-det {__version__} {Path(self.settings.weights).name}",
                "detector_metadata": thresholds,
            },
            "detection_categories": {"1": "animal"},
            "classification_categories": {str(label): name for label, name in enumerate(names)},
        }
        return {
            layout.DETECTIONS: _csv([layout.DETECTION_COLUMNS + layout.VIDEO_COLUMNS * video]),
            layout.COUNTS: _csv([["file", "status", *classes, "total", *["max_in_frame"] * video]]),
            layout.MEGADETECTOR: f'{json.dumps(opening)[:-1]}, "images": ['.encode(),
        }


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


def _rows(name: str, found: Detections) -> Iterator[list[str]]:
    for label, score, box in zip(found.names, found.scores.tolist(), found.boxes.tolist(), strict=True):
        yield [to_cell(name), to_cell(label), f"{score:.5f}", *(f"{edge:.2f}" for edge in box)]


def _entries(found: Detections, width: int, height: int) -> Iterator[dict[str, Any]]:
    boxes = (np.hstack([found.boxes[:, :2], box_sizes(found.boxes)]) / [width, height, width, height]).round(6)
    for label, exact, box in zip(found.labels.tolist(), found.scores.tolist(), boxes.tolist(), strict=True):
        score = round(exact, 5)
        yield {"category": "1", "conf": score, "bbox": box, "classifications": [[str(label), score]]}
