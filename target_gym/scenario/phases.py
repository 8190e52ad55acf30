"""One second of a scenario."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.core import random
from target_gym.scenario.bases import lose_hangars
from target_gym.scenario.engagement import engage
from target_gym.scenario.movement import move_units
from target_gym.scenario.state import Params, State
from target_gym.scenario.steering import steer_aircraft
from target_gym.scenario.strike import TargetKnowledge, complete_strikes, strike
from target_gym.scenario.weapon_flight import fly_weapons


@jax.jit
def tick(
    key: PRNGKeyArray, state: State, params: Params, knowledge: TargetKnowledge | None = None
) -> State:
    """The state one second later. Draws depend on the tick, so one key serves a whole run.

    Tasks pass `knowledge` to restrict strikes to detected targets.
    """
    state = state.replace(ticks=state.ticks + 1)
    patrol_key, weapon_key = jax.vmap(random.child, (None, 0))(key, 2 * state.ticks + jnp.arange(2))
    state = engage(state, params)
    state = steer_aircraft(patrol_key, state, params)
    state = complete_strikes(state, params, knowledge)
    state = strike(state, params, knowledge)
    state = fly_weapons(weapon_key, state, params)
    state = move_units(state, params)
    return lose_hangars(state)
