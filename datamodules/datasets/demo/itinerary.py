"""What happens in each generated drive, and when."""

import math
from dataclasses import dataclass

import numpy as np

FPS = 10
SECONDS_PER_MANOEUVRE = 4

# How often each class occurs: a long tail, in which the rare branches look like the common turns.
SHARES = {
    "left turn": 0.24,
    "right turn": 0.24,
    "stop": 0.14,
    "left lane change": 0.11,
    "right lane change": 0.11,
    "crosswalk passing": 0.08,
    "left lane branch": 0.04,
    "right lane branch": 0.04,
}


@dataclass(frozen=True)
class Manoeuvre:
    """``label`` holds from frame ``first`` up to, but not including, frame ``stop``."""

    label: str
    first: int
    stop: int

    @property
    def side(self) -> int:
        """-1 for left, 1 for right, 0 for neither."""
        return self.label.startswith("right") - self.label.startswith("left")


def plan_drives(drives: int, frames: int, rng: np.random.Generator) -> list[list[Manoeuvre]]:
    """The manoeuvres of each drive of one split. Between them, they hold every class."""
    per_drive = max(round(frames / FPS / SECONDS_PER_MANOEUVRE), math.ceil(len(SHARES) / drives))
    spare = drives * per_drive - len(SHARES)
    counts = 1 + np.diff(np.round(np.cumsum([0, *SHARES.values()]) * spare)).astype(int)
    deck = rng.permutation(np.repeat(list(SHARES), counts)).reshape(drives, per_drive)
    slot = frames / per_drive
    return [
        [_placed(str(label), place * slot, slot, rng) for place, label in enumerate(hand)] for hand in deck
    ]


def _placed(label: str, slot_start: float, slot: float, rng: np.random.Generator) -> Manoeuvre:
    """Somewhere in its slot, after a stretch of plain road on which its cue shows."""
    length = rng.uniform(0.35, 0.55) * slot
    first = slot_start + rng.uniform(0.25 * slot, 0.95 * slot - length)
    return Manoeuvre(label, round(first), round(first + length))
