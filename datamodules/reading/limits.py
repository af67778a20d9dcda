"""The largest input that is read. Past these, a file is far more likely to be damaged than meant."""

from pathlib import Path

from datamodules.errors import VideoError

MAX_PIXELS = 8192 * 4352
MAX_FRAMES = 5_000_000
MAX_HOURS = 100


def check_size(path: Path, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise VideoError(f"{path}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels a frame (8K).")


def check_length(path: Path, frames: int, seconds: float = 0) -> None:
    if frames > MAX_FRAMES or seconds > MAX_HOURS * 3600:
        raise VideoError(f"{path}: over the limit of {MAX_FRAMES:,} frames or {MAX_HOURS} hours. Split it.")
