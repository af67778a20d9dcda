"""Keeps earlier results from being overwritten in silence."""

from collections.abc import Iterable
from pathlib import Path

from datamodules.errors import InputError


def make_room(folder: Path, outputs: Iterable[Path], overwrite: bool) -> None:
    """Creates ``folder``, or refuses if any of the ``outputs`` is there already."""
    existing = [path for path in outputs if path.exists()]
    if existing and not overwrite:
        raise InputError(f"{existing[0]} exists. Choose another --out, or pass --overwrite.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be the output folder: {error.strerror}.") from error
