"""Random access through decord, for the one kind of file that it reads exactly: a short, plain MP4."""

from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from datamodules.errors import VideoError
from datamodules.timeline import Indices

_MAX_FRAMES = 1000  # decord reads every packet each time that it opens a file
_BT601 = (2, 5, 6)  # AVColorSpace: unspecified, BT.470BG and SMPTE 170M
_FULL_RANGE = 2  # AVColorRange


def suits(stream: av.VideoStream, first: av.VideoFrame, stamps: Indices, is_key: NDArray[np.bool_]) -> bool:
    """Whether decord is exact on an upright MP4 whose packets, in decoding order, have these stamps."""
    shown = np.sort(stamps)
    return bool(
        stream.codec_context.name == "h264"
        and first.format.name == "yuv420p"
        and first.colorspace in _BT601
        and first.color_range != _FULL_RANGE
        and first.height % 2 == first.width % 2 == 0
        and 1 < len(stamps) <= _MAX_FRAMES
        and len(stamps) == stream.frames
        and shown[0] == first.pts == 0
        and len(set(np.diff(shown).tolist())) == 1
        and (shown[is_key] == stamps[is_key]).all()  # closed GOPs: no frame is shown before its keyframe
    )


def read_clip(path: Path, indices: Indices) -> Tensor:
    """uint8 (N, 3, H, W) frames at increasing ``indices``."""
    import decord  # loaded before CUDA starts, its library crashes the process

    try:
        # Never kept: an idle reader decodes ahead without bound, and hangs when it is used after a fork.
        # The least tolerance that it accepts makes it raise rather than repeat the last good frame.
        reader = decord.VideoReader(str(path.absolute()), num_threads=1, fault_tol=1e-9)
        with decord.bridge.use_torch():
            frames: Tensor = reader.get_batch(indices.tolist())
    except (RuntimeError, decord.DECORDError, decord.DECORDLimitReachedError) as error:
        raise VideoError(f"{path}: damaged between frames {indices[0]} and {indices[-1]}.") from error
    return frames.permute(0, 3, 1, 2)
