"""Looking up a target, which is a unit or a weapon in flight."""

import jax.numpy as jnp

from target_gym.scenario.geometry import Place
from target_gym.scenario.state import Params, State
from target_gym.scenario.tables import Mask, Rows, holds, pick


def exists(state: State, target: Rows) -> Mask:
    slot = target - state.capacities.units
    return holds(state.units.active, target) | holds(state.weapons.flying, slot)


def place_of(state: State, target: Rows) -> Place:
    slot = target - state.capacities.units
    return jnp.where(slot < 0, pick(state.units.place, target), pick(state.weapons.place, slot))


def side_of(state: State, params: Params, target: Rows) -> Rows:
    slot = target - state.capacities.units
    return jnp.where(slot < 0, pick(params.side, target), pick(state.weapons.side, slot))


def airborne(state: State) -> Mask:
    """Which units are aircraft in flight."""
    rows = jnp.arange(state.capacities.units)
    return state.units.active & (rows >= state.capacities.surface_units)
