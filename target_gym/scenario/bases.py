"""Airbases and carriers: going home, landing, taking off, and sharing a base's fate."""

import jax
import jax.numpy as jnp
from jax import lax

from target_gym.core import platforms
from target_gym.core.loops import skip_on_cpu
from target_gym.core.types import Count
from target_gym.scenario import routes
from target_gym.scenario.geometry import Place, gap
from target_gym.scenario.state import Homeward, Kind, Params, State, Status
from target_gym.scenario.tables import NONE, Mask, Rows, holds, numbered, pick

_PARKED_HEADING = 90


def base_of(state: State, params: Params, who: Mask) -> Rows:
    """The home of each of `who` if it lives, or else its side's nearest base, or else `NONE`."""
    units, surface = state.units, slice(state.capacities.surface_units)
    is_base = units.active & ((params.kind == Kind.AIRBASE) | (params.kind == Kind.SHIP))
    has_home = holds(is_base, units.home)

    def nearest(place: Place, side: Count) -> Count:
        own = (is_base & (params.side == side))[surface]
        gaps = jnp.where(own, gap(place, units.place[:, surface]), jnp.inf)
        return jnp.where(jnp.any(own), jnp.argmin(gaps).astype(jnp.int32), NONE)

    def find_nearest_bases() -> Rows:
        first = surface.stop  # only aircraft have a base
        found = jax.vmap(nearest, -1)(units.place[:, first:], params.side[first:])
        return jnp.pad(found, (first, 0), constant_values=NONE)

    fallback = skip_on_cpu(who & ~has_home, find_nearest_bases, jnp.full_like(units.home, NONE))
    return jnp.where(who, jnp.where(has_home, units.home, fallback), NONE)


def turn_home(state: State, params: Params, who: Mask, why: Homeward) -> State:
    """Send home those of `who` that have a base, and are not already on their way."""
    base = base_of(state, params, who & ~state.units.returning)
    return send_home(state, base, pick(state.units.place, base), why)


def send_home(state: State, base: Rows, place: Place, why: Homeward | None = None) -> State:
    """Aim each aircraft at its `base`, unless that is `NONE`. A reason makes it an event."""
    units, going = state.units, base != NONE
    state = state.replace(routes=routes.head_for(state.routes, going, place))
    if why is not None:
        state = state.counting(turned_home=going & (numbered(len(Homeward)) == why)[:, None])
    return state.with_units(
        returning=units.returning | going, home=jnp.where(going, base, units.home)
    )


def land(state: State, params: Params, base: Rows) -> State:
    """Put each aircraft at the back of the hangar of its `base`, unless that is `NONE`."""
    units, landing = state.units, base != NONE
    state = state.replace(
        roster=state.roster.to_back(landing), routes=routes.clear(state.routes, landing)
    )
    return state.counting(landings=landing).with_units(
        status=jnp.where(landing, Status.HANGARED.value, units.status),
        hangar=jnp.where(landing, base, units.hangar),
        heading=jnp.where(landing, _PARKED_HEADING, units.heading),
        fuel=jnp.where(landing, params.max_fuel, units.fuel),
        burn_s=jnp.where(landing, 0, units.burn_s),
        target=jnp.where(landing, NONE, units.target),
        returning=units.returning & ~landing,
    )


def take_off(state: State, who: Mask) -> State:
    """Hangared aircraft join the end of the airborne list, over their base."""
    units = state.units
    state = state.replace(roster=state.roster.to_back(who)).counting(takeoffs=who)
    return state.with_units(
        status=jnp.where(who, Status.ACTIVE.value, units.status),
        place=jnp.where(who, pick(units.place, units.hangar), units.place),
    )


def lose_hangars(state: State) -> State:
    # An accelerator would fuse this gather with the updates before it, and then copy their inputs.
    units = platforms.select_layout(
        state.units, cpu=lambda same: same, accelerator=lax.optimization_barrier
    )
    lost = (units.status == Status.HANGARED) & ~pick(units.active, units.hangar)
    status = jnp.where(lost, Status.LOST_WITH_BASE.value, units.status)
    return state.replace(units=units.replace(status=status))
