"""The road and the car's motion that act out some manoeuvres, in metres, with right as positive."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from datamodules.datasets.demo.itinerary import FPS, Manoeuvre

Floats = NDArray[np.float64]

LANE_WIDTH = 3.0
SIGHT = 60.0
NEAREST_VISIBLE = 4.4
MARK_SPACING = 0.25
CUE_FRAMES = FPS
TURN_CURVATURE = 0.075
BRANCH_CURVATURE = 0.04


class Route:
    """Arrays over the frames say what the car does; arrays over ``marks`` say what lies along the road."""

    def __init__(self, manoeuvres: Sequence[Manoeuvre], frames: int, rng: np.random.Generator) -> None:
        self.frames = np.arange(frames + 1)
        self.travelled = np.cumsum(self._speed(manoeuvres, rng)) / FPS
        self.sideways = np.zeros(frames + 1)
        self.yaw = 0.02 * np.sin(self.frames * rng.uniform(0.1, 0.3) + rng.uniform(0, 6))
        self.indicator = np.zeros(frames + 1)
        self.distance_to_red_light = np.full(frames + 1, np.nan)

        self.marks = np.arange(0, self.travelled[-1] + 2 * SIGHT, MARK_SPACING)
        self.curvature = 0.006 * np.sin(self.marks / rng.uniform(8, 20) + rng.uniform(0, 6))
        self.centre = np.zeros_like(self.marks)
        self.fork = np.zeros_like(self.marks)
        self.crosswalk = np.zeros_like(self.marks)
        self.stop_line = np.zeros_like(self.marks)

        for manoeuvre in manoeuvres:
            self._act_out(manoeuvre, strength=rng.uniform(0.8, 1.2))
        self.bearing = np.cumsum(self.curvature) * MARK_SPACING
        self.drift = np.cumsum(self.bearing) * MARK_SPACING

    def along(self, values: Floats, distance: Floats) -> Floats:
        return np.interp(distance, self.marks, values)

    def _speed(self, manoeuvres: Sequence[Manoeuvre], rng: np.random.Generator) -> Floats:
        speed = np.full(len(self.frames), rng.uniform(7, 9))
        for stop in (each for each in manoeuvres if each.label == "stop"):
            frames_away = np.maximum(stop.first - self.frames, self.frames - stop.stop + 1)
            speed *= np.clip(frames_away / CUE_FRAMES, 0, 1)
        return speed

    def _act_out(self, manoeuvre: Manoeuvre, strength: float) -> None:
        first, stop, side = manoeuvre.first, manoeuvre.stop, manoeuvre.side
        cue = max(first - CUE_FRAMES, 0)
        near, far = self.travelled[[first, stop]] + NEAREST_VISIBLE
        stretch = (near <= self.marks) & (self.marks < far)

        if manoeuvre.label.endswith("turn"):
            self.curvature[stretch] += side * strength * TURN_CURVATURE
        elif manoeuvre.label.endswith("branch"):
            self.curvature[stretch] += side * strength * BRANCH_CURVATURE
            parted = (self.marks - near) * ((near <= self.marks) & (self.marks < far + 8))
            self.fork -= side * (0.6 * parted + 0.04 * parted**2)
        elif manoeuvre.label.endswith("change"):
            progress = np.clip((self.frames - first + 0.5) / (stop - first), 0, 1)
            self.sideways += side * LANE_WIDTH * progress
            self.yaw += side * strength * 0.25 * np.sqrt(progress * (1 - progress) * 4)
            # The road follows, so that there is always another lane to change into.
            self.centre += side * LANE_WIDTH * np.clip((self.marks - far) / 20, 0, 1)
            self.indicator[cue:first] = side
        elif manoeuvre.label == "stop":
            self.stop_line[(near + 0.5 <= self.marks) & (self.marks < near + 1.5)] = 1
            self.distance_to_red_light[cue:stop] = near + 2 - self.travelled[cue:stop]
        else:
            self.crosswalk[stretch] = 1
