"""The files that we and the peers read, made once from the real footage."""

import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from datamodules import VideoDataModule

SECONDS = 40
JPEG_SCALE = 3  # ffmpeg's -q:v that is nearest to our default quality


def ffmpeg(*arguments: Any) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def extract_jpegs(video: Path, folder: Path, size: int, fps: float | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    filters = [f"fps={fps}"] * bool(fps) + [f"scale={size}:{size}:flags=bilinear"]
    ffmpeg("-i", video, "-vf", ",".join(filters), "-q:v", JPEG_SCALE, folder / "%05d.jpg")


@dataclass
class Footage:
    """``data`` holds dashcam/ and kinetics/; ``scratch`` takes all that is made from them."""

    data: Path
    scratch: Path

    @cached_property
    def drive(self) -> Path:
        """A real 720p dashcam clip, looped, at 30 fps with a keyframe each second. It is all one class."""
        (folder := self.scratch / "drive").mkdir()
        encoding = ("-r", 30, "-t", SECONDS, "-an", "-c:v", "libx264", "-preset", "veryfast", "-g", 30)
        ffmpeg(
            "-stream_loop", -1, "-i", self.data / "dashcam/test_small1.mp4", *encoding, folder / "drive.mp4"
        )
        (folder / "labels.csv").write_text("video,start,end,label,split\ndrive.mp4,5,15,turn,train\n")
        return folder / "drive.mp4"

    @cached_property
    def kinetics(self) -> Path:
        """Each real Kinetics clip, four times over."""
        (folder := self.scratch / "kinetics").mkdir()
        clips = sorted(self.data.glob("kinetics/*.mp4")) * 4
        rows = [
            f"{shutil.copyfile(clip, folder / f'{n}.mp4').name},{n % 2},train\n"
            for n, clip in enumerate(clips)
        ]
        (folder / "labels.csv").write_text("video,label,split\n" + "".join(rows))
        return folder

    def jpeg_folder(self, size: int) -> list[Path]:
        if not (folder := self.scratch / f"jpegs-{size}").exists():
            extract_jpegs(self.drive, folder, size)
        return sorted(folder.iterdir())

    def module(self, root: Path | None = None, **settings: Any) -> VideoDataModule:
        """Ours, on the drive unless ``root`` is given."""
        defaults = {"cache_dir": self.scratch / "cache", "num_workers": 0}
        data = VideoDataModule(root or self.drive.parent, **defaults | settings)
        data.setup()
        return data
