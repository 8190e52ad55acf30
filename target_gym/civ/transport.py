"""Ships' cargo, and aircraft's fuel."""

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ.arrays import NOWHERE, Flags, Ints, changed, flat, read, slots, total
from target_gym.civ.grid import HERE
from target_gym.civ.knowledge import Knowledge, Strangers
from target_gym.civ.movement import exerted
from target_gym.civ.ruleset import CLASSES, FRAGMENTS, UNITS, is_native
from target_gym.civ.state import Units, World
from target_gym.civ.tiles import Tile
from target_gym.core.loops import only_if

# Classes that the same ships take share a hold. A ship is in none.
_HOLDS = [UNITS["is_land"], UNITS["is_missile"], UNITS["is_air"] | UNITS["is_helicopter"]]
_HOLD = np.select(_HOLDS, range(len(_HOLDS)), len(_HOLDS))
UNITS.add(
    hold=_HOLD,
    is_ferry=[CLASSES.row("Land") in classes for classes in UNITS.columns["cargo"]],
    holds=[
        sum(1 << hold for hold in set(_HOLD[np.isin(UNITS["class"], classes)].tolist()))
        for classes in UNITS.columns["cargo"]
    ],
)
_NO_CLAIM = 2**31 - 1


def loads(world: World) -> Ints:
    """How many units are aboard each of each player's."""
    units = world.nations.units
    rows = world.own.row_of(units.exists * units.carrier).ravel()
    return jax.ops.segment_sum(jnp.ones_like(rows), rows, len(rows)).reshape(units.id.shape)


def fleet(knowledge: Knowledge) -> dict[str, Ints]:
    """Own units and strangers in one table, with the room on each that is a friend's."""
    own, strangers = knowledge.own, knowledge.strangers
    is_friend = ~own.is_unallied(knowledge.rivals.seat)[:, None]

    def ships(units: Units | Strangers, loads: Ints, is_open: Flags) -> dict[str, Ints]:
        room = (UNITS.capacity(units.kind) - loads) * (units.exists & is_open)
        return {"id": units.id, "spot": units.spot, "kind": units.kind, "room": room}

    ours = ships(own.units, knowledge.loads, True)
    return jax.tree.map(jnp.append, ours, ships(strangers, strangers.load, is_friend))


def berths(knowledge: Knowledge, directions: Ints) -> Ints:
    """For each unit, the row in the `fleet` of the lowest-id ship there with room, or `NOWHERE`."""
    grid, units, ships = knowledge.grid, knowledge.own.units, fleet(knowledge)
    holds, count = np.arange(len(_HOLDS), dtype=np.int32)[:, None], len(ships["id"])
    places = grid.towards(units.spot, directions)

    def found() -> Ints:
        is_open = (ships["room"] > 0) & ((UNITS.holds(ships["kind"]) >> holds) & 1 == 1)
        cells = jnp.where(is_open, holds * grid.size + ships["spot"], NOWHERE)
        claims = jnp.broadcast_to(_NO_CLAIM - ships["id"] * count - slots(ships["id"]), cells.shape)
        planes = jnp.zeros(holds.size * grid.size, jnp.int32).at[cells].max(claims, mode="drop")
        claim = read(planes, UNITS.hold(units.kind) * grid.size + places)
        return jnp.where(claim > 0, (_NO_CLAIM - claim) % count, NOWHERE)

    return only_if(ships["room"] > 0, found, jnp.full_like(places, NOWHERE))


def embark(
    world: World, knowledge: Knowledge, wanted: Flags, directions: Ints
) -> tuple[World, Flags]:
    """Also gives who went aboard. Rivals for a ship do so in slot order, while it has room."""
    own, units = world.own, world.own.units

    def aboard() -> tuple[Units, Flags]:
        ship = jnp.where(wanted, berths(knowledge, directions), NOWHERE)
        ahead = total((ship == ship[:, None]) & (slots(ship) < slots(ship)[:, None]))
        boards = ahead < read(fleet(knowledge)["room"], ship)
        moved = exerted(units, boards, FRAGMENTS * (directions != HERE))
        place = world.grid.towards(units.place, directions)
        return changed(moved, boards, place=place, carrier=own.mark_of(ship)), boards

    units, boards = only_if(wanted, aboard, (units, jnp.zeros_like(wanted)))
    return world.with_own(units=units), boards


def unloaded(world: World, leavers: Flags, ships: Flags) -> World:
    """Some own units, and all that are aboard some own ships, step into the city."""

    def unload(units: Units) -> Units:
        return changed(units, read(ships, world.own.row_of(units.carrier)), carrier=0)

    own = changed(unload(world.own.units), leavers, carrier=0)
    return world.with_own(units=own).with_others(units=unload(world.others.units))


def settled(world: World) -> World:
    """Cargo goes where its ship is. What has lost its ship at sea, or its port, is lost too."""
    everyone = flat(world.nations.units)

    def settle(units: Units) -> Units:
        ship = read(everyone, world.own.row_of(units.carrier))
        is_aboard = ship.exists & (UNITS.capacity(ship.kind) > 0)
        moved = changed(units, is_aboard, place=ship.place)
        tile = read(world.tiles, moved.spot)
        is_stranded = ~is_native(units.kind, tile.terrain) | (units.is_cargo & tile.is_water)
        is_lost = is_stranded & ~is_aboard & ~tile.has_city
        return moved.replace(carrier=units.carrier * is_aboard).without(is_lost)

    own, others = settle(world.own.units), settle(world.others.units)
    return world.with_own(units=own).with_others(units=others)


def refuelled(units: Units, tile: Tile) -> Units:
    """After a phase, without the aircraft that have run dry."""
    used = (units.fuel_used + 1) * ~(units.is_cargo | tile.is_airfield)
    tank = UNITS.fuel(units.kind)
    return units.replace(fuel_used=used * (tank > 0)).without((tank > 0) & (used >= tank))
