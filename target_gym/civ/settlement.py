"""Founding, taking and losing cities."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.civ import production, research, terrain_work
from target_gym.civ.arrays import (
    NOWHERE,
    Flags,
    Ints,
    any_of,
    changed,
    first,
    flat,
    read,
    slots,
    some,
    write,
)
from target_gym.civ.bits import Bits
from target_gym.civ.grid import CITY_RADIUS_SQ, CITY_TILES
from target_gym.civ.keys import Clause, clause_rows
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.ruleset import BUILDINGS, EXTRAS, IMPROVEMENTS, PALACE, TECHS, UNITS, Extra
from target_gym.civ.sites import can_hold_city
from target_gym.civ.state import Cities, Nation, World, make_city_id
from target_gym.civ.tiles import Tile, bits_of
from target_gym.core import random
from target_gym.core.batching import select
from target_gym.core.loops import repeat_while

_RAZED_SHARE = 0.2
_Pending = tuple[Flags, World]


def can_found(knowledge: Knowledge) -> Flags:
    """For each unit, if there were room for another city."""
    own = knowledge.own
    near = read(knowledge.tiles, knowledge.grid.around(own.units.spot, CITY_TILES[:9]))
    tile = read(knowledge.tiles, own.units.spot)
    is_site = can_hold_city(tile) & ~tile.is_foreign(own.seat)
    return UNITS.founder(own.units.kind) & is_site & ~near.has_city.any(-1)


def found_cities(world: World, founders: Flags) -> World:
    """In slot order. A founder that is then beside a city, or finds no free slot, does nothing."""

    def found_next(pending: _Pending) -> _Pending:
        waiting, world = pending
        units, is_next = world.own.units, slots(waiting) == first(waiting)
        has_room = ~world.own.cities.exists.all()
        place = read(units.place, first(waiting))
        world = found(world, place, waiting.any() & has_room)
        world = world.with_own(units=units.without(is_next & has_room))
        world = world.replace(overflow=world.overflow | (waiting.any() & ~has_room))
        return waiting & (world.grid.distance(units.place, place) > 1), world

    return repeat_while(lambda pending: pending[0], found_next, (founders, world))[1]


def found(world: World, place: Ints, where: Flags) -> World:
    own = world.own
    world, cities = _planted(world, own, _new_city(world, own, place), where)
    return world.with_own(cities=cities)


def conquer(
    key: PRNGKeyArray, world: World, takers: Flags, directions: Ints
) -> tuple[World, Flags]:
    """Also gives who took a city, and has yet to enter it: of rivals, the lowest slot.

    A conquest lapses if the city would survive it and the player has no free city slot.
    """
    targets = world.grid.towards(world.own.units.spot, directions)

    def take_next(pending: tuple[Flags, Flags, World]) -> tuple[Flags, Flags, World]:
        waiting, victors, world = pending
        slot = first(waiting)
        place = read(targets, slot)
        size = world.city_on(read(world.tiles, place)).size
        is_blocked = waiting.any() & (size > 1) & world.own.cities.exists.all()
        world = _taken(random.child(key, slot), world, place, waiting.any() & ~is_blocked)
        victors |= (slots(waiting) == slot) & ~is_blocked
        world = world.replace(overflow=world.overflow | is_blocked)
        return waiting & (targets != place), victors, world

    start = takers, jnp.zeros_like(takers), world
    _, victors, world = repeat_while(lambda pending: pending[0], take_next, start)
    return world, victors


def cede(world: World, cities: Flags, heirs: Ints) -> World:
    """Some of each player's cities go to the rank in its `heirs`. Their units go to the capital."""

    def rehomed(nation: Nation, gone: Flags) -> Nation:
        capital = first(nation.cities.spot == nation.capital)
        is_orphan = read(gone, nation.units.home) & (nation.capital < NOWHERE)
        return nation.replace(units=changed(nation.units, is_orphan, home=capital))

    def cede_next(pending: _Pending) -> _Pending:
        waiting, world = pending
        row = first(waiting)
        city, heir = read(flat(world.nations.cities), row), read(heirs, row // cities.shape[1])
        kept = "size", "buildings", "food", "shields", "founded", "was_robbed"
        city = _new_city(world, read(world.nations, heir), city.place).replace(
            first_shields=city.shields, **{name: getattr(city, name) for name in kept}
        )
        return waiting & (slots(waiting) != row), _handed_over(world, city, heir, waiting.any())

    world = world.with_nations(jax.vmap(rehomed)(world.nations, cities))
    return repeat_while(lambda pending: pending[0], cede_next, (cities.ravel(), world))[1]


def without_cities(world: World, places: Ints) -> World:
    """Out of their owners' tables. To a treaty that names one, that is an edit."""
    before = world.nations
    nations = jax.vmap(_without)(before, some(before.cities.spot[..., None] == places))
    is_edited = (nations.ties.gifts != before.ties.gifts).any(1)
    player, rival = np.indices(is_edited.shape)
    is_edited |= is_edited[(player + 1 + rival) % len(player), -1 - rival]
    ties = changed(nations.ties, is_edited, has_accepted=False)
    return world.with_nations(nations.replace(ties=ties))


def _without(nation: Nation, gone: Flags) -> Nation:
    """Their units die, but for those in another city, which is then home. The Palace moves."""
    units, cities = nation.units, nation.cities.without(gone)
    shelter = first(units.place[:, None] == cities.spot)
    is_orphan, is_sheltered = read(gone, units.home), shelter < len(gone)
    units = changed(units, is_orphan & is_sheltered, home=shelter).without(
        is_orphan & ~is_sheltered
    )
    has_lost_palace = jnp.any(gone & cities.buildings.has(PALACE))
    palace = Bits.only(PALACE, has_lost_palace & (slots(gone) == first(cities.exists)))
    # The slot may be filled again, so no treaty may go on naming it.
    is_named = read(gone, np.arange(len(nation.ties.gifts)) - clause_rows(Clause.TRADE_CITY).start)
    return nation.replace(
        units=units,
        cities=cities.replace(buildings=cities.buildings | palace),
        routes=nation.routes * ~gone,
        ties=nation.ties.replace(gifts=nation.ties.gifts & ~is_named[:, None]),
    )


def cleared(world: World, places: Ints, marks: Ints, where: Flags) -> World:
    """The map without some cities."""
    tiles = write(world.tiles, places, read(world.tiles, places).with_(city=-1), where)
    around = world.grid.around(places, CITY_TILES)
    is_freed = where[..., None] & (read(world.worked_by, around) == marks[..., None])
    return world.replace(tiles=tiles, worked_by=write(world.worked_by, around, 0, is_freed))


def paved(tile: Tile, techs: Bits) -> Tile:
    """A city's own tile has what roads its owner can build."""
    has_rails = techs.has(int(EXTRAS["tech"][Extra.RAILROAD]))
    roads = bits_of(Extra.ROAD) | has_rails * bits_of(Extra.RAILROAD)
    return tile.with_(extras=tile.extras | roads * terrain_work.can_pave(tile, techs))


def _new_city(world: World, owner: Nation, place: Ints) -> Cities:
    item = production.default_item(owner.research.techs)
    blank = jax.tree.map(lambda x: np.zeros((), x.dtype), world.own.cities)
    return blank.replace(
        id=make_city_id(place),
        place=place,
        size=1,
        item=item,
        first_item=item,
        founded=world.turn,
        last_built=world.turn,
    )


def _planted(world: World, nation: Nation, city: Cities, where: Flags) -> tuple[World, Cities]:
    """The map with one more city of a player's, and its table. A first city has the Palace."""
    slot, palace = first(~nation.cities.exists), Bits.only(PALACE, nation.city_count == 0)
    tile = paved(read(world.tiles, city.place), nation.research.techs)
    world = world.replace(
        tiles=write(world.tiles, city.place, tile.with_(owner=nation.seat, city=slot), where),
        worked_by=write(world.worked_by, city.place, read(nation.city_marks, slot), where),
    )
    city = city.replace(buildings=city.buildings | palace)
    return world, select(where & (slots(nation.cities.id) == slot), city, nation.cities)


def _taken(key: PRNGKeyArray, world: World, place: Ints, where: Flags) -> World:
    own, others, tile = world.own, world.others, read(world.tiles, place)
    is_loser = where & (others.seat == tile.owner)
    loser, old = read(others, first(is_loser)), world.city_on(tile)
    is_spared = where & (old.size > 1)
    razing, looting, learning = (random.child(key, n) for n in range(3))

    share = random.uniform(looting, 0, loser.gold // 20 + 1).astype(jnp.int32)
    loot = is_spared * jnp.minimum(share + loser.gold * old.size // 200, loser.gold)
    tech = any_of(learning, (loser.research.techs - own.research.techs).flags(len(TECHS)))
    learned = research.learn(own.research, tech, is_spared & (tech < len(TECHS)))
    world = world.with_own(gold=own.gold + loot, research=learned)
    world = world.with_others(gold=others.gold - is_loser * loot)

    is_razed = random.uniform(razing, 0, 1, np.arange(len(IMPROVEMENTS))) < _RAZED_SHARE
    city = _new_city(world, own, place).replace(
        size=old.size - 1,
        food=old.food,
        founded=old.founded,
        was_robbed=old.was_robbed,
        buildings=old.buildings - (Bits.where(is_razed) & BUILDINGS) - Bits.of([PALACE]),
    )
    return _handed_over(world, city, 0, where)


def _handed_over(world: World, city: Cities, rank: Ints, where: Flags) -> World:
    """The city goes to the player of a rank, who must have a free slot. At size 0 it is gone."""
    nations, tile = world.nations, read(world.tiles, city.place)
    loser, heir = read(nations, world.own.rank_of(tile.owner)), read(nations, rank)
    is_spared = where & (city.size > 0)
    world = cleared(world, city.place, read(loser.city_marks, tile.city), where)
    world = _annexed(world, city.place, loser, heir.seat, is_spared)
    world, cities = _planted(world, heir, city, is_spared)
    nations = without_cities(world, jnp.where(where, city.place, -1)[None]).nations
    is_heir = where & (slots(nations.seat) == rank)[:, None]
    return world.with_nations(changed(nations, is_heir, cities=cities))


def _annexed(world: World, place: Ints, loser: Nation, heir: Ints, where: Flags) -> World:
    """A city's land goes with it, but for what another city of the loser's can work."""
    places = world.grid.around(place, CITY_TILES)
    others = loser.cities.without(loser.cities.place == place)
    is_near = world.grid.distance_sq(places[:, None], others.place) <= CITY_RADIUS_SQ
    tiles = read(world.tiles, places)
    is_ceded = where & (tiles.owner == loser.seat) & ~(is_near & others.exists).any(-1)
    return world.replace(tiles=write(world.tiles, places, tiles.with_(owner=heir), is_ceded))
