"""Aircraft drop a target that is gone, and chase one that is not."""

import jax.numpy as jnp

from target_gym.scenario import routes, targets
from target_gym.scenario.geometry import KM_PER_NM, Values, bearing, project
from target_gym.scenario.state import Params, Routes, State
from target_gym.scenario.tables import NONE, Mask, holds, pick

_TRAIL_KM = 5 * KM_PER_NM


def find_chasers(state: State, params: Params) -> Mask:
    units, airborne = state.units, targets.airborne(state)
    armed = jnp.any(units.rounds > 0, axis=0)
    willing = pick(params.doctrine.chase, params.side) & ~units.returning
    return airborne & holds(airborne, units.target) & armed & willing


def turn_chasers(
    state: State, flown: Routes, heading: Values, waiting: Mask
) -> tuple[Routes, Values, Mask]:
    """Update `flown`, `heading` and `waiting` by one pass. `state` is from before the first."""
    units = state.units
    # A target that had its turn first may itself have turned, and its chaser must wait for that.
    follows = pick(state.roster.rank, units.target) < state.roster.rank
    ready = waiting & ~(follows & pick(waiting, units.target))
    seen = jnp.where(follows, pick(heading, units.target), pick(units.heading, units.target))
    behind = project(pick(units.place, units.target), _TRAIL_KM, seen + 180)
    heading = jnp.where(ready, bearing(units.place, behind), heading)
    return routes.head_for(flown, ready, behind), heading, waiting & ~ready


def drop_lost_targets(state: State) -> State:
    target, airborne = state.units.target, targets.airborne(state)
    return state.with_units(target=jnp.where(airborne & ~holds(airborne, target), NONE, target))
