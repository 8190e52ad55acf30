"""Carrying out legal orders: government, tech and diplomacy, then cities, then units."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import PRNGKeyArray

from target_gym.civ import (
    agents,
    combat,
    diplomacy,
    government,
    huts,
    movement,
    production,
    research,
    settlement,
    transport,
    treaties,
)
from target_gym.civ.arrays import (
    Flags,
    Ints,
    changed,
    read,
    running_total,
    slots,
    some,
    total,
    winners,
    write,
)
from target_gym.civ.bits import Bits
from target_gym.civ.grid import CITY_TILES
from target_gym.civ.keys import CITY_KEYS, TECH_KEYS, UNIT_KEYS, CityVerb, Verb
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.legality import NOTHING, ByActor
from target_gym.civ.output import Specialists
from target_gym.civ.ruleset import ITEMS
from target_gym.civ.sight import known, look, meet
from target_gym.civ.state import World
from target_gym.core import random
from target_gym.core.batching import select
from target_gym.core.loops import anywhere, only_if, repeat_while


class _March(NamedTuple):
    half: Ints  # of a round: attacks if it is even, and moves if it is odd
    left: Ints  # how many times each unit has yet to act
    fought: Flags  # in this round
    is_stale: Flags  # whether anything has happened since the player last looked
    world: World


def obey(
    key: PRNGKeyArray,
    world: World,
    actions: ByActor,
    repeats: Ints,
    rounds: Ints,
    answer: treaties.Answer | None,
) -> World:
    decreeing, sending, marching = (random.child(key, n) for n in range(3))
    before = world.own
    world = world.with_own(
        government=government.decree(
            decreeing, before.government, actions.gov, world.turn, world.realm
        ),
        research=research.choose(before.research, TECH_KEYS.tech(actions.tech)),
        investigated=before.investigated * (before.last_investigation == world.turn),
    )
    world = treaties.negotiate(world, actions.dipl, answer)
    # Orders lapse for the cities that a treaty has taken.
    verbs = CITY_KEYS.verb(actions.city) * (world.own.cities.id == before.cities.id)
    targets = CITY_KEYS.target(actions.city)
    world = _shop(_employ(world, verbs, targets), verbs, targets)
    verbs = UNIT_KEYS.verb(actions.unit) * world.own.units.exists
    directions = UNIT_KEYS.direction(actions.unit)
    world = agents.run_errands(sending, _act_in_place(world, verbs), verbs, directions)
    has_talked = jnp.any(actions.dipl != NOTHING.dipl)
    world = _march(marching, world, verbs, directions, repeats, rounds, has_talked)
    guests = world.others.units
    has_guests = some(guests.exists & (world.own.row_of(guests.carrier) < len(verbs)), None)
    evicts = has_talked | has_guests
    return only_if(evicts, lambda: select(evicts, diplomacy.evicted(world), world), world)


def _employ(world: World, verbs: Ints, targets: Ints) -> World:
    """Citizens move between tiles and kinds of specialist."""
    cities = world.own.cities
    places = world.grid.moved(cities.spot, *read(CITY_TILES, targets).T)
    works, quits = (
        winners(places, world.grid.size, verbs == CityVerb.WORK),
        verbs == CityVerb.UNWORK,
    )
    worked_by = write(world.worked_by, places, works * world.own.city_marks, works | quits)

    entertainers, scientists, _ = cities.specialists
    retrains = verbs == CityVerb.CHANGE_SPECIALIST
    leaves = jnp.where(works, jnp.select([entertainers > 0, scientists > 0], [0, 1], 2), -1)
    leaves = jnp.where(retrains, targets, leaves)
    joins = jnp.select([retrains, quits], [(targets + 1) % 3, 0], -1)
    counts = (n + (joins == kind) - (leaves == kind) for kind, n in enumerate(cities.specialists))
    cities = cities.replace(specialists=Specialists(*counts))
    return world.replace(worked_by=worked_by).with_own(cities=cities)


def _shop(world: World, verbs: Ints, targets: Ints) -> World:
    """Cities switch, sell and buy."""
    cities, sells = world.own.cities, verbs == CityVerb.SELL
    exempt = cities.last_surplus * (cities.last_built == world.turn - 1)
    stock = production.after_switch(cities.first_item, targets, cities.first_shields, exempt)
    cities = changed(cities, verbs == CityVerb.PRODUCE, item=targets, shields=stock)
    cities = changed(cities, sells, buildings=cities.buildings - Bits.only(targets), has_sold=True)
    gold = world.own.gold + total(ITEMS.cost(targets), sells)
    buys, gold = _afforded(
        production.price(cities.item, cities.shields), verbs == CityVerb.BUY, gold
    )
    cities = changed(cities, buys, shields=ITEMS.cost(cities.item), has_bought=True)
    return world.with_own(cities=cities, gold=gold)


def _afforded(prices: Ints, wanted: Flags, gold: Ints) -> tuple[Flags, Ints]:
    """In slot order, while the gold lasts."""
    bought = wanted & (running_total(wanted * prices) <= gold)
    return bought, gold - total(prices, bought)


def _act_in_place(world: World, verbs: Ints) -> World:
    world = transport.unloaded(world, verbs == Verb.DEBOARD, verbs == Verb.UNIT_UNLOAD)
    own, units, cities = world.own, world.own.units, world.own.cities
    tile = read(world.tiles, units.spot)
    city, is_home = tile.city, tile.owner == own.seat  # a treaty may have just ceded it
    is_new_job = (verbs >= Verb.FORTIFY) | (verbs == Verb.CANCEL_ORDER)
    units = changed(units, is_new_job, job=verbs * (verbs >= Verb.FORTIFY), progress=0)
    units = changed(units, verbs == Verb.KEEP_ACTIVITY, is_done=True)
    units = changed(units, is_home & (verbs == Verb.SET_HOMECITY), home=city)

    kind = read(production.upgrades(own.research.techs), units.kind)
    upgrades, gold = _afforded(
        production.upgrade_price(units.kind, kind), verbs == Verb.UPGRADE, own.gold
    )
    units = production.upgraded(units, upgrades, kind)

    joins = winners(city, len(cities.id), is_home & (verbs == Verb.JOIN_CITY))
    cities = cities.replace(size=cities.size + total(joins, city == slots(cities.id)[:, None]))
    world = world.with_own(units=units.without(joins), cities=cities, gold=gold)
    return settlement.found_cities(world, verbs == Verb.BUILD_CITY)


def _march(
    key: PRNGKeyArray,
    world: World,
    verbs: Ints,
    directions: Ints,
    repeats: Ints,
    rounds: Ints,
    is_stale: Flags,
) -> World:
    """Rounds of attacks and then moves. Each half is judged as it begins."""
    is_attack, is_goto = verbs == Verb.ATTACK, verbs == Verb.GOTO

    def next_half(half: Ints, left: Ints) -> Ints:
        return half + ((half % 2 == 0) & ~anywhere(is_attack & (left > 0)))

    def fight(key: PRNGKeyArray, march: _March, _: Knowledge, can: movement.Steps) -> _March:
        wanted = is_attack & can.attack
        start = march.world, jnp.zeros_like(wanted)
        world, fought = only_if(
            wanted, lambda: combat.attack(key, start[0], wanted, directions), start
        )
        return march._replace(world=world, fought=fought, is_stale=fought.any())

    def move(key: PRNGKeyArray, march: _March, knowledge: Knowledge, can: movement.Steps) -> _March:
        # An attack on a city that has just lost its last defender takes it.
        takers = can.conquer_city & (is_attack | (verbs == Verb.CONQUER_CITY))
        embarkers = can.embark & (verbs == Verb.EMBARK)
        walks = can.goto & is_goto
        walks |= can.hut_enter & (verbs == Verb.HUT_ENTER)
        walks |= can.disembark & (verbs == Verb.DISEMBARK)
        world, boards = transport.embark(march.world, knowledge, embarkers, directions)
        world, takes = settlement.conquer(random.child(key, 0), world, takers, directions)
        world = movement.walk(world, walks | takes, directions)
        world = huts.searched(random.child(key, 1), world, walks)
        # Rivals for an attack or a berth try again.
        has_acted = march.fought | walks | boards
        goes_on = (has_acted | embarkers | (is_attack & can.attack)) & ~takes
        goes_on &= movement.is_ready(world.own.units) & (march.half + 1 < 2 * rounds)
        left = (march.left - has_acted) * goes_on
        return _March(march.half, left, jnp.zeros_like(walks), (has_acted | takes).any(), world)

    def play_half(march: _March) -> _March:
        def fresh() -> World:
            return select(march.is_stale, meet(look(transport.settled(march.world))), march.world)

        world = only_if(march.is_stale, fresh, march.world)
        knowledge = known(world)
        can = movement.steps(knowledge, directions)
        can = jax.tree.map(lambda x: x & (march.left > 0) & ~march.fought, can)
        given = random.child(key, march.half), march._replace(world=world), knowledge, can
        march = lax.cond(march.half % 2 == 0, fight, move, *given)
        return march._replace(half=next_half(march.half + 1, march.left))

    is_march = (verbs >= Verb.GOTO) & (verbs <= Verb.EMBARK)
    left = is_march * jnp.where(is_attack | is_goto, repeats, repeats > 0)
    start = _March(next_half(jnp.int32(0), left), left, jnp.zeros_like(is_march), is_stale, world)
    return repeat_while(lambda march: march.left > 0, play_half, start).world
