"""Notices that a video has changed, without reading it."""

import hashlib
import os
import stat
from pathlib import Path

# Looking at each of a million frames would take minutes on a network disk, at the start of every run.
_FRAMES_SAMPLED = 128


def fingerprint(path: Path) -> str:
    """Differs once a file is rewritten, or a folder's frames are added to, removed or extracted again."""
    status = path.stat()
    if not stat.S_ISDIR(status.st_mode):
        return f"{status.st_size}-{status.st_mtime_ns}"
    names = sorted(os.listdir(path))  # noqa: PTH208
    sampled = names[:: len(names) // _FRAMES_SAMPLED + 1] + names[-1:]
    frames = [os.stat(f"{path}/{name}") for name in sampled]  # noqa: PTH116
    marks = [status.st_mtime_ns, len(names), *((frame.st_size, frame.st_mtime_ns) for frame in frames)]
    return digest(repr(marks))


def digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=16).hexdigest()
