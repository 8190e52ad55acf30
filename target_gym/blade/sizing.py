"""How large a scenario's arrays must be."""

import math
from collections import Counter
from collections.abc import Iterable, Sized
from itertools import starmap

import numpy as np

from target_gym.blade import layout
from target_gym.blade.json_text import Json, ScenarioError
from target_gym.blade.objects import reaches_nm
from target_gym.blade.points import to_places
from target_gym.scenario.engagement import SURFACE_AT_AIRCRAFT, SURFACE_AT_MISSILE
from target_gym.scenario.geometry import EARTH_RADIUS_KM, KM_PER_NM
from target_gym.scenario.state import Capacities, Kind
from target_gym.scenario.strike import MARGIN, standoff_nm

MOST_WEAPONS = 1_000_000  # in flight at once
MOST_CELLS = 4_000_000  # in any one table
_MOST_PURSUIT_POINTS = 4096

# Room for what orders may add.
_ORDERED = Capacities(
    waypoints=16, missiles=64, interceptors=32, missions=4, members=16, targets=8, corners=8
)


def capacities_for(body: Json) -> Capacities:
    """Enough for all that doctrine and the file's missions launch, and for modest orders."""
    return covering(_needs(body, _ORDERED))


def _needs(body: Json, room: Capacities, from_anywhere: bool = False) -> Capacities:
    units = [(kind, unit) for _, kind, unit in layout.units(body)]
    aircraft = [unit for kind, unit in units if kind == Kind.AIRCRAFT]
    missions = body["missions"]
    affordable = MOST_CELLS // (4 * len(units) + 64)  # an estimate must not break the limit
    pursuit = min(_pursuit_points(body, aircraft, from_anywhere), affordable)

    def longest(lists: Iterable[Sized], least: int = 0) -> int:
        return max([least, *map(len, lists)])

    missiles, interceptors = _weapons_in_flight(body, aircraft, room)
    return Capacities(
        sides=len(body["sides"]),
        surface_units=_eights(len(units) - len(aircraft)),
        aircraft=_eights(len(aircraft)),
        stores=longest(starmap(layout.stores, units)),
        waypoints=longest(starmap(layout.route, units), room.waypoints) + pursuit,
        missiles=min(_eights(missiles), MOST_WEAPONS // 2),
        interceptors=min(_eights(interceptors), MOST_WEAPONS // 2),
        missions=_eights(len(missions) + room.missions),
        members=longest(
            (mission["assignedUnitIds"] for mission in missions),
            min(_eights(len(aircraft)), room.members),
        ),
        targets=longest(map(layout.target_ids, missions), room.targets),
        corners=longest((mission.get("assignedArea", ()) for mission in missions), room.corners),
    )


def capacities_under_orders(
    body: Json, units: list[Json], salvo: int, seconds: int, missions: list[Json]
) -> Capacities:
    """Enough for `units` to fire a salvo every few seconds, or each to fly one of `missions`."""

    def aloft(store: Json) -> int:
        salvos = math.ceil(min(_burning_s(store) / seconds, store["currentQuantity"])) + 1
        return min(store["currentQuantity"], salvo * salvos)

    ordered = sum(aloft(store) for unit in units for store in unit["weapons"])
    room = Capacities(
        missiles=ordered,
        interceptors=SURFACE_AT_MISSILE * ordered,
        missions=len(units) if missions else 0,
    )
    targets = [id for mission in missions for id in layout.target_ids(mission)]
    attackers = [unit["id"] for unit in units if targets]
    all_out = {"assignedUnitIds": attackers, "assignedTargetIds": targets}
    busy = _needs(body | {"missions": [*body["missions"], all_out]}, room, from_anywhere=True)
    return covering(_needs(body, room), busy._replace(missions=1, members=1, targets=1))


def covering(*wanted: Capacities) -> Capacities:
    """The least capacities that hold each of these. Raises `ScenarioError` past a limit."""
    sizes = Capacities(*map(max, zip(Capacities(), *wanted, strict=True)))
    for what, size, most in (
        ("units", sizes.units, layout.MOST_UNITS),
        ("weapons in flight", sizes.weapons, MOST_WEAPONS),
        (
            "waypoints (the longest route, times the units)",
            sizes.waypoints * sizes.units,
            MOST_CELLS,
        ),
        ("stores (the most on a unit, times the units)", sizes.stores * sizes.units, MOST_CELLS),
        (
            "assignments (the longest list of a mission, times the missions)",
            max(sizes.members, sizes.targets) * sizes.missions,
            MOST_CELLS,
        ),
        (
            "corners (the most of an area, times the units or the missions)",
            sizes.corners * max(sizes.units, sizes.missions),
            MOST_CELLS,
        ),
    ):
        if size > most:
            raise ScenarioError(
                f"The scenario needs room for {size:,} {what}: the limit is {most:,}."
            )
    return sizes


def grown(sizes: Capacities, **needed: int) -> Capacities:
    """Room for these, with some to spare, since each new size is compiled afresh."""
    short = {name: size for name, size in needed.items() if size > getattr(sizes, name)}
    if not short:
        return sizes
    spare = {
        name: 2 ** math.ceil(math.log2(max(size, 2 * getattr(sizes, name))))
        for name, size in short.items()
    }
    try:
        return covering(sizes, Capacities(**spare))
    except ScenarioError:
        return covering(sizes, Capacities(**short))


def _weapons_in_flight(body: Json, aircraft: list[Json], room: Capacities) -> tuple[int, int]:
    """Bounds on missiles and on interceptors: the limits on each target, or all the rounds."""

    def rounds(units: list[Json]) -> int:
        return sum(store["currentQuantity"] for unit in units for store in unit["weapons"])

    strikes = [mission for mission in body["missions"] if not layout.is_patrol(mission)]
    turns = Counter(id for strike in strikes for id in strike["assignedUnitIds"])
    struck = sum(_rounds_aloft(unit, turns[unit["id"]]) for unit in aircraft)
    ordered = max([room.missiles, *map(_rounds_aloft, aircraft)])
    surface = body["facilities"] + body["ships"]
    at_aircraft = len(aircraft) + min((SURFACE_AT_AIRCRAFT - 1) * len(aircraft), rounds(surface))
    loaded = len(body["weapons"])
    at_missiles = at_aircraft + SURFACE_AT_MISSILE * (struck + loaded)
    carried = rounds(surface + aircraft)
    return (
        loaded + min(carried, at_aircraft + struck + ordered),
        loaded + min(carried, at_missiles + room.interceptors),
    )


def _rounds_aloft(attacker: Json, strikes: int = 1) -> int:
    """Each strike fires once a tick, so it has as many in the air as a round flies seconds."""

    def seconds(store: Json) -> float:
        crossing = MARGIN * attacker["range"] / max(abs(store["speed"]), 1)
        return min(3600 * max(crossing, 0), _burning_s(store))

    return sum(
        min(store["currentQuantity"], strikes * math.ceil(seconds(store)))
        for store in attacker["weapons"]
    )


def _burning_s(store: Json) -> float:
    return (
        3600 * max(store["currentFuel"] / store["fuelRate"], 0) if store["fuelRate"] else math.inf
    )


def _pursuit_points(body: Json, aircraft: list[Json], from_anywhere: bool) -> int:
    """An attacker adds a waypoint whenever its target has moved a tenth of the stand-off distance.

    Those that it has yet to reach span the distance between them, and what a faster target gains.
    """
    armed = {unit["id"]: unit for unit in aircraft if unit["weapons"]}
    mobile = {unit["id"]: unit for unit in aircraft + body["ships"] + body["weapons"]}
    hours, most = body["duration"] / 3600, 0.0
    for mission in body["missions"]:
        attackers = [armed[id] for id in mission["assignedUnitIds"] if id in armed]
        targets = [mobile[id] for id in layout.target_ids(mission) if id in mobile]
        if attackers and targets:
            places = to_places([(u["latitude"], u["longitude"]) for u in attackers + targets])[:3]
            apart_nm = np.linalg.norm(np.ptp(places, axis=1)) * EARTH_RADIUS_KM / KM_PER_NM
            fleeing = max(abs(unit["speed"]) for unit in targets)
            gaining = max(fleeing - min(abs(unit["speed"]) for unit in attackers), 0)
            behind_nm = math.inf if from_anywhere else float(apart_nm) + gaining * hours
            trail_nm = min(fleeing * hours, behind_nm)
            most = max(
                most, trail_nm / max((MARGIN - 1) * min(map(_least_standoff, attackers)), 1e-3)
            )
    return _eights(math.ceil(min(most, _MOST_PURSUIT_POINTS)))


def _least_standoff(attacker: Json) -> float:
    reach = reaches_nm([(s["speed"], s["currentFuel"], s["fuelRate"]) for s in attacker["weapons"]])
    return float(standoff_nm(attacker["range"], reach).min())


def _eights(size: int) -> int:
    """A CPU works on eight rows at a time, and scenarios of like size then share their code."""
    return 8 * math.ceil(size / 8)
