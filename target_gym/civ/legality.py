"""Orders, and which of them a player may give."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from target_gym.civ import (
    agents,
    economy,
    government,
    movement,
    production,
    settlement,
    terrain_work,
    transport,
    treaties,
)
from target_gym.civ.arrays import NOWHERE, Flags, Ints, read, reduced, some
from target_gym.civ.bits import Bits
from target_gym.civ.grid import WAYS
from target_gym.civ.keys import (
    CITY_KEYS,
    DIRECTED,
    GOVERNMENT_KEYS,
    TECH_KEYS,
    TREATY_KEYS,
    UNIT_KEYS,
    CityVerb,
    Verb,
)
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.output import Report
from target_gym.civ.ruleset import BUILDINGS, FIRST_UNIT, ITEMS, TECHS, UNITS, Table
from target_gym.core.fusion import stored
from target_gym.core.loops import only_if

_LARGEST_JOINED = 8


class ByActor(NamedTuple):
    """Something for each kind of actor, in the order of CivRealm's `actor_type`."""

    city: Any
    unit: Any
    gov: Any
    tech: Any
    dipl: Any


KEYS = ByActor(CITY_KEYS, UNIT_KEYS, GOVERNMENT_KEYS, TECH_KEYS, TREATY_KEYS)
NOTHING = ByActor(*(len(keys) - 1 for keys in KEYS))


# A set of options has a bit for each key. These are the first bits of each verb's keys.
_ALWAYS, _NEVER = 0, 1
_VERBS_A_WORD = 3  # of those that have a direction
_UNIT_BITS = {verb: verb - Verb.BUILD_CITY + 2 for verb in Verb if verb >= Verb.BUILD_CITY}
_UNIT_BITS |= {
    verb: 32 * (1 + n // _VERBS_A_WORD) + len(WAYS) * (n % _VERBS_A_WORD)
    for n, verb in enumerate(DIRECTED)
}
_CITY_BITS = {CityVerb.BUY: 2, CityVerb.CHANGE_SPECIALIST: 3, CityVerb.WORK: 8, CityVerb.UNWORK: 32}
_CITY_BITS |= {CityVerb.SELL: 64, CityVerb.PRODUCE: 160}


def _bits(keys: Table, column: str, firsts: dict[Any, int]) -> list[int]:
    pairs = zip(keys["verb"][:-1], keys[column], strict=False)
    return [*(firsts.get(verb, _NEVER) + value for verb, value in pairs), _ALWAYS]


UNIT_KEYS.add(bit=_bits(UNIT_KEYS, "direction", _UNIT_BITS))
CITY_KEYS.add(bit=_bits(CITY_KEYS, "target", _CITY_BITS))
GOVERNMENT_KEYS.add(bit=[*range(1, len(GOVERNMENT_KEYS)), _ALWAYS])
TECH_KEYS.add(bit=TECH_KEYS["tech"])


@jax.jit
def options(knowledge: Knowledge, books: Report) -> ByActor:
    """For each actor, the `bit` of each of its `KEYS` that is legal. "nothing" always is.

    Talks have too many keys for that, and have a flag for each.
    """
    own, units = knowledge.own, knowledge.own.units

    def unless(is_held: Flags, can_act: Flags, legal: Bits) -> Bits:
        can_act &= knowledge.can_act & ~(own.is_restricted & is_held)
        first, *rest = (word * can_act for word in legal.words)
        return Bits(words=(first | 1 << _ALWAYS, *rest))

    decrees = Bits.where(jnp.roll(government.legal(knowledge.realm), 1))
    legal = ByActor(
        city=unless(False, own.cities.exists, _city_options(knowledge, books)),
        unit=unless(units.job > Verb.PILLAGE, movement.is_ready(units), _unit_options(knowledge)),
        gov=unless(own.government.last_decree == knowledge.turn, True, decrees),
        tech=unless(own.research.is_chosen, True, Bits.of(range(len(TECHS))) - own.research.techs),
        dipl=treaties.legal(knowledge),
    )
    return stored(legal)


def directions_of(legal: Bits, verb: Verb) -> Flags:
    """For each unit and direction."""
    return legal.widened().has(_UNIT_BITS[verb] + np.arange(8))


def allows(legal: Bits | Flags, keys: Table, action: Ints) -> Flags:
    if not isinstance(legal, Bits):
        return jax.vmap(read)(legal, jnp.broadcast_to(action, len(legal)))
    if isinstance(action, int):
        return legal.has(int(keys["bit"][action]))
    return (action >= 0) & (action < len(keys)) & legal.has(keys.bit(action))


def masks(legal: ByActor) -> ByActor:
    """`options` with a flag for each key."""
    flags = (x.widened().has(keys["bit"]) for x, keys in zip(legal[:-1], KEYS, strict=False))
    return ByActor._make([*flags, legal.dipl])


def judged(legal: ByActor, actions: ByActor) -> tuple[ByActor, Flags]:
    """The actions with "nothing" in place of each that is illegal, and whether any was."""
    is_legal = ByActor(*map(allows, legal, KEYS, actions))
    is_clean = jnp.concatenate(list(map(jnp.ravel, is_legal)))
    return jax.tree.map(jnp.where, is_legal, actions, NOTHING), some(~is_clean)


def _word(flags: dict[int, Flags]) -> Ints:
    return sum(jnp.uint32(flag) << bit for bit, flag in flags.items())


def _unit_options(knowledge: Knowledge) -> Bits:
    own, techs = knowledge.own, knowledge.own.research.techs
    units, tile = own.units, read(knowledge.tiles, own.units.spot)
    is_home_ground = tile.has_city & (tile.owner == own.seat)
    successor = read(production.upgrades(techs), units.kind)
    can_pay = production.upgrade_price(units.kind, successor) <= own.gold
    has_room = read(own.cities.size, tile.city) < _LARGEST_JOINED
    jobs = terrain_work.possible(units, knowledge.grid, knowledge.tiles, techs)
    in_place = {verb: can & (units.job != verb) for verb, can in jobs.items()} | {
        Verb.BUILD_CITY: settlement.can_found(knowledge) & ~own.cities.exists.all(),
        Verb.JOIN_CITY: is_home_ground & UNITS.founder(units.kind) & has_room,
        Verb.SET_HOMECITY: is_home_ground & (units.home >= 0) & (units.home != tile.city),
        Verb.UPGRADE: is_home_ground & (successor != units.kind) & can_pay,
        Verb.DEBOARD: tile.has_city & units.is_cargo,
        Verb.UNIT_UNLOAD: tile.has_city & (knowledge.loads > 0),
        Verb.KEEP_ACTIVITY: True,
        Verb.CANCEL_ORDER: units.job != Verb.NOTHING,
    }
    steps = movement.steps(knowledge, WAYS)
    steps = steps._replace(embark=steps.embark & (transport.berths(knowledge, WAYS) < NOWHERE))
    is_agent = units.exists & (UNITS.diplomat(units.kind) | UNITS.trader(units.kind))

    def errands() -> list[Ints]:
        return _directed_words(agents.possible(knowledge))

    none = [jnp.zeros(len(units.id), jnp.uint32)] * math.ceil(
        (len(DIRECTED) - len(steps)) / _VERBS_A_WORD
    )
    first = _word({_UNIT_BITS[verb]: can for verb, can in in_place.items()})
    return Bits(words=(first, *_directed_words(steps), *only_if(is_agent, errands, none)))


def _directed_words(verbs: Sequence[Flags]) -> list[Ints]:
    def word(verbs: Sequence[Flags]) -> Ints:
        bits = (jnp.uint32(can) << np.uint32(len(WAYS) * n + WAYS) for n, can in enumerate(verbs))
        return reduced(lax.bitwise_or, 0, sum(bits), axis=0)

    return [word(verbs[n : n + _VERBS_A_WORD]) for n in range(0, len(verbs), _VERBS_A_WORD)]


def _city_options(knowledge: Knowledge, books: Report) -> Bits:
    cities, places = knowledge.own.cities, economy.city_places(knowledge)
    is_free = economy.is_open(knowledge, places) & (read(knowledge.worked_by, places) == 0)
    (free,) = Bits.where(is_free & (cities.specialists.total[:, None] > 0), 1).words
    first = {_CITY_BITS[CityVerb.BUY]: _can_buy(knowledge, books)}
    for kind, count in enumerate(cities.specialists):
        first[_CITY_BITS[CityVerb.CHANGE_SPECIALIST] + kind] = count > 0
    items = can_produce(knowledge) & (np.arange(len(ITEMS)) != cities.item[:, None])
    is_committed = cities.has_bought | (knowledge.own.is_restricted & (cities.shields > 0))
    return Bits(
        words=(
            _word(first) | free << _CITY_BITS[CityVerb.WORK],
            *Bits.where(economy.worked(knowledge), 1).words,
            *(word * ~cities.has_sold for word in (cities.buildings & BUILDINGS).words),
            *Bits.where(items & ~is_committed[:, None], 4).words,
        )
    )


def can_produce(knowledge: Knowledge) -> Flags:
    """For each city and item."""
    cities = knowledge.own.cities
    site = production.site_at(knowledge.grid, knowledge.tiles, cities.spot)
    return production.buildable(knowledge.realm, cities.buildings, site) & production.IS_OFFERED


def _can_buy(knowledge: Knowledge, books: Report) -> Flags:
    cities = knowledge.own.cities
    price = production.price(cities.item, cities.shields)
    is_rioting = books.people.are_in_disorder & (cities.item >= FIRST_UNIT)
    is_open = ~cities.has_bought & (cities.founded < knowledge.turn) & ~is_rioting
    return is_open & (price > 0) & (price <= knowledge.own.gold)
