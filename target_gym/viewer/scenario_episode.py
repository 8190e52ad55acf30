"""One run of a scenario under its own doctrine, or a recording of one."""

import copy
import dataclasses
import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from target_gym.blade import layout, recording
from target_gym.blade.arrays import Source
from target_gym.blade.game import Game
from target_gym.blade.json_text import Json
from target_gym.blade.playback import (
    MOST_TICKS,
    Frame,
    Orders,
    ticks_to_run,
    timetable_of,
)
from target_gym.blade.scenario import Scenario
from target_gym.errors import check_count
from target_gym.scenario.state import Kind
from target_gym.viewer.episode import Episode, Table, Track
from target_gym.viewer.map_scene import MapScene

MOST_FRAMES = 100_000
MOST_UNIT_FRAMES = 20_000_000

_USUAL_SECONDS = 10
_USUAL_FRAMES, _USUAL_UNIT_FRAMES = 1500, 500_000

_log = logging.getLogger("target_gym.blade")


@dataclasses.dataclass(frozen=True, eq=False)
class ScenarioEpisode(Episode):
    """`play` makes the frames afresh whenever they are read, so that none has to be kept."""

    play: Callable[[], Iterator[Frame]]
    count: int
    name: str
    label: str = ""
    seed: int | None = None

    @property
    def frames(self) -> int:
        return self.count

    def states(self) -> Iterator[Frame]:
        return self.play()

    def empty_scene(self) -> MapScene:
        return MapScene()

    def about(self) -> Json:
        return {"scenario": self.name}

    def table(self, track: Track) -> Iterator[Table]:
        before = None
        for frame in self.tracked_states(track):
            listed = frame.units.values()
            rows = [(u.kind, u.record, "hangared" if u.hangared else "active") for u in listed]
            for record, cause in frame.losses_since(before or frame):
                rows.append(((before or frame).units[record["id"]].kind, record, cause))
            yield _unit_table(frame.body, rows)
            before = frame


def record_scenario(
    source: Source | Sequence[Scenario],
    seed: int = 0,
    *,
    ticks: int | None = None,
    every: int | None = None,
    orders: Orders = (),
    label: str = "",
) -> ScenarioEpisode:
    """The run of `Game(source, seed=seed)`. It is played when it is saved.

    Args:
        source: A scenario's path, its contents as a dict, or a `Scenario`. A `.jsonl` recording,
            or a list of `Scenario` snapshots, is shown as it is.
        seed: The source of all chance.
        ticks: Seconds to run; by default, what is left of its duration.
        every: Seconds between frames; by default 10, or more for a long or large scenario.
        orders: Pairs of a tick, counting from 1, and the order to give just before it.
        label: A name for this run.
    """
    given: Any = Path(source) if isinstance(source, str) else source
    timetable = timetable_of(orders)
    if (recorded := _recorded(given)) is not None:
        if seed or ticks or every or timetable:
            raise ValueError("A recording is shown as it is, and takes no seed, times or orders.")
        return ScenarioEpisode(recorded.__iter__, len(recorded), recorded[0].body["name"], label)

    game = Game(given, seed=seed)
    first = Frame.of(game.current_scenario)
    ticks, units = ticks_to_run(first.body, ticks), max(len(first.units), 1)
    if every is None:
        usual = min(_USUAL_FRAMES, _USUAL_UNIT_FRAMES / units)
        every = _USUAL_SECONDS * math.ceil(ticks / usual / _USUAL_SECONDS)
    check_count("every", every, 1, MOST_TICKS)
    count, most = math.ceil(ticks / every) + 1, min(MOST_FRAMES, MOST_UNIT_FRAMES // units)
    if count > most:
        raise ValueError(f"{count:,} frames is over the limit of {most:,} here: raise `every`.")
    for late in (tick for tick in timetable if tick >= ticks):
        _log.warning("The orders for tick %d come after the last, and do nothing.", late + 1)

    def play() -> Iterator[Frame]:
        run = copy.copy(game)  # a step replaces the parts of a game, and changes none
        yield first
        pauses = {*range(0, ticks, every), *(tick for tick in timetable if tick < ticks), ticks}
        for now, then in pairwise(sorted(pauses)):
            run.step(timetable.get(now))
            scenario = run.advance(then - now - 1)
            if then % every == 0 or then == ticks:
                yield Frame.of(scenario)

    return ScenarioEpisode(play, count, first.body["name"], label, seed)


def _recorded(source: Any) -> list[Frame] | None:
    if isinstance(source, os.PathLike) and Path(source).suffix.lower() == ".jsonl":
        return list(map(Frame, recording.documents(Path(source))))
    if not isinstance(source, list | tuple):
        return None
    if not source or not all(isinstance(scenario, Scenario) for scenario in source):
        raise TypeError("Expected a list of at least one Scenario.")
    if np.any(np.diff([scenario.current_time for scenario in source]) < 0):
        raise ValueError("Expected the snapshots of one run, in time order.")
    return [Frame.of(scenario) for scenario in source]


def _unit_table(body: Json, rows: list[tuple[Kind, Json, str]]) -> Table:
    """A lost unit has one last row, whose status is the cause."""

    def numbers(key: str, least: Kind = Kind.AIRBASE) -> np.ndarray:
        return np.array([unit[key] if kind >= least else np.nan for kind, unit, _ in rows], float)

    sides = {side["id"]: side["name"] for side in body["sides"]}
    return {
        "time_s": np.full(len(rows), body["currentTime"] - body["startTime"]),
        "id": [unit["id"] for _, unit, _ in rows],
        "name": [unit["name"] for _, unit, _ in rows],
        "side": [sides.get(unit["sideId"]) or unit["sideId"] for _, unit, _ in rows],
        "kind": [kind.name.lower() for kind, _, _ in rows],
        "status": [status for _, _, status in rows],
        "latitude": numbers("latitude"),
        "longitude": numbers("longitude"),
        "altitude_ft": numbers("altitude"),
        "heading": numbers("heading", Kind.SHIP),
        "fuel_lb": numbers("currentFuel", Kind.SHIP),
        "rounds": np.array([layout.rounds(kind, unit) for kind, unit, _ in rows], int),
    }
