"""Empty arrays of given capacities, and more room for a scenario that has outgrown its own."""

import dataclasses
from typing import Any

import jax
import numpy as np

from target_gym.scenario.geometry import from_degrees
from target_gym.scenario.orders import Order, Verb
from target_gym.scenario.state import (
    Capacities,
    Doctrine,
    Ending,
    Events,
    Fate,
    Homeward,
    Kind,
    Missions,
    Params,
    Refusals,
    Round,
    Routes,
    Slots,
    State,
    Units,
    Weapons,
)
from target_gym.scenario.tables import NONE, Roster


def float_type() -> np.dtype:
    """float32, or float64 in JAX's 64-bit mode."""
    return jax.dtypes.canonicalize_dtype(float)


def blank_params(sizes: Capacities) -> Params:
    """NumPy arrays to fill in, as are the other blanks."""
    units = sizes.units
    kind = _ints(units, fill=Kind.AIRCRAFT)
    kind[: sizes.surface_units] = Kind.AIRBASE
    return Params(
        kind=kind,
        side=_ints(units),
        speed=_floats(units),
        detection_nm=_floats(units),
        max_fuel=_floats(units),
        fuel_rate=_floats(units),
        stores=_each(Round, _floats(sizes.stores, units)),
        hostile=_flags(sizes.sides, sizes.sides),
        doctrine=_each(Doctrine, _flags(sizes.sides)),
    )


def blank_state(sizes: Capacities) -> State:
    units, weapons = sizes.units, sizes.weapons
    return State(
        capacities=sizes,
        ticks=_ints(),
        units=Units(
            status=_ints(units),
            place=_places(units),
            heading=_floats(units),
            fuel=_floats(units),
            burn_s=_ints(units),
            rounds=_ints(sizes.stores, units),
            target=_ints(units, fill=NONE),
            home=_ints(units, fill=NONE),
            hangar=_ints(units, fill=NONE),
            returning=_flags(units),
        ),
        roster=_roster(units),
        routes=Routes(
            length=_ints(units),
            next=_places(units),
            later=_places(sizes.waypoints, units),
            ring_start=_ints(units),
        ),
        weapons=Weapons(
            fate=_ints(weapons),
            number=_ints(weapons, fill=NONE),
            shooter=_ints(weapons, fill=NONE),
            store=_ints(weapons),
            side=_ints(weapons),
            target=_ints(weapons, fill=NONE),
            round=_each(Round, _floats(weapons)),
            place=_places(weapons),
            heading=_floats(weapons),
            burn_s=_ints(weapons),
            aim=_places(weapons),
        ),
        missiles=Slots(roster=_roster(sizes.missiles), used=_ints()),
        interceptors=Slots(roster=_roster(sizes.interceptors), used=_ints()),
        launched=_ints(),
        missions=_missions(sizes, sizes.missions),
        mission_roster=_roster(sizes.missions),
        events=Events(
            launches=_ints(units),
            kills=_ints(units),
            takeoffs=_ints(units),
            landings=_ints(units),
            turned_home=_ints(len(Homeward), units),
            weapons_ended=_ints(len(Fate)),
            missions_ended=_ints(len(Ending), sizes.sides),
            last_ending=_ints(sizes.missions, fill=NONE),
            last_ending_tick=_ints(sizes.missions),
        ),
        refused=_each(Refusals, _ints()),
    )


def blank_order(sizes: Capacities, verb: Verb = Verb.WAIT, **numbers: int) -> Order:
    """An order with some of `unit`, `target`, `store` and `quantity` set."""
    numbers = {"verb": verb, "unit": NONE, "target": NONE, "store": NONE, "quantity": 0} | numbers
    return Order(
        **{name: _ints(fill=number) for name, number in numbers.items()},
        route=_places(1 + sizes.waypoints),
        mission=_missions(sizes),
    )


def enlarged(state: State, sizes: Capacities) -> State:
    """The same NumPy state, or batch of them, with more room for anything but units and sides."""
    old: Any = state
    before, batch = state.capacities, np.shape(state.ticks)
    extra = sizes.missiles - before.missiles
    interceptors_from = before.units + before.missiles

    def shifted(target: np.ndarray) -> np.ndarray:
        return np.where(target >= interceptors_from, target + extra, target)

    def with_spare_missiles(leaf: np.ndarray, blank: np.ndarray) -> np.ndarray:
        spare = np.broadcast_to(blank[..., :extra], (*leaf.shape[:-1], extra))
        return np.concatenate(
            [leaf[..., : before.missiles], spare, leaf[..., before.missiles :]], -1
        )

    def padded(leaf: np.ndarray, blank: np.ndarray) -> np.ndarray:
        result = np.broadcast_to(blank, batch + blank.shape).copy()
        result[tuple(map(slice, leaf.shape))] = leaf
        return result

    blank = blank_state(sizes)
    ring = (
        old.routes.ring_start[..., None, :] + np.arange(before.waypoints)[:, None]
    ) % before.waypoints
    corners = np.minimum(np.arange(sizes.corners), before.corners - 1)
    weapons = old.weapons.replace(target=shifted(old.weapons.target))
    moved = old.with_units(target=shifted(old.units.target)).replace(
        capacities=sizes,
        routes=old.routes.replace(
            later=np.take_along_axis(old.routes.later, ring[..., None, :, :], axis=-2),
            ring_start=np.zeros_like(old.routes.ring_start),
        ),
        weapons=jax.tree.map(with_spare_missiles, weapons, blank.weapons),
        missions=old.missions.replace(
            targets=shifted(old.missions.targets), area=old.missions.area[..., corners, :]
        ),
    )
    return jax.tree.map(padded, moved, blank)


def _missions(sizes: Capacities, *rows: int) -> Missions:
    return Missions(
        duty=_ints(*rows),
        number=_ints(*rows, fill=NONE),
        active=_flags(*rows),
        side=_ints(*rows),
        members=_ints(sizes.members, *rows, fill=NONE),
        targets=_ints(sizes.targets, *rows, fill=NONE),
        area=_floats(2, sizes.corners, *rows),
        corners=_ints(*rows),
    )


def _roster(size: int) -> Roster:
    return _each(Roster, np.arange(size, dtype=np.int32))


def _each(record: Any, values: np.ndarray) -> Any:
    return record(**{field.name: values.copy() for field in dataclasses.fields(record)})


def _ints(*shape: int, fill: int = 0) -> Any:
    return np.full(shape, fill, np.int32)


def _floats(*shape: int) -> Any:
    return np.zeros(shape, float_type())


def _flags(*shape: int) -> Any:
    return np.zeros(shape, bool)


def _places(*shape: int) -> Any:
    return from_degrees(np.zeros(shape), np.zeros(shape), float_type())
