"""A fight between two units."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from target_gym.civ.arrays import Flags, Ints, ceiling, winners
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm, effect
from target_gym.civ.ruleset import EXTRAS, TERRAINS, UNITS, Extra
from target_gym.civ.tiles import Tile
from target_gym.core.batching import select

Chance = Float[Array, "..."]

_MAX_RATING = 100_000
_NEGLIGIBLE_CHANCE = 2.0**-54  # the largest p for which 1 - p is 1 in float64
_MOST_HITS = int(UNITS["hp"].max())
UNITS.add(
    factor_against=[
        [
            max(map(factors.get, flags, [1] * len(flags)), default=1)
            for flags in UNITS.columns["flags"]
        ]
        for factors in UNITS.columns["defends_against"]
    ]
)


class Fighter(NamedTuple):
    kind: Ints
    level: Ints
    hp: Ints

    @classmethod
    def of(cls, units: Any) -> "Fighter":
        return cls(units.kind, units.level, units.hp)


class Side(NamedTuple):
    """One fighter's part in a duel."""

    strength: Ints
    firepower: Ints
    hp: Ints


def sides(
    attacker: Fighter,
    defender: Fighter,
    is_fortified: Flags,
    tile: Tile,
    buildings: Bits,
    realm: Realm,
) -> tuple[Side, Side]:
    """The attacker's and the defender's. All after `defender` are the defender's."""
    ours, theirs = attacker.kind, defender.kind
    is_land = UNITS.is_land(theirs)
    is_intercepted = UNITS.helicopter(theirs) & UNITS.interceptor(ours)
    works_pct = sum(tile.has(x) * EXTRAS["defense_pct"][x] for x in (Extra.RIVER, Extra.FORTRESS))
    walls_pct = effect("defense_pct", realm, buildings=buildings, tile=tile, unit=ours)
    is_dug_in = is_fortified | (is_land & ~UNITS.no_fortify(theirs) & tile.has_city)

    defense = _veteran(UNITS.defense(theirs), defender)
    defense = defense * (100 + is_land * TERRAINS.defense_pct(tile.terrain)) // 100
    defense = defense * UNITS.factor_against(theirs, ours) * (100 + walls_pct) // 100
    defense = jnp.where(is_intercepted, defense // 2, defense)
    defense = defense * (100 + is_land * works_pct) // 100
    defense = jnp.where(is_dug_in, defense * 3 // 2, defense)

    is_in_port, is_bombarded = UNITS.is_ship(theirs) & tile.has_city, UNITS.is_ship(ours) & is_land
    our_firepower = jnp.where(is_bombarded, 1, UNITS.firepower(ours) * (1 + is_in_port))
    their_firepower = jnp.where(
        is_in_port | is_intercepted | is_bombarded, 1, UNITS.firepower(theirs)
    )
    attack = _veteran(UNITS.attack(ours), attacker)
    return Side(attack, our_firepower, attacker.hp), Side(defense, their_firepower, defender.hp)


def win_chance(own: Side, other: Side) -> Chance:
    return _wins(own, other, jnp.inf)[0]


def defenders(
    groups: Ints, count: int, present: Flags, kind: Ints, own: Side, attacker: Side
) -> Flags:
    """Which unit of each group meets its attacker: the likeliest to win, then the cheapest."""
    toughness = own.strength * ceiling(own.hp, attacker.firepower) * own.firepower
    score = _rate_defender(own, attacker) * 256 - UNITS.cost(kind)
    return winners(groups, count, present, score, toughness)


def _rate_defender(defender: Side, attacker: Side) -> Ints:
    """Return `floor(1e5 * P(defender wins))` as the Freeciv server computes it in float64.

    The sum is taken for the weaker side, since float32 is precise near 0 and not near 1.
    """
    is_weaker = defender.strength * ceiling(defender.hp, attacker.firepower) < (
        attacker.strength * ceiling(attacker.hp, defender.firepower)
    )
    chance = win_chance(*select(is_weaker, (defender, attacker), (attacker, defender)))
    scaled = _MAX_RATING * chance * (chance > _NEGLIGIBLE_CHANCE)
    return jnp.int32(jnp.where(is_weaker, jnp.floor(scaled), _MAX_RATING - jnp.ceil(scaled)))


def fought(draw: Chance, attacker: Side, defender: Side) -> tuple[Ints, Ints]:
    """The hit points that each has left. One uniform draw picks among all the outcomes."""
    chance, hits_taken = _wins(attacker, defender, draw)
    _, hits_given = _wins(defender, attacker, draw - chance)
    has_won = draw < chance
    return (
        has_won * (attacker.hp - hits_taken * defender.firepower),
        ~has_won * (defender.hp - hits_given * attacker.firepower),
    )


def _veteran(strength: Ints, fighter: Fighter) -> Ints:
    return 10 * strength * UNITS.veteran_pct(fighter.kind, fighter.level) // 100


def _wins(own: Side, other: Side, draw: Chance | float) -> tuple[Chance, Ints]:
    """The chance of a win, and the hits taken in the win that `draw` falls on.

    With b hits needed and a chance p each round, a win after k hits has C(b-1+k, k) p^b (1-p)^k.
    """
    p = own.strength.astype(float) / jnp.maximum(own.strength + other.strength, 1)
    needed, fatal = ceiling(other.hp, own.firepower), ceiling(own.hp, other.firepower)
    term = jnp.power(*jnp.broadcast_arrays(p, needed.astype(float), fatal)[:2])

    def add_term(k: Ints, sums: tuple[Chance, Chance, Ints]) -> tuple[Chance, Chance, Ints]:
        term, chance, hits = sums
        chance += jnp.where(k < fatal, term, 0)
        hits += (k + 1 < fatal) & (chance <= draw)
        return term * (1 - p) * (needed + k) / (k + 1), chance, hits

    start = (
        term,
        jnp.zeros_like(term),
        jnp.zeros(jnp.broadcast_shapes(term.shape, jnp.shape(draw)), jnp.int32),
    )
    return lax.fori_loop(0, _MOST_HITS, add_term, start)[1:]
