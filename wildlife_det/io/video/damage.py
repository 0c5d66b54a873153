"""Telling which frames of a video file are missing, and whether the file is cut off."""

import math
import os
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

_MISSING_END_S = 0.25  # a file that ends this much sooner than its header says is cut off
_MOST_DAMAGED = 0.25  # the share of damaged frames above which a count cannot be trusted


class CheckedPictures:
    """One pass over a file's pictures, in which None stands for each frame that did not decode.

    Attributes:
        count: How many frames have been given, missing ones included.
        bad_frames: The indices of the missing ones.
        lost_last: Whether the last pictures never came, with no error. A decoder with several threads drops all
            that it still holds when one of them is damaged.
    """

    def __init__(self, path: Path, container: InputContainer, frame_rate: float) -> None:
        self.count, self.lost_last = 0, False
        self.bad_frames: list[int] = []
        self._path, self._container, self._frame_rate = path, container, frame_rate
        self._stream, self._is_avi = container.streams.video[0], container.format.name == "avi"
        self._packets = self._last_position = self._whole_until = 0
        self._end_s = 0.0

    def __iter__(self) -> Iterator[av.VideoFrame | None]:
        stamps: list[int] = []
        shown, errors, damaged, interlaced = -math.inf, 0, False, False
        for packet in self._video_packets():
            if packet.pts is not None and not packet.is_discard:
                insort(stamps, packet.pts)
            try:
                pictures = self._stream.decode(packet)
            except av.FFmpegError:
                pictures, errors, damaged = [], errors + 1, True
            for picture in pictures:
                previous, interlaced = shown, picture.interlaced_frame
                shown = shown if picture.pts is None else max(shown, picture.pts)
                if self._is_avi and self._stream.codec_context.has_b_frames:
                    picture.pts = None  # an AVI stamps them in the order of decoding, not of showing
                if damaged and picture.pts is not None and not interlaced:
                    # The frames that depend on a damaged one are dropped without an error of their own.
                    errors = bisect_left(stamps, picture.pts) - bisect_right(stamps, previous)
                yield from self._missing(errors)
                errors = 0
                self.count = self._whole_until = self.count + 1
                yield picture
        unseen = 0 if interlaced else len(stamps) - bisect_right(stamps, shown)  # a field may be a packet of its own
        self.lost_last = unseen > errors and self._stream.codec_context.thread_count > 1
        if not self.lost_last:
            yield from self._missing(max(errors, unseen * damaged))

    def problem(self) -> str | None:
        """After the pass: why too little of the video is there to count its animals, or None."""
        stream, end_s = self._stream, self._end_s
        if not stream.frames:
            promised_s = (self._container.duration or 0) / av.time_base
        elif stream.duration and stream.time_base and not self._is_avi:
            promised_s = float(stream.duration * stream.time_base)
        else:  # an AVI's duration is only that of what is left
            promised_s = stream.frames / self._frame_rate
        if 0 < stream.frames <= self._packets:
            end_s = promised_s
        elif self._is_avi and self._last_position:
            end_s += _count_repeat_frames(self._path, self._last_position) / self._frame_rate
        end_s = max(0, end_s - (self.count - self._whole_until) / self._frame_rate)  # a broken copy can end in zeros
        if end_s < promised_s - _MISSING_END_S - 1 / self._frame_rate:
            return f"it is cut off at {end_s:.1f} of {promised_s:.1f} seconds"
        if len(self.bad_frames) > max(1, _MOST_DAMAGED * self.count):
            return f"{len(self.bad_frames)} of its {self.count} frames are damaged"
        return None if self._whole_until else "it holds no pictures"

    def _video_packets(self) -> Iterator[av.Packet]:
        # Without a frame count only the whole file's length is known, and the sound may outlast the pictures.
        for packet in self._container.demux([self._stream] if self._stream.frames else list(self._container.streams)):
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                self._end_s = max(self._end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == self._stream.index:
                self._packets += packet.size > 0
                self._last_position = packet.pos or self._last_position
                yield packet

    def _missing(self, count: int) -> Iterator[None]:
        for _ in range(count):
            self.bad_frames.append(self.count)
            self.count += 1
            yield None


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
