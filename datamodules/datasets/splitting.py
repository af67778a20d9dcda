"""Splitting by video, in the same way on every machine."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

from datamodules.catalog import Split
from datamodules.datasets.discovery import video_stem
from datamodules.errors import InputError


def draw_splits(
    names: Iterable[str],
    val_fraction: float,
    test_fraction: float = 0.0,
    seed: int = 0,
    classes: Mapping[str, Hashable] | None = None,
) -> dict[str, Split]:
    """A split for each name, whatever their order, folders and extensions.

    Train, then val, then test each get a video if there is one left and their fraction is above 0.
    With ``classes``, every class is shared out in about these fractions.
    """
    if min(val_fraction, test_fraction) < 0 or val_fraction + test_fraction >= 1:
        raise InputError(
            f"The fractions for validation ({val_fraction}) and test ({test_fraction}) must be at least 0, "
            "and add up to less than 1."
        )
    order = sorted(names, key=lambda name: (_lot(name, seed), name))
    if classes:
        order = _evenly_mixed(order, classes)
    val_count = _share(len(order), val_fraction, available=len(order) - 1)
    test_count = _share(len(order), test_fraction, available=len(order) - 1 - val_count)
    return {
        name: "test" if place < test_count else "val" if place < test_count + val_count else "train"
        for place, name in enumerate(order)
    }


def _lot(name: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed}/{video_stem(name)}".encode(errors="surrogateescape")).digest()


def _share(total: int, fraction: float, available: int) -> int:
    return min(max(round(total * fraction), 1), available) if fraction else 0


def _evenly_mixed(order: list[str], classes: Mapping[str, Hashable]) -> list[str]:
    """Spread each class along the order. The last video of each goes to the very end, which is train."""
    sizes = Counter(classes.values())
    seen: Counter[Hashable] = Counter()
    progress = {}
    for name in order:
        seen[classes[name]] += 1
        progress[name] = seen[classes[name]] / sizes[classes[name]]
    return sorted(order, key=progress.__getitem__)
