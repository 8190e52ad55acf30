"""The scene of a task that has none of its own: its observation, as bars."""

from typing import Any

import numpy as np

from target_gym.core.env import Env
from target_gym.core.types import Pixels
from target_gym.viewer.canvas import HEIGHT, MUTED, Box, Canvas, Panel, shortened
from target_gym.viewer.scene import Chart, Scene, Series, colour_of

_MOST_SHOWN = 24
_FULL_BAR = 3  # times a column's scale
_BARS = Box(left=380, bottom=12, width=568, height=HEIGHT - 52)


class PlainScene(Scene):
    time_unit = "steps"

    def __init__(self, env: Env, params: Any) -> None:
        super().__init__(env.name)
        self._env, self._params = env, params
        self._columns = env.observation_columns[:_MOST_SHOWN]
        self._states: list[Any] = []

    def add(self, state: Any) -> None:
        self.times.append(int(state.time))
        self._states.append(state)

    def picture(self, frame: int, caption: str = "") -> Pixels:
        """A task may have a `render` of its own."""
        pixels = self._env.render(self._states[frame], self._params)
        if not (np.ndim(pixels) == 3 and pixels.shape[2] == 3 and pixels.dtype == np.uint8):
            raise TypeError(f"{self.title}'s render must give uint8 of shape (height, width, 3).")
        return np.asarray(pixels)

    def draw(self, frame: int, caption: str = "") -> Pixels:
        canvas = Canvas(self.title, caption, f"step {self.times[frame]:,}")
        panel = Panel(canvas, _BARS, np.array([-1, 1]) * complex(_FULL_BAR), margin=10)
        gap = min(40, (_BARS.height - 8) / len(self._columns)) * panel.units_per_pixel
        rows = 1j * gap * ((len(self._columns) - 1) / 2 - np.arange(len(self._columns)))
        for row, column, value in zip(rows, self._columns, self._observed(frame), strict=True):
            end, half = np.clip(value / column.scale, -_FULL_BAR, _FULL_BAR), 0.35j * gap
            panel.shapes([row + np.array([half, end + half, end - half, -half])], colour_of(0))
            height = 1j * panel.pixels(row).imag
            canvas.text(12 + height, shortened(column.name, 30), size=13)
            reading = f"{value:.5g} {shortened(column.unit, 8)}".strip()
            canvas.text(_BARS.left - 12 + height, reading, size=13, ha="right")
        panel.lines([1j * panel.corners[1:3].imag], MUTED)
        return canvas.pixels()

    def charts(self) -> list[Chart]:
        observed = np.array([self._observed(frame) for frame in range(len(self.times))]).T
        series = [
            Series(column.name, colour_of(index), observed[index])
            for index, column in enumerate(self._columns)
        ]
        return [Chart("Observations", series)]

    def _observed(self, frame: int) -> np.ndarray:
        return np.asarray(self._env.get_obs(self._states[frame], self._params))[:_MOST_SHOWN]
