"""The scripted player: from what a seat knows to a whole turn's orders."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.civ.arrays import Ints
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.legality import NOTHING, ByActor
from target_gym.civ.output import Report
from target_gym.civ.script import cities, council, talks, units
from target_gym.civ.script.paths import goals_of
from target_gym.core import random
from target_gym.core.fusion import stored
from target_gym.core.types import Number


@jax.jit
def script(
    key: PRNGKeyArray, knowledge: Knowledge, books: Report, legal: ByActor, skill: Number
) -> tuple[ByActor, Ints]:
    """An action for each actor, which idles unless it has the `skill`, and each unit's repeats."""
    goals = stored(goals_of(knowledge))
    orders, repeats = units.orders(knowledge, legal.unit, goals)
    actions = ByActor(
        city=cities.orders(knowledge, legal.city, books, goals),
        unit=orders,
        gov=council.decree(knowledge, legal.gov, books),
        tech=council.research(knowledge, legal.tech),
        dipl=talks.orders(knowledge, legal.dipl),
    )

    def unless_idle(number: int, action: Ints, nothing: int) -> Ints:
        draws = random.uniform(random.child(key, number), 0, 1, np.arange(action.size))
        return jnp.where(draws.reshape(action.shape) < skill, action, nothing).astype(jnp.int32)

    return ByActor(*map(unless_idle, range(len(actions)), actions, NOTHING)), repeats
