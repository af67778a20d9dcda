"""A file that cannot be read exactly is an error of one line that names it."""

import contextlib
import os
import socket

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import VideoError
from datamodules.reading import VideoReader, limits
from tests.datamodules.reading.reference import damage_frame
from tests.painted import encode, painted_numbers, write_video

NOISE = np.random.default_rng(0).integers(256, size=(30, 48, 64, 3), dtype=np.uint8)


def assert_refused(path, reason, read=lambda reader: reader[:]):
    with pytest.raises(VideoError, match=reason) as raised:
        read(VideoReader(path))
    assert str(raised.value).startswith(f"{path}: ") and "\n" not in str(raised.value)


def test_files_that_are_not_videos(tmp_path):
    assert_refused(tmp_path / "missing.mp4", "No such file")
    (tmp_path / "empty.mp4").touch()
    assert_refused(tmp_path / "empty.mp4", "empty")
    (tmp_path / "page.mp4").write_text("<html>404</html>")
    assert_refused(tmp_path / "page.mp4", "not a video")
    os.mkfifo(tmp_path / "pipe.mp4")
    assert_refused(tmp_path / "pipe.mp4", "not a regular file")


def test_sound_alone(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(stream.encode(silence) + stream.encode())
    assert_refused(tmp_path / "a.mp4", "no video stream")


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
@pytest.mark.parametrize(
    ("name", "muxer"),
    [
        ("a.mp4", None),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", None),
        ("a.avi", None),
        ("a.ts", None),
    ],
)
def test_truncated_files_are_refused_on_opening(tmp_path, name, muxer, share):
    path = encode(tmp_path / name, NOISE, 10, (48, 64), "libx264", muxer=muxer)
    os.truncate(path, int(path.stat().st_size * share) | 1)
    assert_refused(path, "truncated|damaged", read=len)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4"), ("a.mov", "mjpeg")],
)
def test_a_damaged_frame_is_never_patched_up(tmp_path, name, codec, whole):
    pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = damage_frame(encode(tmp_path / name, NOISE, 10, (48, 64), codec, pix_fmt=pix_fmt), 13, whole)
    assert_refused(path, "damaged", read=list)
    assert_refused(path, "damaged")


@pytest.fixture(scope="module", params=["a.mp4", "a.mkv", "a.avi", "a.ts"])
def sound_file(request, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("sound") / request.param, 30)


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), min_size=1, max_size=20))
def test_any_changed_bytes_give_frames_or_a_video_error(sound_file, changes):
    content = bytearray(sound_file.read_bytes())
    for place, value in changes:
        content[place % len(content)] = value
    changed = sound_file.with_stem("changed")
    changed.write_bytes(content)
    with contextlib.suppress(VideoError):
        reader = VideoReader(changed)
        assert reader[[-1, 0]].shape == (2, 3, *reader.size)
        assert len(list(reader)) == len(reader)


def test_nothing_leads_ffmpeg_to_a_server_or_another_file(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        write_video(tmp_path / "other.mp4", 2)
        lists = {"a.m3u8": playlist, "a.mp4": playlist, "b.mp4": "ffconcat version 1.0\nfile other.mp4\n"}
        for name, text in lists.items():
            (tmp_path / name).write_text(text)
            assert_refused(tmp_path / name, "not a video")
        with pytest.raises(VideoError, match="No such file"):
            VideoReader(url)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_name_that_looks_like_a_protocol_is_a_file(tmp_path, monkeypatch):
    write_video(tmp_path / "a.mp4", 3).rename(tmp_path / "data:12:30 é%d.mp4")
    monkeypatch.chdir(tmp_path)
    reader = VideoReader("data:12:30 é%d.mp4")
    assert painted_numbers(reader[2]) == painted_numbers(next(reader.frames([2]))) == 2


@pytest.mark.parametrize(("limit", "value"), [("MAX_PIXELS", 3000), ("MAX_FRAMES", 9), ("MAX_HOURS", 0.0001)])
def test_limits(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    assert_refused(write_video(tmp_path / "a.mkv", 10), "over the limit", read=len)
