"""From a document to the engine's arrays, which are NumPy's until JAX is given them."""

from typing import Any

import numpy as np

from target_gym.blade import layout
from target_gym.blade.catalogue import Catalogue
from target_gym.blade.json_text import Json
from target_gym.blade.objects import Doctrine
from target_gym.blade.points import to_places
from target_gym.scenario.blank import blank_params, blank_state
from target_gym.scenario.state import GONE, Capacities, Duty, Fate, Kind, Params, State, Status
from target_gym.scenario.tables import NONE

_FLAGS = {
    "attack": "AIRCRAFT_ATTACK_HOSTILE",
    "chase": "AIRCRAFT_CHASE_HOSTILE",
    "bingo": "AIRCRAFT_RTB_WHEN_OUT_OF_RANGE",
    "strike_rtb": "AIRCRAFT_RTB_WHEN_STRIKE_MISSION_COMPLETE",
    "sam": "SAM_ATTACK_HOSTILE",
    "ship": "SHIP_ATTACK_HOSTILE",
}
_ROUND = {
    "speed": "speed",
    "fuel": "currentFuel",
    "fuel_rate": "fuelRate",
    "lethality": "lethality",
}


def encode(catalogue: Catalogue, sizes: Capacities) -> tuple[State, Params]:
    state, params = blank_state(sizes), blank_params(sizes)
    _fill_sides(params, catalogue)
    _fill_units(state, params, catalogue)
    slots = _fill_weapons(state, catalogue)
    missions: Any = state.missions
    for number, record in enumerate(catalogue.missions):
        fill_mission(missions, (number,), catalogue, number, record)

    # Until here a weapon went by its number, as in an order.
    for targets in (state.units.target, state.weapons.target, missions.targets):
        named: Any = targets
        is_weapon = named >= sizes.units
        named[is_weapon] = sizes.units + slots[named[is_weapon] - sizes.units]
    return state, params


def fill_mission(
    missions: Any, row: tuple[int, ...], catalogue: Catalogue, number: int, record: Json
) -> None:
    """Write a mission into a row of a blank table, or into an order with `row=()`."""
    is_patrol = layout.is_patrol(record)
    missions.duty[row] = Duty.PATROL if is_patrol else Duty.STRIKE
    missions.number[row], missions.active[row] = number, record["active"]
    missions.side[row] = catalogue.sides[record["sideId"]]
    for column, ids in (
        (missions.members, record["assignedUnitIds"]),
        (missions.targets, layout.target_ids(record)),
    ):
        known = [target for target in map(catalogue.target, ids) if target >= 0]
        column[:, *row][: len(known)] = known
    if is_patrol and record["assignedArea"]:
        ring = [_position(point) for point in record["assignedArea"]]
        missions.corners[row] = len(ring)
        missions.area[:, :, *row] = np.transpose(
            ring + ring[-1:] * (missions.area.shape[1] - len(ring))
        )


def _fill_sides(params: Any, catalogue: Catalogue) -> None:
    body = catalogue.body
    for id, side in catalogue.sides.items():
        enemies = body["relationships"]["hostiles"].get(id, ())
        params.hostile[side, [catalogue.sides[e] for e in enemies if e in catalogue.sides]] = True
        doctrine = Doctrine.model_validate(body["doctrine"][id])
        for flag, name in _FLAGS.items():
            getattr(params.doctrine, flag)[side] = getattr(doctrine, name)


def _fill_units(state: Any, params: Any, catalogue: Catalogue) -> None:
    units, routes, rows = state.units, state.routes, list(catalogue.units)
    units.status[rows] = Status.ACTIVE
    units.place[:, rows] = to_places([_position(unit) for unit in catalogue.units.values()])
    for row, unit in catalogue.units.items():
        kind = params.kind[row] = catalogue.kinds[row]
        params.side[row] = catalogue.sides[unit["sideId"]]
        if kind != Kind.AIRBASE:
            params.detection_nm[row] = unit["range"]
            for index, store in enumerate(unit["weapons"]):
                units.rounds[index, row] = store["currentQuantity"]
                _fill_round(params.stores, (index, row), store)
        if kind in (Kind.AIRBASE, Kind.SHIP):
            hangared = [catalogue.rows[aircraft["id"]] for aircraft in unit["aircraft"]]
            units.status[hangared], units.hangar[hangared] = Status.HANGARED, row
        if kind in (Kind.SHIP, Kind.AIRCRAFT):
            params.speed[row], units.heading[row] = unit["speed"], unit["heading"] % 360
            params.max_fuel[row], params.fuel_rate[row] = unit["maxFuel"], unit["fuelRate"]
            units.fuel[row], routes.length[row] = unit["currentFuel"], len(unit["route"])
            if unit["route"]:
                route = to_places(unit["route"])
                routes.next[:, row] = route[:, 0]
                routes.later[:, : route.shape[1] - 1, row] = route[:, 1:]
        if kind == Kind.AIRCRAFT:
            units.returning[row], units.target[row] = (
                unit["rtb"],
                catalogue.target(unit["targetId"]),
            )
            home = catalogue.target(unit["homeBaseId"])
            units.home[row] = home if home < catalogue.weapon_base else GONE


def _fill_weapons(state: Any, catalogue: Catalogue) -> np.ndarray:
    """Gives the slot of each weapon."""
    weapons, sizes, records = state.weapons, state.capacities, catalogue.body["weapons"]
    slots, aims = np.zeros(len(records), np.int32), []
    for number, record in enumerate(records):
        target = catalogue.target(record["targetId"])
        pool = state.interceptors if target >= sizes.units else state.missiles
        slot = slots[number] = pool.used + (sizes.missiles if target >= sizes.units else 0)
        pool.used[...] += 1
        weapons.number[slot], weapons.side[slot] = number, catalogue.sides[record["sideId"]]
        weapons.target[slot] = GONE if target == NONE else target
        weapons.heading[slot] = record["heading"] % 360
        _fill_round(weapons.round, slot, record)
        aims.append(
            record["route"][0]
            if record["route"]
            else _position(catalogue.units.get(target, record))
        )
    weapons.fate[slots], state.launched[...] = Fate.FLYING, len(records)
    weapons.place[:, slots] = to_places([_position(record) for record in records])
    weapons.aim[:, slots] = to_places(aims)
    return slots


def _fill_round(rounds: Any, index: Any, record: Json) -> None:
    for field, key in _ROUND.items():
        getattr(rounds, field)[index] = record[key]


def _position(record: Json) -> tuple[float, float]:
    return record["latitude"], record["longitude"]
