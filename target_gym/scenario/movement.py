"""Aircraft and ships follow their routes and burn fuel, and aircraft come home."""

import jax.numpy as jnp

from target_gym.core.loops import skip_on_cpu
from target_gym.scenario import bases, fuel, routes, targets
from target_gym.scenario.geometry import KM_PER_NM, Place, advance, distance, gap, gap_of
from target_gym.scenario.state import Homeward, Kind, Params, State, Status
from target_gym.scenario.tables import NONE, Mask, Rows, pick

_CAPTURE_KM = 0.5  # this close, a unit has reached a waypoint or a base
_FUEL_RESERVE = 1.1


def move_units(state: State, params: Params) -> State:
    airborne = targets.airborne(state)
    returning = airborne & state.units.returning
    watchful = airborne & pick(params.doctrine.bingo, params.side) & (params.speed != 0)
    # Aircraft move before ships, so they see their carriers where they were.
    base = bases.base_of(state, params, returning | watchful)
    base_place = pick(state.units.place, base)

    state = skip_on_cpu(
        returning, lambda: _return(state, params, returning, base, base_place), state
    )
    sailing = state.units.active & (params.kind == Kind.SHIP) & (state.routes.length > 0)
    under_way = targets.airborne(state) | sailing
    state = _burn_fuel(_follow_routes(state, params, under_way), params, under_way)
    return skip_on_cpu(
        watchful, lambda: _check_fuel(state, params, watchful, base, base_place), state
    )


def _return(state: State, params: Params, returning: Mask, base: Rows, base_place: Place) -> State:
    arrived = gap(state.units.place, base_place) < gap_of(_CAPTURE_KM)
    state = state.with_units(returning=state.units.returning & ~(returning & (base == NONE)))
    state = bases.send_home(state, jnp.where(returning & ~arrived, base, NONE), base_place)
    return bases.land(state, params, jnp.where(returning & arrived, base, NONE))


def _follow_routes(state: State, params: Params, who: Mask) -> State:
    units, waypoint = state.units, state.routes.next
    moving = who & (state.routes.length > 0)
    captured = moving & (gap(units.place, waypoint) < gap_of(_CAPTURE_KM))
    advancing = moving & ~captured & (params.speed != 0)
    leg = advance(units.place, waypoint, params.speed)
    return state.replace(routes=routes.drop_first(state.routes, captured)).with_units(
        place=jnp.where(captured, waypoint, jnp.where(advancing, leg.place, units.place)),
        heading=jnp.where(advancing, leg.heading, units.heading),
    )


def _burn_fuel(state: State, params: Params, who: Mask) -> State:
    units = state.units
    burn_s = units.burn_s + who
    dry = who & fuel.is_dry(units.fuel, params.fuel_rate, burn_s)
    status = jnp.where(dry, Status.OUT_OF_FUEL.value, units.status)
    return state.with_units(burn_s=burn_s, status=status)


def _check_fuel(state: State, params: Params, who: Mask, base: Rows, base_place: Place) -> State:
    units = state.units
    hours = distance(units.place, base_place) / KM_PER_NM / jnp.abs(params.speed)
    needed = _FUEL_RESERVE * params.fuel_rate * hours
    low = fuel.left(units.fuel, params.fuel_rate, units.burn_s) < needed
    turning = who & units.active & ~units.returning & low
    return bases.send_home(state, jnp.where(turning, base, NONE), base_place, Homeward.LOW_FUEL)
