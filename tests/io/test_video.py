import av
import numpy as np
import pytest

from wildlife_det.io.video.decoding import UnreadableVideoError, VideoFile, read_frame


def write_video(path, codec="mjpeg", *, bad=(), skipped=(), **options):
    """20 frames at 10 a second, each 10 levels lighter. The muxer writes an AVI's skipped frames as empty ones."""
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate=10, options={"g": "5", "bf": "0"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        packets = []
        for index in sorted(set(range(20)) - set(skipped)):
            picture = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 10 * index, np.uint8), format="rgb24")
            picture.pts = index
            packets += stream.encode(picture)
        container.mux([*packets, *stream.encode()])
    data = bytearray(path.read_bytes())
    with av.open(path) as container:
        for packet in container.demux():
            if packet.size and round(packet.pts * packet.time_base * 10) in bad:
                start = data.index(bytes(packet), packet.pos)
                data[start : start + packet.size] = bytes(packet.size)
    path.write_bytes(data)
    return path


def read(path, **options):
    with VideoFile(path) as video:
        return [(frame.index, round(frame.time_s * 10)) for frame in video.frames(**options)], video.note


@pytest.mark.parametrize(
    ("name", "codec", "bad"),
    [
        ("a.avi", "mjpeg", 0),
        ("a.avi", "mjpeg", 10),
        ("a.mov", "mjpeg", 19),
        ("a.mkv", "mjpeg", 4),
        ("a.mp4", "libx264", 9),
    ],
)
def test_a_bad_frame_is_skipped_and_noted_and_the_rest_keep_their_places(tmp_path, name, codec, bad):
    path = write_video(tmp_path / name, codec, bad=[bad])
    note = f"frame {bad} is damaged and was skipped"
    assert read(path) == ([(index, index) for index in range(20) if index != bad], note)
    assert read(path, stride=2, start=6) == (
        [(index, index) for index in (each + (each == bad) for each in range(6, 20, 2))],
        note,
    )
    assert read_frame(path, 1.5).mean() == pytest.approx(150, abs=3)
    assert read_frame(path, 0).mean() == pytest.approx(10 * (bad == 0), abs=3)


@pytest.mark.parametrize("threads", [1, 9])
@pytest.mark.parametrize("bad", [5, 13, 17, 19])
def test_every_frame_is_given_or_noted_on_any_number_of_cores(tmp_path, threads, bad):
    with VideoFile(write_video(tmp_path / "a.mp4", "libx264", bad=[bad])) as video:
        video._stream.thread_count = threads
        frames = list(video.frames())
    assert sorted([frame.index for frame in frames] + video.bad_frames) == list(range(20))
    assert all(frame.index == round(frame.time_s * 10) for frame in frames)
    assert video.bad_frames[0] == bad and len(video.bad_frames) <= (5 if bad == 5 else 1)  # 5 is a key frame


@pytest.mark.parametrize(("bad", "reason"), [(range(15, 20), "cut off"), (range(1, 14, 2), "7 of its 20 frames")])
def test_a_video_that_lacks_much_fails(tmp_path, bad, reason):
    with pytest.raises(UnreadableVideoError, match=reason):
        read(write_video(tmp_path / "a.avi", bad=bad))


def test_an_avi_may_end_in_repeat_frames_but_not_in_nothing(tmp_path):
    path = write_video(tmp_path / "a.avi", skipped=range(12, 19))
    data = path.read_bytes()
    last, index = data.rindex(b"00dc", 0, data.rindex(b"idx1")), data.rindex(b"idx1")
    size = index - last - 16  # the last picture becomes one more repeat, and padding
    data = (
        data[:last]
        + b"00dc"
        + bytes(4)
        + b"JUNK"
        + size.to_bytes(4, "little")
        + bytes(size)
        + data[index:-4]
        + bytes(4)
    )
    path.write_bytes(data)
    assert read(path) == ([(index, index) for index in range(12)], None)
    for tail in (b"", bytes(len(data) - last + 56)):
        path.write_bytes(data[: last - 56] + tail)
        with pytest.raises(UnreadableVideoError, match="cut off"):
            read(path)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = tmp_path / "clip.avi"
    with av.open(path, "w") as container:
        container.metadata["title"] = "cafe-title"
        stream = container.add_stream("mjpeg", rate=10, width=64, height=48, pix_fmt="yuvj420p")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))) + stream.encode())
    path.write_bytes(path.read_bytes().replace(b"cafe-title", b"caf\xe9-title"))
    with VideoFile(path) as video:
        assert len(list(video.frames())) == 1
