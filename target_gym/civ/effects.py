"""Effects: sums of the ruleset's rows whose conditions all hold."""

import operator
from functools import reduce
from typing import Any, NamedTuple

import jax.numpy as jnp

from target_gym.civ.arrays import Flags, Ints
from target_gym.civ.bits import Bits
from target_gym.civ.ruleset import (
    BARRACKS,
    EFFECTS,
    EXTRAS,
    GOVERNMENTS,
    IMPROVEMENTS,
    TECHS,
    TERRAINS,
    UNITS,
)


class Realm(NamedTuple):
    """What an effect can ask about a player."""

    government: Ints
    techs: Bits
    wonders: Bits  # its own
    built: Bits  # the wonders that anyone has ever built
    spent: Bits  # the wonders that anyone's techs have made obsolete


def effect(name: str, realm: Realm, **subjects: Any) -> Ints:
    """The sum of an effect.

    Give the subjects that its rows ask about: a city's `buildings`, a `tile`, a `unit` type, and
    the name of an `output`. Their shapes broadcast.
    """
    result = jnp.int32(0)
    for value, *conditions in EFFECTS[name]:
        outputs = [each for each in conditions if each.startswith("output:")]
        if outputs in ([], [f"output:{subjects.get('output')}"]):
            tests = [_holds(each, realm, subjects) for each in conditions if each not in outputs]
            result += jnp.where(reduce(operator.and_, tests, True), jnp.int32(value), 0)
    return result


def _holds(condition: str, realm: Realm, subjects: dict[str, Any]) -> Flags:
    if condition.startswith("!"):
        return ~_holds(condition[1:], realm, subjects)
    match condition.split(":"):
        case ["city", name]:
            return (subjects["buildings"] - realm.spent).has(IMPROVEMENTS.row(name))
        case ["player", name]:
            return (realm.wonders - realm.spent).has(IMPROVEMENTS.row(name))
        case ["world", name]:
            return realm.built.has(IMPROVEMENTS.row(name))
        case ["barracks"]:
            return (subjects["buildings"] & BARRACKS).any()
        case ["tech", name]:
            return realm.techs.has(TECHS.row(name))
        case ["gov", name]:
            return realm.government == GOVERNMENTS.row(name)
        case ["class", name]:
            return getattr(UNITS, f"is_{name.lower()}")(subjects["unit"])
        case ["unit", name]:
            return subjects["unit"] == UNITS.row(name)
        case ["flag", name]:
            return getattr(UNITS, name)(subjects["unit"])
        case ["extra", name]:
            return subjects["tile"].has(EXTRAS.row(name))
        case ["water"]:
            return subjects["tile"].is_water
        case ["centre"]:
            return subjects["tile"].has_city
        case ["irrigable"]:
            return TERRAINS.irrigation_time(subjects["tile"].terrain) > 0
    raise ValueError(f"The ruleset has an unknown condition, {condition!r}.")
