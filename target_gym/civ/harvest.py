"""A player's cities at the end of its phase. All use their books from before it."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.civ import government, growth, production, research, settlement
from target_gym.civ.arrays import (
    Flags,
    Ints,
    any_of,
    changed,
    first,
    rank,
    read,
    slots,
    total,
    write,
)
from target_gym.civ.bits import Bits
from target_gym.civ.effects import effect
from target_gym.civ.output import Report
from target_gym.civ.recruits import recruits
from target_gym.civ.ruleset import (
    BARRACKS,
    BUILDINGS,
    COINAGE,
    DEMOCRACY,
    FIRST_UNIT,
    IMPROVEMENTS,
    ITEMS,
    PALACE,
    UNITS,
    WONDERS,
    obsolete,
)
from target_gym.civ.state import Units, World
from target_gym.core import random
from target_gym.core.batching import select
from target_gym.core.loops import only_if

_DISORDER_LIMIT = 3  # turns running that topple a Democracy


def harvest(key: PRNGKeyArray, world: World, books: Report, loads: Ints) -> World:
    selling, studying, toppling = (random.child(key, n) for n in range(3))
    exists, before = world.own.cities.exists, effect("free_techs", world.realm)
    world = _take_shields(world, books.surplus.shield)
    # A disbanded ship's slot is not reused while its cargo still names it.
    is_free = ~world.own.units.exists & (loads == 0)
    world = _build_improvements(_build_units(world, is_free))
    free_techs = jnp.maximum(effect("free_techs", world.realm) - before, 0)
    world = _take_food(world, books)
    world = _pay(selling, world, exists * books.surplus.gold)
    world = research.study(studying, world, total(books.surplus.science, exists), free_techs)
    return _note_mood(toppling, _modernise(world, loads), books)


def _take_shields(world: World, surplus: Ints) -> World:
    own, cities = world.own, world.own.cities
    units = _disbanded(own.units, UNITS.upkeep_shield(own.units.kind) > 0, cities.exists * -surplus)
    stock, is_minting = (
        cities.shields + jnp.maximum(surplus, 0),
        cities.exists & (cities.item == COINAGE),
    )
    cities = cities.replace(shields=stock * ~is_minting, last_surplus=surplus)
    return world.with_own(units=units, cities=cities, gold=own.gold + total(stock, is_minting))


def _disbanded(units: Units, liable: Flags, counts: Ints) -> Units:
    """Without so many of each city's liable units, the newest first."""
    liable &= units.exists

    def going() -> Flags:
        is_newer = liable & (units.home == units.home[:, None]) & (units.id > units.id[:, None])
        return liable & (total(is_newer) < read(counts, units.home))

    return units.without(only_if(counts > 0, going, jnp.zeros_like(liable)))


def _build_improvements(world: World) -> World:
    """A city whose improvement can no longer be built keeps its shields, and takes its default."""
    cities, realm = world.own.cities, world.realm
    item, site = cities.item, production.site_at(world.grid, world.tiles, cities.spot)
    is_possible = jax.vmap(read)(production.buildable(realm, cities.buildings, site), item)
    is_building = cities.exists & (item < COINAGE)
    is_done = is_building & is_possible & (cities.shields >= ITEMS.cost(item))
    is_unique = WONDERS.has(item) | (item == PALACE)
    is_done &= ~is_unique | (first(is_done & (item == item[:, None])) == slots(item))
    new = Bits.only(item, is_done)
    cities = cities.replace(buildings=(cities.buildings - (new.union() & Bits.of([PALACE]))) | new)
    cities = changed(
        cities, is_done, shields=cities.shields - ITEMS.cost(item), last_built=world.turn
    )
    is_over = is_building & (is_done | ~is_possible)
    cities = changed(cities, is_over, item=production.default_item(realm.techs))
    return world.replace(built=world.built | (new.union() & WONDERS)).with_own(cities=cities)


def _build_units(world: World, is_free: Flags) -> World:
    own, realm = world.own, world.realm
    cities = own.cities
    is_training = cities.exists & (cities.item >= FIRST_UNIT)
    kind = read(production.upgrades(realm.techs), cities.item - FIRST_UNIT)
    is_ready = (
        is_training & (cities.shields >= UNITS.cost(kind)) & (cities.size > UNITS.pop_cost(kind))
    )
    is_done = is_ready & (rank(is_ready) < total(is_free))

    # The nth free slot takes the unit of the nth city that has one.
    home = first(is_done & (rank(is_done) == rank(is_free)[:, None]))
    is_new = is_free & (home < len(kind))
    level = effect("veteran_build", realm, buildings=cities.buildings, unit=kind)
    level = jnp.minimum(level, UNITS.levels(kind) - 1)
    new = recruits(own, read(kind, home), read(cities.place, home), rank(is_free))
    units = select(is_new, new.replace(home=home, level=read(level, home)), own.units)

    cities = changed(cities, is_training, item=FIRST_UNIT + kind)
    paid = {
        "shields": cities.shields - UNITS.cost(kind),
        "size": cities.size - UNITS.pop_cost(kind),
    }
    return world.replace(overflow=world.overflow | (is_ready & ~is_done).any()).with_own(
        units=units,
        cities=changed(cities, is_done, last_built=world.turn, **paid),
        ids_used=own.ids_used + total(is_done),
        units_built=own.units_built + total(is_done),
    )


def _take_food(world: World, books: Report) -> World:
    own, realm = world.own, world.realm
    cities, units = own.cities, own.units
    is_happy = cities.was_happy & books.is_happy
    larder = growth.Larder(cities.size, cities.food)
    size, food = growth.fed(larder, books.surplus.food, is_happy, cities.buildings, realm)
    eats = units.exists & (UNITS.upkeep_food(units.kind) > 0)
    has_eater = (eats & (units.home == slots(size)[:, None])).any(-1)
    loses_unit = cities.exists & (size < cities.size) & has_eater
    cities = changed(cities, cities.exists, size=size + loses_unit, food=food)
    cities = changed(
        cities, loses_unit, food=growth.after_famine(cities.size, cities.buildings, realm)
    )
    own = own.replace(cities=cities, units=_disbanded(units, eats, jnp.int32(loses_unit)))
    gone = cities.exists & (cities.size == 0)
    world = world.replace(own=own)

    def abandoned() -> World:
        emptied = settlement.cleared(world, cities.place, own.city_marks, gone)
        return settlement.without_cities(emptied, jnp.where(gone, cities.place, -1))

    return only_if(gone, abandoned, world)


def _pay(key: PRNGKeyArray, world: World, surplus: Ints) -> World:
    """In debt, each city that runs a deficit sells a building. Debt that is left is forgiven."""
    cities, gold = world.own.cities, world.own.gold + total(surplus)
    must_sell = (gold < 0) & (surplus < 0) & (cities.buildings & BUILDINGS).any()

    def choices() -> Ints:
        return any_of(key, (cities.buildings & BUILDINGS).flags(len(IMPROVEMENTS)))

    sold = only_if(must_sell, choices, jnp.zeros_like(surplus))
    cities = cities.replace(buildings=cities.buildings - Bits.only(sold, must_sell))
    gold += total(IMPROVEMENTS.cost(sold), must_sell)
    return world.with_own(cities=cities, gold=jnp.maximum(gold, 0))


def _modernise(world: World, loads: Ints) -> World:
    """New techs sell old Barracks and pave the cities, and a wonder may upgrade empty units."""
    own, cities, techs = world.own, world.own.cities, world.own.research.techs
    free_upgrades = effect("free_upgrades", world.realm)

    def upgraded() -> Units:
        kind = read(production.upgrades(techs), own.units.kind)
        is_old = own.units.exists & (kind != own.units.kind) & (loads == 0)
        return production.upgraded(own.units, is_old & (rank(is_old) < free_upgrades), kind)

    world = world.with_own(units=only_if(free_upgrades > 0, upgraded, own.units))
    old = cities.buildings & BARRACKS & obsolete(techs)
    refund = IMPROVEMENTS["cost"][IMPROVEMENTS.row("Barracks")] * total(old.count(), cities.exists)
    tiles = write(world.tiles, cities.spot, settlement.paved(read(world.tiles, cities.spot), techs))
    cities = cities.replace(buildings=cities.buildings - old)
    return world.replace(tiles=tiles).with_own(cities=cities, gold=own.gold + refund)


def _note_mood(key: PRNGKeyArray, world: World, books: Report) -> World:
    cities, state = world.own.cities, world.own.government
    turns = (cities.disorder_turns + 1) * (cities.exists & books.people.are_in_disorder)
    falls = (state.current == DEMOCRACY) & jnp.any(turns >= _DISORDER_LIMIT)
    state = government.revolt(key, state, jnp.where(falls, DEMOCRACY, -1), world.turn, world.realm)
    cities = cities.replace(
        disorder_turns=turns, was_happy=books.is_happy, last_trade=books.surplus.trade
    )
    return world.with_own(cities=cities, government=state)
