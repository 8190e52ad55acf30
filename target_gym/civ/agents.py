"""The errands of Diplomats, Spies and traders."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.civ import bribes, research, trade
from target_gym.civ.arrays import Flags, Ints, any_of, changed, first, flat, read, slots, total
from target_gym.civ.bits import Bits
from target_gym.civ.grid import WAYS
from target_gym.civ.keys import Verb
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.movement import exerted
from target_gym.civ.recruits import enlisted
from target_gym.civ.ruleset import BUILDINGS, COINAGE, FRAGMENTS, TECHS, UNITS, Relation
from target_gym.civ.state import Units, World
from target_gym.core import random
from target_gym.core.loops import repeat_while

_SUCCESS = 0.8  # of theft and sabotage


def possible(knowledge: Knowledge) -> list[Flags]:
    """For each errand in the order of `Verb`, each direction and each unit."""
    grid, own, units = knowledge.grid, knowledge.own, knowledge.own.units
    places, strangers = grid.towards(units.spot, WAYS), flat(knowledge.strangers)
    tile, is_ashore = read(knowledge.tiles, places), read(knowledge.tiles, units.spot).is_land
    can_visit = UNITS.diplomat(units.kind) & ~UNITS.spy(units.kind) & is_ashore
    can_visit &= tile.has_city & (tile.owner != own.seat)
    crowd = jnp.zeros(grid.size, jnp.int32).at[strangers.spot].add(1, mode="drop")
    price = read(grid.marked(strangers.spot, strangers.price) * (crowd == 1), places)
    can_bribe = UNITS.diplomat(units.kind) & ~tile.has_city & ~units.exists.all()
    return [
        *trade.possible(knowledge, places),
        can_visit & ~own.is_among(tile.owner, knowledge.embassies),
        can_visit,
        can_visit,
        can_visit & own.stands(tile.owner, Relation.WAR),
        can_bribe & (price > 0) & (price <= own.gold),
    ]


def run_errands(key: PRNGKeyArray, world: World, verbs: Ints, directions: Ints) -> World:
    """In slot order. An errand that is no longer possible lapses."""

    def run_next(pending: tuple[Flags, World]) -> tuple[Flags, World]:
        waiting, world = pending
        slot = first(waiting)
        verb, direction, unit = read((verbs, directions, world.own.units), slot)
        place, is_it = world.grid.towards(unit.spot, direction), slots(waiting) == slot
        tile = read(world.tiles, place)

        trades = (verb == Verb.TRADE_ROUTE) | (verb == Verb.MARKETPLACE)
        trades &= tile.has_city & (unit.home >= 0)
        visits = (verb >= Verb.EMBASSY_STAY) & (verb <= Verb.SPY_SABOTAGE_CITY)
        visits &= tile.has_city & (tile.owner != world.own.seat)
        visits &= (verb != Verb.SPY_SABOTAGE_CITY) | world.own.stands(tile.owner, Relation.WAR)
        has_embassy = world.own.is_among(tile.owner, world.own.ties.has_embassy)
        visits &= (verb != Verb.EMBASSY_STAY) | ~has_embassy
        world = trade.delivered(world, unit, place, trades, verb == Verb.TRADE_ROUTE)
        world = _visited(random.child(key, slot), world, place, verb * visits)
        world, has_paid = _bribed(world, unit, place, verb == Verb.SPY_BRIBE_UNIT)
        units = exerted(world.own.units, is_it & has_paid, FRAGMENTS)
        # An observation holds one investigated city, so later Diplomats are not used up for it.
        is_redundant = visits & (verb == Verb.INVESTIGATE_SPEND) & (verbs == verb)
        waiting &= ~is_it & ~is_redundant
        return waiting, world.with_own(units=units.without(is_it & (trades | visits)))

    is_errand = (verbs >= Verb.TRADE_ROUTE) & (verbs <= Verb.SPY_BRIBE_UNIT)
    return repeat_while(lambda pending: pending[0], run_next, (is_errand, world))[1]


def _visited(key: PRNGKeyArray, world: World, place: Ints, verb: Ints) -> World:
    own, others, tile = world.own, world.others, read(world.tiles, place)
    city, is_host = world.city_on(tile), others.seat == tile.owner
    is_there = others.cities.spot == place
    succeeds = random.uniform(random.child(key, 0), 0, 1) < _SUCCESS

    secrets = others.research.techs.union(is_host) - own.research.techs
    tech = any_of(random.child(key, 1), secrets.flags(len(TECHS)))
    steals = (verb == Verb.SPY_STEAL_TECH) & succeeds & ~city.was_robbed & secrets.any()
    cities = changed(others.cities, steals & is_there, was_robbed=True)

    # No city has Coinage, which here stands for its shields.
    targets = (city.buildings & BUILDINGS) | Bits.of([COINAGE])
    target = any_of(random.child(key, 2), targets.flags(COINAGE + 1))
    cities = changed(
        cities,
        (verb == Verb.SPY_SABOTAGE_CITY) & succeeds & is_there,
        buildings=cities.buildings - Bits.only(target),
        shields=cities.shields * (target != COINAGE),
    )
    own = own.replace(research=research.learn(own.research, tech, steals))
    own = changed(
        own, verb == Verb.INVESTIGATE_SPEND, investigated=city.id, last_investigation=world.turn
    )
    world = world.replace(own=own).with_others(cities=cities)
    return world.with_own_ties(is_host & (verb == Verb.EMBASSY_STAY), has_embassy=np.True_)


def _bribed(world: World, diplomat: Units, place: Ints, wanted: Flags) -> tuple[World, Flags]:
    """The unit takes the Diplomat's home."""
    own, theirs = world.own, world.others.units
    is_there = theirs.spot == place
    price, unit = total(bribes.prices(world), is_there, axis=None), first(is_there.ravel())
    can_pay = wanted & (price > 0) & (price <= own.gold)
    pays, unit = can_pay & ~own.units.exists.all(), read(flat(theirs), unit)
    world = enlisted(
        world, can_pay, unit.kind, place, hp=unit.hp, level=unit.level, home=diplomat.home
    )
    world = world.with_others(units=theirs.without(pays & is_there))
    return world.with_own(gold=own.gold - pays * price), pays
