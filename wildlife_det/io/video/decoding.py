"""Decoding video into upright frames with true timestamps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import av
import cv2
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from wildlife_det.core.photo import Photo
from wildlife_det.io.images import UnreadableImageError

DEFAULT_FRAME_RATE = 30.0
_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
_MISSING_END_S = 0.25  # a file that ends this much sooner than its header says is cut off


class UnreadableVideoError(UnreadableImageError):
    """A video that is missing or damaged. ``reason`` says which, without the path."""

    def __str__(self) -> str:
        return f"Cannot read the video {self.path}: {self.reason}. Replace or remove it."


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright frame, its ``index`` from 0, and its time since the first frame."""

    index: int
    time_s: float
    photo: Photo


class VideoFile:
    """An open video file, whose frames can be read once.

    Attributes:
        frame_rate: The average, in frames a second.
        frame_count: As the header has it, or None.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # The prefix keeps a colon in the name from being read as a protocol.
            self._container = av.open(f"file:{path}", metadata_errors="replace")
        except av.FFmpegError as error:
            reason = "it is damaged or not a video" if isinstance(error, av.InvalidDataError) else error.strerror
            raise UnreadableVideoError(path, str(reason)) from error
        if not self._container.streams.video:
            self._container.close()
            raise UnreadableVideoError(path, "it holds no pictures")
        self._stream = self._container.streams.video[0]
        self._stream.thread_type = "AUTO"
        self.frame_rate = frame_rate_of(self._container)
        self.frame_count = self._stream.frames or None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def frames(self, *, stride: int = 1, start: int = 0) -> Iterator[Frame]:
        """Every ``stride``-th frame, from the index ``start`` on."""
        reformatter = VideoReformatter()
        index = -1
        try:
            for index, time_s, picture in timed(self._pictures(), self.frame_rate):
                if index >= start and index % stride == 0:
                    yield Frame(index, time_s, upright(picture, reformatter))
        except av.FFmpegError as error:
            raise UnreadableVideoError(self.path, f"it is damaged after frame {max(index, 0)}") from error
        if index < 0:
            raise UnreadableVideoError(self.path, "it holds no pictures")

    def _pictures(self) -> Iterator[av.VideoFrame]:
        stream, end_s, packets = self._stream, 0.0, 0
        is_avi = self._container.format.name == "avi"
        if not self.frame_count:  # only the whole file's length is known, and the sound may outlast the pictures
            promised_s, streams = (self._container.duration or 0) / av.time_base, list(self._container.streams)
        elif stream.duration and stream.time_base and not is_avi:
            promised_s, streams = float(stream.duration * stream.time_base), [stream]
        else:  # an AVI's duration is only that of what is left
            promised_s, streams = self.frame_count / self.frame_rate, [stream]
        for packet in self._container.demux(streams):
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == stream.index:
                packets += packet.size > 0
                for picture in stream.decode(packet):
                    if is_avi and stream.codec_context.has_b_frames:
                        picture.pts = None  # an AVI stamps them in the order of decoding, not of showing
                    yield picture
        whole = self.frame_count and packets >= self.frame_count
        if not whole and end_s < promised_s - _MISSING_END_S - 1 / self.frame_rate:
            raise UnreadableVideoError(self.path, f"it is cut off at {end_s:.1f} of {promised_s:.1f} seconds")


def frame_rate_of(container: InputContainer) -> float:
    """Frames a second in the first video stream."""
    stream = container.streams.video[0]
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FRAME_RATE)


def timed(pictures: Iterable[av.VideoFrame], frame_rate: float) -> Iterator[tuple[int, float, av.VideoFrame]]:
    """Give each picture its index and time. Where timestamps are missing or jump back, time goes on by one frame."""
    time_s, origin = -1 / frame_rate, None
    for index, picture in enumerate(pictures):
        stamp = None if picture.pts is None else picture.time
        if stamp is not None and origin is not None and stamp - origin > time_s:
            time_s = stamp - origin
        else:
            time_s += 1 / frame_rate
            if stamp is not None and (origin is None or stamp - origin < time_s - 1):
                origin = stamp - time_s
        yield index, time_s, picture


def upright(picture: av.VideoFrame, reformatter: VideoReformatter) -> Photo:
    """A picture as RGB, turned as a player would show it."""
    pixels = reformatter.reformat(picture, format="rgb24").to_ndarray()
    turn = _TURNS.get(round(picture.rotation) % 360)
    return Photo.from_array(pixels if turn is None else cv2.rotate(pixels, turn))
