"""A city's granary."""

from typing import NamedTuple

import jax.numpy as jnp

from target_gym.civ.arrays import Flags, Ints, ceiling
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm, effect
from target_gym.civ.ruleset import GOVERNMENTS, NEVER


class Larder(NamedTuple):
    size: Ints
    food: Ints


def granary(size: Ints) -> Ints:
    return 10 * size + 10


def fed(city: Larder, surplus: Ints, is_happy: Flags, buildings: Bits, realm: Realm) -> Larder:
    """After one turn. `is_happy` says that it was happy and still is."""
    size, food = city.size, city.food + surplus
    is_rapturous = GOVERNMENTS.rapture(realm.government) & is_happy & (surplus > 0)
    is_ready = is_rapturous | (food >= granary(size))
    grows, starves = is_ready & _has_room(size, buildings, realm), food < 0
    size = size + grows - starves
    keep_pct = jnp.where(is_rapturous, 100, effect("growth_keep_pct", realm, buildings=buildings))
    food = jnp.minimum(food, jnp.where(grows, granary(size) * keep_pct // 100, granary(size)))
    return Larder(size, jnp.where(starves, after_famine(size, buildings, realm), food))


def after_famine(size: Ints, buildings: Bits, realm: Realm) -> Ints:
    return granary(size) * effect("famine_keep_pct", realm, buildings=buildings) // 100


def granary_turns(city: Larder, surplus: Ints, buildings: Bits, realm: Realm) -> Ints:
    """Turns until it grows; 0 if it cannot, and negative until it starves."""
    missing, rate = granary(city.size) - city.food, jnp.maximum(abs(surplus), 1)
    return jnp.select(
        [surplus >= missing, surplus > 0, surplus < 0],
        [
            jnp.int32(_has_room(city.size, buildings, realm)),
            ceiling(missing, rate),
            -1 - city.food // rate,
        ],
        NEVER,
    )


def _has_room(size: Ints, buildings: Bits, realm: Realm) -> Flags:
    is_unlimited = effect("size_unlimited", realm, buildings=buildings) > 0
    return is_unlimited | (size < effect("size_limit", realm, buildings=buildings))
