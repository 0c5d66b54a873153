import io
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import av
import pytest

from tests.inference.blobs import BlobBackend, ground, scene, use_blobs
from tests.inference.clips import contents, table, write_clip
from wildlife_det.io.video.live import LiveSource

FRAME = scene(96, 64, [(20, 30, 50, 50)], on=ground(96, 64))


@contextmanager
def serving(frames):
    """Sends one MPEG-TS stream over HTTP on loopback, and yields its host and port."""
    body = write_clip(io.BytesIO(), frames, format="mpegts").getvalue()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(20)

        def send():
            with server.accept()[0] as connection:
                connection.recv(65536)
                connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + body)

        sender = threading.Thread(target=send)
        sender.start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        sender.join()


class Camera:
    """Stands in for OpenCV's camera. It gives a picture each time that it is allowed one."""

    def __init__(self):
        self.allowed, self.released = threading.Semaphore(1), False

    def isOpened(self):
        return True

    def get(self, _):
        return 30.0

    def read(self):
        self.allowed.acquire(timeout=0.2)
        return True, FRAME[..., ::-1].copy()

    def release(self):
        self.released = True


def test_a_slow_reader_gets_the_newest_frame_with_its_true_time():
    with serving([FRAME] * 60) as host, LiveSource(f"http://{host}/live") as source:
        source._reader.join()  # the network is busy all this while
        assert [(frame.index, round(frame.time_s * 30)) for frame in source.frames()] == [(59, 59)]


def test_a_stream_is_counted_and_its_secrets_are_written_nowhere(cli, monkeypatch, tmp_path):
    with serving([FRAME] * 60) as host:
        url = f"http://ranger:secret@{host}/secret?key=secret"
        said = cli("predict", use_blobs(monkeypatch, tmp_path), f"source={url}", "duration_s=1", "output=out")
    assert [(row["file"], row["total"]) for row in table("out/counts.csv")] == [("stream", "1")]
    assert table("out/detections.csv")[-1]["frame"] == "29"
    assert b"secret" not in b"".join(contents(Path("out")).values()) + (said.out + said.err).encode()


def test_a_stream_that_is_not_sending_is_refused(cli, monkeypatch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"rtsp://ranger:secret@127.0.0.1:{closed.getsockname()[1]}/live"
        said = cli("predict", use_blobs(monkeypatch, tmp_path), f"source={url}", status=1).err
    assert "Cannot open rtsp://127.0.0.1" in said and "secret" not in said and not Path("outputs").exists()


@pytest.mark.parametrize("ending", [KeyboardInterrupt, SystemExit])
def test_a_camera_is_counted_after_ctrl_c_or_by_resuming_after_a_crash(cli, monkeypatch, tmp_path, ending):
    camera = Camera()

    class Watched(BlobBackend):
        def __call__(self, squares):
            camera.allowed.release()
            if len(self.batch_sizes) == 5:
                assert len(table("out/detections.csv")) == 5  # rows are there while it runs
                raise ending
            return super().__call__(squares)

    monkeypatch.setattr("cv2.VideoCapture", lambda number: camera)
    arguments = ["predict", use_blobs(monkeypatch, tmp_path, Watched()), "source=0", "output=out"]
    if ending is SystemExit:
        with pytest.raises(SystemExit):
            cli(*arguments)
        arguments = ["predict", "resume=out"]
    cli(*arguments)
    assert [(row["file"], row["fox"]) for row in table("out/counts.csv")] == [("camera-0", "1")] and camera.released
    with av.open("out/annotated/camera-0.mp4") as container:
        assert len(list(container.decode(video=0))) == 5
