"""How a city's citizens feel."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp

from target_gym.civ.arrays import Flags, Ints, divided
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm, effect
from target_gym.civ.ruleset import GOVERNMENTS, NEVER

_BORN_CONTENT = 4

Conversions = Sequence[tuple[str, str, int]]  # from, to, and the price of each
_CALM = [("angry", "unhappy", 1), ("unhappy", "content", 1)]
_LUXURY = [
    ("angry", "unhappy", 2),
    ("content", "happy", 2),
    ("unhappy", "happy", 4),
    ("unhappy", "content", 2),
]
_WAR_WEARINESS = [("content", "unhappy", 1), ("happy", "unhappy", 2), ("happy", "content", 1)]
_WONDER = [("content", "happy", 1), ("unhappy", "happy", 2)]


class People(NamedTuple):
    """The citizens who are not specialists."""

    angry: Ints
    unhappy: Ints
    content: Ints
    happy: Ints

    @property
    def are_in_disorder(self) -> Flags:
        return self.happy < self.unhappy + 2 * self.angry

    def are_happy(self, size: Ints) -> Flags:
        return (size >= 3) & (self.angry + self.unhappy == 0) & (2 * self.happy >= size)


def born(government: Ints, cities: Ints, size: Ints, specialists: Ints) -> People:
    """Before luxury and the rest. A large empire has fewer content citizens."""
    excess, step = cities - GOVERNMENTS.empire_base(government), GOVERNMENTS.empire_step(government)
    penalty = 1 + (excess - 1) // jnp.where(step > 0, step, NEVER)
    allowance = _BORN_CONTENT - jnp.where(excess > 0, penalty, 0)
    workers = jnp.maximum(size - specialists, 0)
    content = jnp.maximum(jnp.minimum(size, allowance) - specialists, 0)
    angry = jnp.clip(-allowance, 0, workers)
    return People(angry, workers - content - angry, content, jnp.zeros_like(content))


def stages(
    born: People, realm: Realm, buildings: Bits, luxury: Ints, garrison: Ints, at_war: Ints
) -> tuple[People, ...]:
    """As born, and after luxury, buildings, nationality (which does nothing), units and wonders.

    `at_war` sums `unhappy` over the units that count.
    """

    def value(name: str) -> Ints:
        return effect(name, realm, buildings=buildings)

    government = realm.government
    police = jnp.minimum(garrison, GOVERNMENTS.martial_max(government))
    weariness = GOVERNMENTS.unhappy_factor(government) * at_war - value("military_content")
    pampered, _ = _converted(born, luxury, _LUXURY)
    housed, _ = _converted(pampered, value("content"), _CALM)
    policed, _ = _converted(housed, GOVERNMENTS.martial_each(government) * police, _CALM)
    policed, _ = _converted(policed, jnp.maximum(weariness, 0), _WAR_WEARINESS)
    awed, left = _converted(policed, value("happy"), _WONDER)
    awed, _ = _converted(awed, left + value("force_content") + NEVER * value("no_unhappy"), _CALM)
    return born, pampered, housed, housed, policed, awed


def _converted(people: People, budget: Ints, conversions: Conversions) -> tuple[People, Ints]:
    for source, target, price in conversions:
        count = jnp.minimum(getattr(people, source), divided(budget, price)[0])
        moved = {source: getattr(people, source) - count, target: getattr(people, target) + count}
        people, budget = people._replace(**moved), budget - count * price
    return people, budget
