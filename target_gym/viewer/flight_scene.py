"""The scene of the flight tasks."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from target_gym.blade.json_text import Json
from target_gym.blade.playback import Frame
from target_gym.core.types import Pixels
from target_gym.flight.formation import Formation
from target_gym.flight.params import PlaneParams3D
from target_gym.flight.task import FlightTask
from target_gym.flight.team import TeamTask
from target_gym.viewer.canvas import Canvas
from target_gym.viewer.fleet import Fleet
from target_gym.viewer.flight_documents import flight_frames
from target_gym.viewer.flight_frame import draw_flight
from target_gym.viewer.scene import TRAIL_FRAMES, Chart, Origin, Scene, Series, colour_of

_TRACK_FRAMES = 600


class FlightScene(Scene):
    def __init__(self, env: FlightTask, params: PlaneParams3D) -> None:
        super().__init__(env.name)
        self._params = params
        self._frames: list[Fleet] = []
        self._names = ["lead", "follower"] if isinstance(env, TeamTask) else ["aircraft"]
        if isinstance(env, Formation):
            self._names = [seat.name for seat in env.seats]

    def add(self, state: Any) -> None:
        self.times.append(self._seconds(state))
        self._frames.append(self._fleet(state))

    def draw(self, frame: int, caption: str = "") -> Pixels:
        past = self._frames[max(0, frame - _TRACK_FRAMES) : frame + 1]
        start = max((index for index, fleet in enumerate(past) if fleet.restarted), default=0)
        tripped = "restarted after a trip  ·  " * bool(any(f.restarted for f in past[-5:]))
        canvas = Canvas(self.title, caption, f"{tripped}{self.times[frame]:,g} s")
        draw_flight(canvas, Fleet.stacked(past[start:]), self._names, float(self._params.wingspan))
        return canvas.pixels()

    def view(self) -> Json:
        fleet = Fleet.stacked(self._frames)
        # Offsets from the lead keep their precision in float32, however far it flies.
        lead = fleet.ground[:, :1]
        fields = {
            **fleet._asdict(),
            "ground": fleet.ground - lead,
            "slot_ground": fleet.slot_ground - lead,
            "off_slot": fleet.off_slot,
        }
        restarted = fields.pop("restarted")
        return {
            "kind": "flight",
            "trail": TRAIL_FRAMES,
            "span": float(self._params.wingspan),
            "track": lead[:, 0],
            "restarts": np.flatnonzero(restarted).tolist(),
            "aircraft": [
                {"name": name, "colour": colour_of(n)} | {k: v[:, n] for k, v in fields.items()}
                for n, name in enumerate(self._names)
            ],
        }

    def charts(self) -> list[Chart]:
        fleet = Fleet.stacked(self._frames)
        off = fleet.off_slot
        off[:, 0] = fleet.altitude[:, 0] - fleet.slot_altitude[:, 0]
        is_team = len(self._names) > 1
        errors = {
            "Error in the lead's altitude and each slot (m)"
            if is_team
            else "Altitude error (m)": off,
            "Heading error (°)": np.degrees(fleet.off_heading),
        }
        return [
            Chart(title, [Series(x, colour_of(n), values[:, n]) for n, x in enumerate(self._names)])
            for title, values in errors.items()
        ]

    def columns(self, states: Any) -> dict[str, np.ndarray]:
        fleet = Fleet.of(states)
        axes = {"x": fleet.ground.real, "y": fleet.ground.imag, "z": fleet.altitude}
        return {
            f"{name}.{axis}": values[:, index]
            for index, name in enumerate(self._names)
            for axis, values in axes.items()
        }

    def on_earth(self, states: Iterable[Any], origin: Origin) -> Iterator[Frame]:
        timed = ((self._seconds(state), self._fleet(state)) for state in states)
        return flight_frames(self.title, self._names, timed, origin, self._params)

    def _fleet(self, state: Any) -> Fleet:
        return Fleet.of(state, self._params.continuing)

    def _seconds(self, state: Any) -> float:
        return round(int(state.time) * float(self._params.delta_t), 4)
