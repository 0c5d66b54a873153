"""Cameras and streams. A thread reads them at their own pace, and only the newest frame waits to be used."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Self
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from wildlife_det.core.errors import UserError
from wildlife_det.core.photo import Photo
from wildlife_det.io.sources import STREAM_SCHEMES
from wildlife_det.io.video.decoding import DEFAULT_FRAME_RATE, Frame, frame_rate_of, open_container, timed, upright

_TIMEOUT_S = 10.0

# An index, a time and a way to get the pixels, which is not spent on a frame that is dropped.
Arrival = tuple[int, float, Callable[[], Photo]]

log = logging.getLogger(__name__)


class LiveSource:
    """An open camera or stream.

    Args:
        source: A camera's number or a stream's URL.
        stride: Only one frame in this many is offered.
        duration_s: Stop after this much of the source's time.

    Attributes:
        name: Stands for the source in the results.
        address: The source without the password, path and query, any of which may be secret.
    """

    def __init__(self, source: str, *, stride: int = 1, duration_s: float | None = None) -> None:
        self._stride, self._duration_s = stride, duration_s or float("inf")
        self._changed = threading.Condition()
        self._newest: Arrival | None = None
        self._ended = False
        self._error: Exception | None = None
        self._drops = True
        self._arrivals = self._open_camera(int(source)) if source.isdecimal() else self._open_stream(source)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end()
        self._reader.join(_TIMEOUT_S)

    def frames(self) -> Iterator[Frame]:
        """Each time, the newest frame that has not been given yet."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._newest or self._ended)
                arrival, self._newest = self._newest, None
                self._changed.notify_all()
            if arrival is None:
                break
            yield Frame(arrival[0], arrival[1], arrival[2]())
        if self._error is not None:
            # The error's own text would show the whole URL.
            log.warning("%s broke off: %s.", self.address, getattr(self._error, "strerror", None) or repr(self._error))

    def _read(self) -> None:
        try:
            for arrival in self._arrivals:
                if self._ended or arrival[1] >= self._duration_s:
                    break
                if arrival[0] % self._stride == 0:
                    with self._changed:
                        self._changed.wait_for(lambda: self._drops or not self._newest or self._ended)
                        self._newest = arrival
                        self._changed.notify_all()
        except Exception as error:
            self._error = error
        finally:
            self._release()
            self._end()

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _open_camera(self, number: int) -> Iterator[Arrival]:
        self.name = self.address = f"camera-{number}"
        camera = cv2.VideoCapture(min(number, 2**31 - 1))
        if not camera.isOpened():
            raise UserError(f"source={number} is neither a folder nor a camera that opens. Check the cable and number.")
        self._release: Callable[[], None] = camera.release
        self.frame_rate = max(0.0, camera.get(cv2.CAP_PROP_FPS)) or DEFAULT_FRAME_RATE

        def to_photo(pixels: np.ndarray) -> Photo:
            return Photo.from_array(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))

        def arrivals() -> Iterator[Arrival]:
            for index in count():
                working, pixels = camera.read()
                if not working:
                    raise OSError(0, "it gives no more pictures")
                if index == 0:
                    start = time.perf_counter()
                yield index, time.perf_counter() - start, partial(to_photo, pixels)

        return arrivals()

    def _open_stream(self, url: str) -> Iterator[Arrival]:
        try:
            parts = urlsplit(url)
        except ValueError as error:
            raise UserError("source= is not a valid URL. Write it like rtsp://host:554/path.") from error
        self.name, self.address = (
            "stream",
            f"{parts.scheme}://{url.rpartition('@')[2].split('://')[-1].split('/')[0].split('?')[0]}",
        )
        if parts.scheme not in STREAM_SCHEMES:
            raise UserError(f"source={self.address} is not a kind of stream. Use: {', '.join(STREAM_SCHEMES)}.")
        try:
            options = {"analyzeduration": "500000"}  # microseconds; FFmpeg would otherwise listen for five seconds
            container = open_container(url, options=options, timeout=_TIMEOUT_S)
        except av.FFmpegError as error:
            reason = "no answer" if isinstance(error, av.ExitError) else error.strerror
            raise UserError(f"Cannot open {self.address}: {reason}. Check the URL, and that it is sending.") from None
        if not container.streams.video:
            container.close()
            raise UserError(f"{self.address} sends no video. Check the URL.")
        self._release = container.close
        self._drops = not container.duration  # a recording behind a URL can wait
        self.frame_rate = frame_rate_of(container)
        stream, reformatter = container.streams.video[0], VideoReformatter()

        def pictures() -> Iterator[av.VideoFrame]:
            for packet in container.demux(stream):
                with suppress(av.InvalidDataError):  # a lost packet spoils frames only until the next key frame
                    yield from stream.decode(packet)

        stamped = timed(pictures(), self.frame_rate)
        return ((index, time_s, partial(upright, picture, reformatter)) for index, time_s, picture in stamped)
