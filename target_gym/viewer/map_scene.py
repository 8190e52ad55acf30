"""The scene of a scenario: a map, made from Panopticon documents."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from target_gym.blade.json_text import Json
from target_gym.blade.playback import Frame
from target_gym.blade.scenario import Scenario
from target_gym.blade.tasks.base import ScenarioTask
from target_gym.core.types import Pixels
from target_gym.viewer.canvas import Canvas, Points
from target_gym.viewer.globe import HEMISPHERE_NM, Projection
from target_gym.viewer.map_frame import draw_map
from target_gym.viewer.map_layers import Layers, Units, layers_of, units_of
from target_gym.viewer.scene import (
    RED,
    TRAIL_FRAMES,
    Chart,
    Mark,
    Origin,
    Scene,
    Series,
    clock,
    colour_of,
    distinct_colours,
)

_FEW_UNITS = 40  # with more, names and the ranges of aircraft would hide the map
_LEAST_REACH_NM = 5
_GRAIN = 2**-7  # of a page's numbers: 14 m, as nautical miles
_SIDE_COLOURS = {
    **{"blue": colour_of(0), "red": RED, "orange": colour_of(1), "green": colour_of(2)},
    **{"purple": colour_of(3), "pink": colour_of(5), "brown": colour_of(6), "yellow": "#b99a00"},
    **{"black": "#2a313a", "gray": colour_of(9), "teal": colour_of(4)},
}


class Side(NamedTuple):
    name: str
    colour: str


class Unit(NamedTuple):
    name: str
    kind: str
    side: int
    model: str


class Wreck(NamedTuple):
    frame: int
    side: int
    at: complex
    text: str


class Moment(NamedTuple):
    units: Units
    sides: list[Layers]


class MapScene(Scene):
    """Its states are `Frame`s or `Scenario`s."""

    def __init__(self) -> None:
        super().__init__("")
        self.sides: list[Side] = []
        self.units: list[Unit] = []
        self.wrecks: list[Wreck] = []
        self.moments: list[Moment] = []
        self.extent: Points = np.zeros(0, complex)  # two corners, around all that has been shown
        self.is_few = True
        self._sides: dict[str, int] = {}
        self._rows: dict[str, int] = {}
        self._last: Frame | None = None

    def add(self, state: Any) -> None:
        frame = self._frame_of(state)
        if self._last is None:
            self.title = self.title or frame.body["name"]
            places = [(u.record["latitude"], u.record["longitude"]) for u in frame.units.values()]
            self.projection = Projection.around(places)
        self._meet(frame)
        for record, cause in frame.losses_since(self._last or frame):
            at = complex(self.projection.to_plane(record["latitude"], record["longitude"]))
            unit = self.units[self._rows[record["id"]]]
            self.wrecks.append(Wreck(len(self.times), unit.side, at, f"{unit.name} {cause}"))
            self.marks.append(Mark(len(self.times), self.wrecks[-1].text, self.sides[unit.side][1]))

        units = units_of(frame, self._rows, self.projection)
        sides = layers_of(frame, self._last or frame, self._sides, self.projection)
        self._widen(np.concatenate([units.at, *(layers.reach() for layers in sides)]))
        if self._last is None:  # later ones may be a learner's legs, which it never finishes
            self._widen(np.concatenate([np.zeros(0), *(layers.routes for layers in sides)]))
        self.is_few &= int(np.isfinite(units.at).sum()) <= _FEW_UNITS
        self.moments.append(Moment(units, sides))
        self.times.append(frame.body["currentTime"] - frame.body["startTime"])
        self._last = frame

    def draw(self, frame: int, caption: str = "") -> Pixels:
        canvas = Canvas(self.title, caption, clock(self.times[frame]))
        draw_map(canvas, self, frame)
        return canvas.pixels()

    def view(self) -> Json:
        low, high = self.extent
        around = (low + high) / 2 + 0.9 * abs(high - low) * np.array(
            [-1 - 1j, 1 - 1j, 1 + 1j, 1j - 1]
        )
        return {
            "kind": "map",
            "isFew": self.is_few,
            "trail": TRAIL_FRAMES,
            "extent": self.extent,
            "grid": [{"name": name, "line": line} for name, line in self.projection.grid(around)],
            "sides": self.sides,
            "units": self.units,
            "wrecks": self.wrecks,
            "moments": jax.tree.map(_coarse, self.moments),
        }

    def charts(self) -> list[Chart]:
        def counted(title: str, count: Any) -> Chart:
            series = [
                Series(*side, np.array([sum(map(count, m.sides[n : n + 1])) for m in self.moments]))
                for n, side in enumerate(self.sides)
            ]
            return Chart(title, series, stepped=True)

        return [
            counted("Units left", lambda layers: layers.alive),
            counted("Weapons in flight", lambda layers: len(layers.weapons)),
            counted("Rounds left", lambda layers: layers.rounds),
        ]

    def on_earth(self, states: Iterable[Any], origin: Origin) -> Iterator[Frame]:
        return map(self._frame_of, states)

    def _frame_of(self, state: Any) -> Frame:
        return Frame.of(state) if isinstance(state, Scenario) else state

    def _meet(self, frame: Frame) -> None:
        """A recording from the web app can gain sides and units as it goes."""
        sides = frame.body["sides"]
        colours = distinct_colours([side["color"] for side in sides], list(_SIDE_COLOURS))
        for side, colour in zip(sides, colours, strict=True):
            if self._sides.setdefault(side["id"], len(self.sides)) == len(self.sides):
                self.sides.append(Side(side["name"] or side["id"], _SIDE_COLOURS[colour]))
        for id, (kind, unit, _) in frame.units.items():
            if self._rows.setdefault(id, len(self.units)) == len(self.units):
                side = self._sides[unit["sideId"]]
                self.units.append(
                    Unit(unit["name"] or id, kind.name.lower(), side, unit["className"])
                )

    def _widen(self, points: Points) -> None:
        """The far side of the Earth is left out, since on this plane it has no end."""
        least = _LEAST_REACH_NM * np.array([1 + 1j, -1 - 1j])
        points = np.concatenate([self.extent, least, points[abs(points) < HEMISPHERE_NM]])
        self.extent = np.array([complex(f(points.real), f(points.imag)) for f in (np.min, np.max)])


class TaskScene(MapScene):
    """Its states are those of a scenario task."""

    def __init__(self, env: ScenarioTask, params: Any) -> None:
        super().__init__()
        self.title, arrays = env.name, env.setup.arrays
        # Rings show the ranges in play, which the params may have changed from the file's.
        ranges = np.asarray(params.world.detection_nm)
        units = dict(arrays.catalogue.units)
        for row in units.keys() & np.flatnonzero(ranges != arrays.params.detection_nm).tolist():
            units[row] = units[row] | {"range": float(ranges[row])}
        self._arrays = dataclasses.replace(arrays, catalogue=arrays.catalogue.replace(units=units))

    def _frame_of(self, state: Any) -> Frame:
        return Frame.of(self._arrays.scenario(state.world))


def _coarse(value: Any) -> Any:
    """Bits that are zero compress to nothing."""
    return (value * (1 / _GRAIN)).round() * _GRAIN if isinstance(value, np.ndarray) else value
