"""Getting a census its detections, from weights or from a file of predictions."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from wildlife_det.core.boxes import box_centres, clip_boxes
from wildlife_det.core.detections import Detections
from wildlife_det.core.errors import UserError
from wildlife_det.inference.predictor import Predictor
from wildlife_det.io.images import read_photo
from wildlife_det.io.sources import Files, check_connected, is_video
from wildlife_det.jobs.origin import files_differ
from wildlife_det.results.predictions import Tracks, read_predictions
from wildlife_det.survey.records import Examined

_WARNINGS = 10

log = logging.getLogger(__name__)


class Inputs:
    """The files of a census: its photos or, if it has none, its videos.

    Attributes:
        examined: The files with their detections, once ``detect`` or ``read`` has run.
        left_out: Why each other file is in no total. Such a file is never taken to be empty.
        non_animals: How many detections of people and of vehicles were left out.
    """

    def __init__(self, files: Files) -> None:
        self.is_video = all(map(is_video, files.names))
        self.examined: list[Examined] = []
        self.left_out: dict[str, str] = {}
        self.non_animals: Counter[str] = Counter()
        self._root = files.root
        self._paths = {name: files.root / name for name in files.names if is_video(name) == self.is_video}
        for name in files.names:
            if name not in self._paths:
                self.left_out[name] = "a video may repeat the photos' animals, so it needs a census of its own"

    def detect(self, predictor: Predictor, *, stride: int) -> None:
        """Run a detector over the files."""
        for name, path in self._progress("Detecting"):
            with self._failure_recorded(name):
                if self.is_video:
                    self.examined.append(_track(predictor, name, path, stride))
                else:
                    photo = predictor.read(path)
                    (found,) = predictor.detect([photo])
                    self.examined.append(Examined(name, path, (photo.width, photo.height), found))
        self._finish()

    def read(self, source: Path, *, threshold: float, made_in: str | None = None) -> None:
        """Take the detections from a file of predictions, which were ``made_in`` a folder if that is known."""
        if not source.exists():
            raise UserError(f"predictions={source} does not exist. Give a predict folder or a detector's results.")
        sizes = {}
        for name, path in self._progress("Checking"):
            with self._failure_recorded(name):
                # Decoded, since a table of detections does not tell a cut-off photo from an empty one.
                height, width = read_frame(path, 0).shape[:2] if self.is_video else _decoded_shape(path)
                sizes[name] = (width, height)
        expected = dict.fromkeys([*self._paths, *self.left_out], (1, 1)) | sizes
        predictions = read_predictions(source, sizes=expected, animals_only=True)
        for name, given in predictions.given_names.items():
            if made_in is not None and name in sizes and files_differ(Path(made_in, given), self._paths[name]):
                raise UserError(
                    f"{source} was made for {Path(made_in, given)}, and {self._paths[name]} is a different file. "
                    "Run predict on this source, or give the source that these predictions were made for."
                )
        self.non_animals.update(kind for kind, score in predictions.non_animals if score >= threshold)
        if strays := predictions.unmatched:
            log.warning("%s names %d files that are not in the source, such as %s.", source, len(strays), strays[0])
        missing = dict.fromkeys(predictions.missing, f"it is not in {source.name}")
        self.left_out = missing | predictions.failed | self.left_out
        for name, size in sizes.items():
            if name in self.left_out:
                continue
            found = predictions.by_file[name]
            kept = found.scores >= np.float32(threshold)
            if ((centres := box_centres(found.boxes[kept])) < 0).any() or (centres > size).any():
                raise UserError(
                    f"{source} has a box outside {name}, which is {size[0]}x{size[1]}. "
                    "Give predictions that were made on these files, at their full size."
                )
            found = replace(found, boxes=clip_boxes(found.boxes, *size), class_names=found.class_names or ("animal",))
            file = Examined(name, self._paths[name], size, found[kept])
            if self.is_video:
                file = _as_video(file, *_timing(predictions.tracks.get(name), kept, name, source))
            self.examined.append(file)
        self._finish()

    def _progress(self, description: str) -> Iterator[tuple[str, Path]]:
        yield from tqdm(self._paths.items(), desc=description, unit="file", disable=None, leave=False)

    @contextmanager
    def _failure_recorded(self, name: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            check_connected(self._root)
            self.left_out[name] = getattr(error, "reason", str(error).rstrip("."))

    def _finish(self) -> None:
        self.left_out = dict(sorted(self.left_out.items()))
        if not self.examined:
            name, reason = next(iter(self.left_out.items()))
            raise UserError(f"No file of the source could be used ({name}: {reason}). Check source=.")
        for name, reason in list(self.left_out.items())[:_WARNINGS]:
            log.warning("%s is left out: %s.", name, reason)
        if len(self.left_out) > _WARNINGS:
            log.warning("%d more files are left out. The report names them.", len(self.left_out) - _WARNINGS)


def _decoded_shape(path: Path) -> tuple[int, int]:
    photo = read_photo(path, long_side=1)
    return photo.height, photo.width


def _timing(tracks: Tracks | None, kept: np.ndarray, name: str, source: Path) -> tuple[np.ndarray, np.ndarray]:
    """The time and the track of each kept detection in a video."""
    if not kept.any():
        return np.empty(0), np.empty(0, int)
    if tracks is None or (tracks.track[kept] < 0).any() or np.isnan(tracks.time_s[kept]).any():
        raise UserError(f"{source} lacks tracks or times for {name}. Give weights=, or the output of predict.")
    return tracks.time_s[kept], tracks.track[kept]


def _track(predictor: Predictor, name: str, path: Path, stride: int) -> Examined:
    from wildlife_det.inference.video.tracks import track_video  # FFmpeg loads only when a video is met

    parts = []
    for frame in track_video(predictor, path, stride=stride):
        found = frame.detections
        parts.append((found.boxes, found.scores, found.labels, np.full(len(found), frame.time_s), frame.tracks))
    boxes, scores, labels, times_s, tracks = map(np.concatenate, zip(*parts, strict=True))
    found = Detections(boxes, scores, labels, predictor.info.class_names)
    return _as_video(Examined(name, path, (frame.width, frame.height), found), times_s, tracks)


def _as_video(file: Examined, times_s: np.ndarray, tracks: np.ndarray) -> Examined:
    from wildlife_det.io.video.decoding import VideoFile

    with VideoFile(file.path) as video:
        duration_s = video.frame_count and video.frame_count / video.frame_rate
    return replace(file, times_s=times_s, tracks=tracks, duration_s=duration_s)


def read_frame(path: Path, time_s: float) -> np.ndarray:
    """The upright RGB frame that a video shows this long after its first."""
    import av
    from av.video.reformatter import VideoReformatter

    from wildlife_det.io.video.decoding import UnreadableVideoError, upright

    try:
        with av.open(f"file:{path}", metadata_errors="replace") as container:
            stream = container.streams.video[0]
            wanted = time_s + float((stream.start_time or 0) * (stream.time_base or 0))
            if time_s:
                container.seek(int(wanted * av.time_base))
            picture = next(each for each in container.decode(stream) if each.pts is None or each.time >= wanted - 2e-3)
            return upright(picture, VideoReformatter()).pixels
    except (av.FFmpegError, IndexError, StopIteration) as error:
        raise UnreadableVideoError(path, "it is damaged or not a video") from error
