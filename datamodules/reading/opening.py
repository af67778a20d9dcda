"""Opens a video with PyAV: as a local file only, and with every failure turned into a ``VideoError``."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from datamodules.errors import VideoError
from datamodules.reading.limits import MAX_PIXELS, check_size

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts"}
    | {".h264", ".h265", ".hevc", ".mxf", ".ogv", ".webm", ".wmv"}
)

# FFmpeg goes by content, not by suffix, and would follow a playlist to other files or to a server.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,h264,hevc",
    "max_pixels": str(2 * MAX_PIXELS),  # probing decodes; the margin lets ``check_size`` word the refusal
}
# Other decoders flag the frames that they patch up. These stay silent unless told to raise.
_SILENT_DECODERS = ("hevc", "mjpeg")


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its first video stream. Errors from FFmpeg inside the block name the file too."""
    try:
        with av.open(f"file:{path}", options=_OPTIONS) as container:
            yield container, _video_stream(path, container)
    except av.FFmpegError as error:
        raise VideoError(f"{path}: damaged, or not a video ({error.strerror}).") from error


def _video_stream(path: Path, container: InputContainer) -> av.VideoStream:
    streams = [
        stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition
    ]
    if not streams:
        raise VideoError(f"{path}: has no video stream.")
    decoder = streams[0].codec_context
    if decoder is None:
        raise VideoError(f"{path}: FFmpeg has no decoder for its codec.")
    check_size(path, decoder.height, decoder.width)
    # Callers work in parallel already, and a forked worker hangs if it frees a decoder that had threads.
    decoder.thread_count = 1
    decoder.options = {"max_pixels": _OPTIONS["max_pixels"]}
    if decoder.name in _SILENT_DECODERS:
        decoder.options["err_detect"] = "explode"
    return streams[0]
