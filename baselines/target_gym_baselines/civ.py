"""The empire game's script, as a policy."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import economy
from target_gym.civ.arrays import Ints, first, read, slots
from target_gym.civ.env import Civ
from target_gym.civ.forms import joined
from target_gym.civ.legality import options
from target_gym.civ.script import script
from target_gym.core.choices import Choice
from target_gym.core.env import Observation
from target_gym.core.policy import Policy


def civ_expert(env: Civ, params: Any) -> Policy:
    """The opponent's script at full skill, in every seat."""
    actors = len(env.actions.starts) - 1 if env.form == "action" else 0
    return Policy(
        params=(),
        init_state=np.zeros((len(env.seats), actors), np.int32),
        apply_fn=_law(env),
        observation_size=len(env.observation_columns),
    )


@cache
def _law(env: Civ) -> Any:
    def law(_: Any, memory: Ints, obs: Observation) -> tuple[Choice, Ints]:
        seats = memory, obs.reshape(len(memory), -1)
        actions, memory = jax.lax.map(lambda seat: _for_seat(env, *seat), seats)
        return actions.ravel(), memory

    return law


def _for_seat(env: Civ, taken: Ints, obs: Observation) -> tuple[Choice, Ints]:
    """One action at a time, `taken` counts each actor's in this turn, so that the turn ends."""
    knowledge = env.parsed(obs)
    books = economy.reports(knowledge)
    actions, repeats = script(jax.random.key(0), knowledge, books, options(knowledge, books), 1.0)
    if env.form == "turn":
        return env.actions.action(actions, repeats), taken
    starts, keys = env.actions.starts, joined(actions)
    limits = joined(
        jax.tree.map(jnp.ones_like, actions)._replace(unit=jnp.full_like(repeats, env.rounds))
    )
    actor = first((keys < np.diff(starts)) & (taken < limits))
    is_done = actor >= len(keys)
    choice = jnp.where(is_done, starts[-1], read(starts[:-1] + keys, actor))
    return choice[None], (taken + (slots(taken) == actor)) * ~is_done
