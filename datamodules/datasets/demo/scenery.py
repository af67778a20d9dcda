"""Paints a route as a dashboard camera would see it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from datamodules.datasets.demo.route import LANE_WIDTH, SIGHT, Floats, Route

SIZE = 64
HORIZON = 24
BONNET = 55
FOCAL_LENGTH = 48.0
CAMERA_HEIGHT = 2.8
ROAD_HALF_WIDTH = 1.5 * LANE_WIDTH
FRAMES_AT_ONCE = 50

ROWS = np.arange(SIZE)[:, None] + 0.5
COLUMNS = np.arange(SIZE) + 0.5 - SIZE / 2
# For each row of ground: how far ahead it lies, and how wide one of its pixels is.
DEPTH = np.minimum(FOCAL_LENGTH * CAMERA_HEIGHT / (ROWS[HORIZON:] - HORIZON), SIGHT)
PIXEL_WIDTH = DEPTH / FOCAL_LENGTH

# Each drive's colours lie between these pairs.
PALETTE = {
    "sky": ((90, 140, 215), (215, 205, 200)),
    "hills": ((35, 70, 60), (110, 110, 130)),
    "verge": ((45, 115, 45), (165, 150, 85)),
    "asphalt": ((45, 45, 50), (100, 100, 105)),
    "paint": ((235, 215, 130), (250, 250, 250)),
}
Canvas = NDArray[np.float32]


class Scenery:
    """The look of one drive: its colours, light and skyline."""

    def __init__(self, rng: np.random.Generator) -> None:
        light = rng.uniform(0.7, 1.05)
        self.colours = {
            name: light * (np.add(one, rng.uniform() * np.subtract(other, one)) + rng.normal(0, 5, 3))
            for name, (one, other) in PALETTE.items()
        }
        self.colours["bonnet"] = rng.uniform(10, 90, 3)
        self.hill_phases = rng.uniform(0, 2 * np.pi, 3)

    def film(self, route: Route) -> Iterator[NDArray[np.uint8]]:
        """Each frame in turn, as (SIZE, SIZE, 3) RGB."""
        frames = route.frames[:-1]
        for first in frames[::FRAMES_AT_ONCE]:
            now = frames[first : first + FRAMES_AT_ONCE, None, None]
            canvas = np.zeros((len(now), SIZE, SIZE, 3), dtype=np.float32)
            self._paint_sky(canvas[:, :HORIZON], route, now)
            self._paint_ground(canvas[:, HORIZON:], route, now)
            self._paint_lights(canvas, route, now)
            yield from canvas.clip(0, 255).astype(np.uint8)

    def _paint_sky(self, sky: Canvas, route: Route, now: NDArray[np.int64]) -> None:
        direction = route.along(route.bearing, route.travelled[now]) + route.yaw[now] + COLUMNS / FOCAL_LENGTH
        hills = 6 + sum(
            2 * np.sin(direction * waves + phase)
            for waves, phase in zip((3, 8, 17), self.hill_phases, strict=True)
        )
        sky[:] = self.colours["sky"] + ROWS[:HORIZON, :, None]
        _blend(sky, self.colours["hills"], hills - (HORIZON - ROWS[:HORIZON]))

    def _paint_ground(self, ground: Canvas, route: Route, now: NDArray[np.int64]) -> None:
        here = route.travelled[now]
        ahead = here + DEPTH
        straight_on = route.along(route.drift, here) + route.along(route.bearing, here) * DEPTH
        bend = route.along(route.drift, ahead) - straight_on
        across = COLUMNS * PIXEL_WIDTH + route.sideways[now] + route.yaw[now] * DEPTH - bend
        off_centre = across - route.along(route.centre, ahead)
        on_road = _within(off_centre, ROAD_HALF_WIDTH)
        on_fork = _within(off_centre - route.along(route.fork, ahead), ROAD_HALF_WIDTH)

        ground[:] = self.colours["verge"] * (1 + 0.1 * np.sin(ahead * 1.3))[..., None]
        _blend(ground, self.colours["asphalt"], np.maximum(on_road, on_fork))
        dashes = _within(across % LANE_WIDTH - LANE_WIDTH / 2, 0.1) * (ahead % 4 < 2.5)
        zebra = _within(across % 1.2 - 0.6, 0.3) * route.along(route.crosswalk, ahead)
        _blend(
            ground, self.colours["paint"], (dashes + zebra + route.along(route.stop_line, ahead)) * on_road
        )

    def _paint_lights(self, canvas: Canvas, route: Route, now: NDArray[np.int64]) -> None:
        canvas[:, BONNET:] = self.colours["bonnet"]
        side = route.indicator[now]
        if side.any():
            _blend(canvas, (255, 170, 0), _disc(BONNET + 3, 14 * side, 3) * np.abs(side))
        scale = np.nan_to_num(FOCAL_LENGTH / route.distance_to_red_light[now])
        if scale.any():
            row, column = HORIZON - 1.6 * scale, 1.5 * scale
            _blend(canvas, (20, 20, 20), _disc(row, column, 0.65 * scale))
            _blend(canvas, (255, 30, 30), _disc(row, column, 0.45 * scale))


def _within(offset: Floats, half_width: float) -> Floats:
    """The share of each ground pixel that lies within ``half_width`` of a line."""
    return np.clip((half_width - np.abs(offset)) / PIXEL_WIDTH + 0.5, 0, 1)


def _disc(row: Floats | float, column: Floats, radius: Floats | float) -> Floats:
    return radius - np.hypot(ROWS - row, COLUMNS - column)


def _blend(canvas: Canvas, colour: ArrayLike, cover: Floats) -> None:
    canvas += (np.asarray(colour, np.float32) - canvas) * cover.clip(0, 1).astype(np.float32)[..., None]
