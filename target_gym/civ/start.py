"""The first state of a game."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from target_gym.civ import borders, production, settlement
from target_gym.civ.arrays import NOWHERE, Ints, changed, read, slots, total, write
from target_gym.civ.bits import Bits
from target_gym.civ.citizens import place_citizens
from target_gym.civ.grid import CITY_RADIUS_SQ, Grid
from target_gym.civ.recruits import recruits
from target_gym.civ.ruleset import UNITS, WONDERS, Relation
from target_gym.civ.sight import look, meet, revealed, update_tracking, within
from target_gym.civ.state import Cities, Government, Nation, Sizes, World, blank, make_city_id
from target_gym.civ.tiles import Tile
from target_gym.core import random
from target_gym.core.fusion import stored
from target_gym.core.types import Count, Flag, Record

_GOLD, _SCIENCE_RATE = 50, 60
_LONG_AGO = -1000
_NATIONS = 560


class Side(Record):
    """What one player starts with. Its last axes may be shorter than the game's tables."""

    unit_kind: Int[Array, " units"]  # -1 for none
    unit_place: Int[Array, " units"]
    city_place: Int[Array, " cities"]
    city_size: Int[Array, " cities"]  # 0 for none
    buildings: Bits  # of each city
    item: Int[Array, " cities"]  # -1 for the default
    techs: Bits
    government: Count
    has_embassies: Flag


class Start(Record):
    tiles: Tile
    continent: Int[Array, " places"]
    sides: Side  # by seat
    is_skirmish: Flag  # the players start at War, and any unit keeps one in the game


def shifted(start: Start, grid: Grid, columns: Ints) -> Start:
    """The same game, further east."""
    sides, source = start.sides, grid.moved(grid.places, -columns, 0)
    sides = sides.replace(
        unit_place=grid.moved(sides.unit_place, columns, 0),
        city_place=grid.moved(sides.city_place, columns, 0),
    )
    tiles, continent = read((start.tiles, start.continent), source)
    return start.replace(tiles=tiles, continent=continent, sides=sides)


def begin(key: PRNGKeyArray, start: Start, sizes: Sizes) -> World:
    """The world as seat 0's first phase starts."""
    seats = np.arange(sizes.players, dtype=np.int32)
    labels = (jnp.int32(random.uniform(key, 0, _NATIONS)) + seats) % _NATIONS
    nations = jax.vmap(lambda *each: _nation(start, sizes, *each))(start.sides, seats, labels)
    world = World(
        grid=sizes.grid,
        turn=jnp.int32(1),
        tiles=start.tiles,
        continent=jnp.int32(start.continent),
        worked_by=jnp.zeros(sizes.grid.size, jnp.int32),
        own=nations,
        others=nations,
        built=start.sides.buildings.union().union() & WONDERS,
        discovered=start.sides.techs.union(),
        is_skirmish=jnp.asarray(start.is_skirmish),
        overflow=jnp.asarray(False),
    ).with_nations(nations)
    if not start.sides.city_size.size:
        # Without the barrier XLA constant-folds the empty city tables of a whole batch.
        return update_tracking(look(jax.lax.optimization_barrier(world)))
    world = stored(borders.redraw(_with_cities_marked(world)))  # or XLA folds whole batches
    return meet(place_citizens(update_tracking(look(world))))


def _with_cities_marked(world: World) -> World:
    nations = world.nations
    places, marks = nations.cities.spot, jax.vmap(lambda nation: nation.city_marks)(nations)
    tiles = settlement.paved(read(world.tiles, places), nations.research.techs.widened())
    tiles = tiles.with_(owner=nations.seat[:, None], city=slots(places))
    return world.replace(
        tiles=write(world.tiles, places, tiles), worked_by=write(world.worked_by, places, marks)
    )


def _nation(start: Start, sizes: Sizes, side: Side, seat: Ints, label: Ints) -> Nation:
    nation = blank(Nation, sizes).replace(seat=seat, label=label)
    kind, place = read((side.unit_kind + 1, side.unit_place), slots(nation.units.id))
    units = recruits(nation, jnp.maximum(kind - 1, 0), place, slots(kind)).without(kind == 0)
    units = units.replace(moves=UNITS.moves(units.kind))
    nation = nation.replace(ids_used=jnp.int32(len(side.unit_kind)))
    cities = _cities(nation, side) if len(side.city_size) else nation.cities

    spots = jnp.concatenate([units.spot, cities.spot])
    is_known = within(sizes.grid, spots, CITY_RADIUS_SQ)
    strangers = jnp.where(start.is_skirmish, int(Relation.WAR), int(Relation.NO_CONTACT))
    is_alive = total(spots != NOWHERE) > 0
    return nation.replace(
        is_alive=is_alive,
        turns_alive=jnp.int32(is_alive & (seat == 0)),
        gold=jnp.int32(_GOLD),
        units=units,
        cities=cities,
        research=nation.research.replace(techs=side.techs),
        government=Government(
            current=jnp.int32(side.government),
            chosen=jnp.int32(-1),
            revolution_ends=jnp.int32(0),
            science_rate=jnp.int32(_SCIENCE_RATE),
            luxury_rate=jnp.int32(0),
            last_decree=jnp.int32(0),
        ),
        memory=revealed(nation.memory, is_known),
        ties=changed(nation.ties, True, relation=strangers, has_embassy=side.has_embassies),
        last_fight=jnp.int32(_LONG_AGO),
    )


def _cities(nation: Nation, side: Side) -> Cities:
    item = jnp.where(side.item < 0, production.default_item(side.techs), side.item)
    given: dict[str, Any] = {
        "place": side.city_place,
        "size": side.city_size,
        "buildings": side.buildings,
    }
    given = read(given | {"item": item, "first_item": item}, slots(nation.cities.id))
    ids = make_city_id(given["place"])
    return changed(nation.cities, given["size"] > 0, id=ids, last_built=_LONG_AGO, **given)
