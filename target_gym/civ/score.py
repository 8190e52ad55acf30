"""The score, and who is still in the game."""

import jax.numpy as jnp

from target_gym.civ.arrays import Ints, total
from target_gym.civ.ruleset import UNITS, WONDERS
from target_gym.civ.state import Nation
from target_gym.core.types import Flag


def score(
    citizens: Ints,
    techs: Ints,
    wonders: Ints,
    units_built: Ints,
    units_killed: Ints,
    future: Ints = 0,
) -> Ints:
    return (
        citizens + 2 * techs + 5 * future // 2 + 5 * wonders + units_built // 10 + units_killed // 3
    )


def score_of(nation: Nation) -> Ints:
    cities, research = nation.cities, nation.research
    return score(
        citizens=total(cities.size, cities.exists),
        techs=research.techs.count() - 1,
        wonders=total((cities.buildings & WONDERS).count(), cities.exists),
        units_built=nation.units_built,
        units_killed=nation.units_killed,
        future=research.future_techs,
    )


def unless_defeated(nation: Nation, is_skirmish: Flag) -> Nation:
    """A player with no city and no way to found one is out, and its units go."""
    units = nation.units
    has_hope = jnp.any(units.exists & (is_skirmish | UNITS.founder(units.kind)))
    is_alive = nation.is_alive & (has_hope | nation.cities.exists.any())
    return nation.replace(is_alive=is_alive, units=units.without(~is_alive))
