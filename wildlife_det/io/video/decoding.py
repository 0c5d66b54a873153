"""Decoding video into upright frames with true timestamps."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from wildlife_det.core.photo import Photo
from wildlife_det.io.images import UnreadableImageError

DEFAULT_FRAME_RATE = 30.0
_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
_MISSING_END_S = 0.25  # a file that ends this much sooner than its header says is cut off
_MOST_DAMAGED = 0.25  # the share of damaged frames above which a count cannot be trusted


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
        bad_frames: The indices of the damaged frames that ``frames`` has skipped so far.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.bad_frames: list[int] = []
        with _named_failure(path):
            # The prefix keeps a colon in the name from being read as a protocol.
            self._container = av.open(f"file:{path}", metadata_errors="replace")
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

    @property
    def note(self) -> str | None:
        """What to tell the user about the damaged frames met so far, if there were any."""
        if not (count := len(self.bad_frames)):
            return None
        if count == 1:
            return f"frame {self.bad_frames[0]} is damaged and was skipped"
        return f"{count} damaged frames were skipped, from frame {self.bad_frames[0]} to {self.bad_frames[-1]}"

    def frames(self, *, stride: int = 1, start: int = 0) -> Iterator[Frame]:
        """Every ``stride``-th frame, from the index ``start`` on. A damaged frame is left out and keeps its index."""
        reformatter = VideoReformatter()
        index = -1
        with _named_failure(self.path):
            for index, time_s, picture in timed(self._pictures(), self.frame_rate):
                if index >= start and index % stride == 0:
                    yield Frame(index, time_s, upright(picture, reformatter))
        if index < 0:
            raise UnreadableVideoError(self.path, "it holds no pictures")

    def frame_at(self, time_s: float) -> Photo:
        """The first whole frame that is shown at least this long after the video's start."""
        stream = self._stream
        wanted = time_s + float((stream.start_time or 0) * (stream.time_base or 0))
        with _named_failure(self.path):
            if time_s:
                self._container.seek(int(wanted * av.time_base))
            for packet in self._container.demux(stream):
                for picture in self._decode(packet):
                    if picture is not None and (picture.pts is None or picture.time >= wanted - 2e-3):
                        return upright(picture, VideoReformatter())
        raise UnreadableVideoError(self.path, f"it has no frame at {time_s:.1f} seconds")

    def _decode(self, packet: av.Packet) -> Sequence[av.VideoFrame | None]:
        try:
            return self._stream.decode(packet)
        except av.FFmpegError:
            return [None]

    def _pictures(self) -> Iterator[av.VideoFrame | None]:
        """Each picture, or None for a damaged one. Raises at the end if too much of the video is missing."""
        stream, end_s, packets, last_position = self._stream, 0.0, 0, None
        count = whole_until = 0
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
            if packet.stream.index != stream.index:
                continue
            packets, last_position = packets + (packet.size > 0), packet.pos or last_position
            for picture in self._decode(packet):
                count += 1
                if picture is None:
                    self.bad_frames.append(count - 1)
                else:
                    whole_until = count
                    if is_avi and stream.codec_context.has_b_frames:
                        picture.pts = None  # an AVI stamps them in the order of decoding, not of showing
                yield picture
        if self.frame_count and packets >= self.frame_count:
            end_s = promised_s
        elif is_avi and last_position:
            end_s += _count_repeat_frames(self.path, last_position) / self.frame_rate
        end_s -= (count - whole_until) / self.frame_rate  # an interrupted copy can end in zeros
        if end_s < promised_s - _MISSING_END_S - 1 / self.frame_rate:
            raise UnreadableVideoError(self.path, f"it is cut off at {max(end_s, 0):.1f} of {promised_s:.1f} seconds")
        if len(self.bad_frames) > max(1, _MOST_DAMAGED * count):
            raise UnreadableVideoError(self.path, f"{len(self.bad_frames)} of its {count} frames are damaged")


def read_frame(path: Path, time_s: float) -> np.ndarray:
    """The upright RGB frame that a video shows this long after its first."""
    with VideoFile(path) as video:
        return video.frame_at(time_s).pixels


@contextmanager
def _named_failure(path: Path) -> Iterator[None]:
    """Whatever the decoder raises becomes an ``UnreadableVideoError``."""
    try:
        yield
    except UnreadableVideoError:
        raise
    except Exception as error:
        reason = error.strerror if isinstance(error, OSError) else None
        raise UnreadableVideoError(path, reason or "it is damaged or not a video") from error


def _count_repeat_frames(path: Path, position: int) -> int:
    """How many empty frames, which repeat the picture, follow an AVI's packet at this byte. FFmpeg hides them."""
    count = 0
    with path.open("rb") as file:
        file.seek(position - 8)  # a chunk starts with four bytes of name and four of size
        while len(header := file.read(8)) == 8 and any(header):
            name, size = header[:4], int.from_bytes(header[4:], "little")
            count += name.endswith((b"dc", b"db")) and not size
            file.seek(4 if name in (b"RIFF", b"LIST") else size + size % 2, os.SEEK_CUR)
    return count


def frame_rate_of(container: InputContainer) -> float:
    """Frames a second in the first video stream."""
    stream = container.streams.video[0]
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FRAME_RATE)


def timed(pictures: Iterable[av.VideoFrame | None], frame_rate: float) -> Iterator[tuple[int, float, av.VideoFrame]]:
    """Give each picture its index and time. Where timestamps are missing or jump back, time advances by one frame."""
    time_s, origin = -1 / frame_rate, None
    for index, picture in enumerate(pictures):
        stamp = None if picture is None or picture.pts is None else picture.time
        if stamp is not None and origin is not None and stamp - origin > time_s:
            time_s = stamp - origin
        else:
            time_s += 1 / frame_rate
            if stamp is not None and (origin is None or stamp - origin < time_s - 1):
                origin = stamp - time_s
        if picture is not None:
            yield index, time_s, picture


def upright(picture: av.VideoFrame, reformatter: VideoReformatter) -> Photo:
    """A picture as RGB, turned as a player would show it."""
    pixels = reformatter.reformat(picture, format="rgb24").to_ndarray()
    turn = _TURNS.get(round(picture.rotation) % 360)
    return Photo.from_array(pixels if turn is None else cv2.rotate(pixels, turn))
