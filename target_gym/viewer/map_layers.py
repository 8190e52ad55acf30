"""One frame of a scenario as arrays on a plane, which pictures and pages both draw."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from target_gym.blade import layout
from target_gym.blade.json_text import Json
from target_gym.blade.playback import Frame
from target_gym.scenario.state import Kind
from target_gym.viewer.canvas import Points
from target_gym.viewer.globe import Projection, rings

Values = Float[np.ndarray, " count"]

_GAP = (np.nan, np.nan)
_MOST_WAYPOINTS = 128


class Units(NamedTuple):
    """By row, and NaN for a unit that is lost or in a hangar."""

    at: Points
    course: Values  # degrees clockwise from the top of the map
    fuel: Values


class Layers(NamedTuple):
    """What one side has on the map. NaN parts the lines of a layer."""

    alive: int
    rounds: int
    routes: Points
    areas: Points
    weapons: Points
    weapon_courses: Values
    shots: Points  # from a weapon to its target, or the way of one that flew between frames
    surface_rings: Points
    surface_radii: Values
    air_rings: Points
    air_radii: Values

    def reach(self) -> Points:
        """Points that a map should hold."""
        edges = self.surface_rings + np.outer([1, 1j, -1, -1j], np.minimum(self.surface_radii, 100))
        return np.concatenate([self.areas, self.weapons, edges.ravel()])


def units_of(frame: Frame, rows: dict[str, int], projection: Projection) -> Units:
    out = [unit.record for unit in frame.units.values() if not unit.hangared]
    units = Units(*(np.full(len(rows), np.nan, kind) for kind in (complex, float, float)))
    shown = [rows[record["id"]] for record in out]
    units.at[shown], units.course[shown] = _placed(out, projection)
    for id, (kind, record, hangared) in frame.units.items():
        if kind >= Kind.SHIP and not hangared:
            units.fuel[rows[id]] = record["currentFuel"]
            units.course[rows[id]] += record["heading"]
    return units


def layers_of(
    frame: Frame, before: Frame, sides: dict[str, int], projection: Projection
) -> list[Layers]:
    weapons = {weapon["id"]: weapon for weapon in frame.body["weapons"]}
    everything = {id: unit.record for id, unit in frame.units.items()} | weapons
    unseen = frame.shots_since(before)

    def lines(each: Iterable[Iterable[Iterable[float]]]) -> Points:
        points = np.array([*chain.from_iterable([*line, _GAP] for line in each)], float)
        return projection.to_plane(*points.reshape(-1, 2).T)

    def ranges(records: list[Json]) -> tuple[Points, Values]:
        seeing = [record for record in records if record["range"] > 0]
        middles = projection.to_plane(*_positions(seeing))
        return rings(middles, np.array([record["range"] for record in seeing], float))

    def layers(side: str) -> Layers:
        own = [unit for unit in frame.units.values() if unit.record["sideId"] == side]
        out = [(kind, record) for kind, record, hangared in own if not hangared]
        flying = [weapon for weapon in weapons.values() if weapon["sideId"] == side]
        chases = [(w, everything[w["targetId"]]) for w in flying if w["targetId"] in everything]
        chases += [shot for shot in unseen if shot[0]["sideId"] == side]
        missions = [m for m in frame.body["missions"] if m["sideId"] == side and m["active"]]
        areas = [mission.get("assignedArea", []) for mission in missions]
        routes = [(record, layout.route(kind, record)) for kind, record in out]
        places, north = _placed(flying, projection)
        return Layers(
            len(own),
            sum(layout.rounds(kind, unit) for kind, unit, _ in own),
            lines([_position(record), *_thinned(route)] for record, route in routes if route),
            lines(map(_position, area + area[:1]) for area in areas if area),
            places,
            north + [weapon["heading"] for weapon in flying],
            lines(map(_position, pair) for pair in chases),
            *ranges([record for kind, record in out if kind in (Kind.FACILITY, Kind.SHIP)]),
            *ranges([record for kind, record in out if kind == Kind.AIRCRAFT]),
        )

    return [layers(side) for side in sides]


def _placed(records: list[Json], projection: Projection) -> tuple[Points, Values]:
    """Where each is, and the course there of a heading of 0."""
    positions = _positions(records)
    return projection.to_plane(*positions), 90 - np.angle(projection.north(*positions), deg=True)


def _positions(records: list[Json]) -> Float[np.ndarray, "2 count"]:
    return np.array([*map(_position, records)], float).reshape(-1, 2).T


def _position(record: Json) -> tuple[float, float]:
    return record["latitude"], record["longitude"]


def _thinned(route: list[list[float]]) -> list[list[float]]:
    """A chase can pile up thousands of waypoints, nearly in line."""
    return route[:: -1 - len(route) // _MOST_WAYPOINTS][::-1]
