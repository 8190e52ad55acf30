"""The rules that `patrol` and `formation` share: the route, the slots and the trips."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any, TypeVar

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from target_gym.core import platforms, random
from target_gym.core.fastmath import clip, sincos, whole_times, wrap
from target_gym.core.fusion import kernel
from target_gym.core.types import Count, Scalar
from target_gym.flight.airframe import Controls
from target_gym.flight.cost import Term, follower_terms
from target_gym.flight.geometry import Vector, distance
from target_gym.flight.observations import FollowerView, RouteView, follower_view, route_view
from target_gym.flight.params import PatrolParams
from target_gym.flight.slots import Offset, slot_error
from target_gym.flight.spawn import spawn_positions
from target_gym.flight.task import FlightTask, altitude_margin, calm, launch, real, trimmed_if_asked
from target_gym.flight.team_state import TeamState

State = TypeVar("State", bound=TeamState)
Params = TypeVar("Params", bound=PatrolParams)

_LEGS = 8


class TeamTask(FlightTask[State, Params]):
    """A lead that follows a route of gentle turns, and followers that hold slots behind it."""

    def fly_team(self, state: State, controls: Sequence[Controls], params: Params) -> State:
        """Move the route and every aircraft on by one step. `controls` starts with the lead's."""
        steps_per_leg = jnp.maximum(params.lead_leg_seconds / params.delta_t, 1.0)
        leg = whole_times(real(state.time + 1), steps_per_leg) % _LEGS
        return state.replace(
            fleet=self.fly_all(state.fleet, controls, state.gust, params),
            target_heading=_next_heading(state),
            lead_turn_rate=_read_turn_rate(state.lead_turn_schedule, leg),
        ).recentred()

    def margin(self, before: State, after: State, params: Params) -> Scalar:
        lead, *followers = after.fleet
        margins = [altitude_margin(aircraft, params) for aircraft in after.fleet]
        for follower, slot in zip(followers, after.slots, strict=True):
            margins.append(params.max_slot_error - distance(slot_error(follower, lead, slot)))
        positions = [[one.position for one in state.fleet] for state in (before, after)]
        if params.swept_collisions:
            separation = _compute_swept_separation(*positions)
        else:
            separation = reduce(jnp.minimum, map(distance, _list_gaps(positions[1])))
        margins.append(separation - params.min_separation)
        return reduce(jnp.minimum, margins)


def team_at_start(
    route_key: PRNGKeyArray,
    spawn_key: PRNGKeyArray,
    altitude: Scalar,
    heading: Scalar,
    slots: tuple[Offset, ...],
    params: PatrolParams,
) -> dict[str, Any]:
    """The fields of a `TeamState` at the start of an episode."""
    sin, cos = sincos(heading)
    velocity = Vector(params.initial_x_dot * cos, params.initial_x_dot * sin, real(0))
    lead = launch(Vector(real(0), real(0), altitude), velocity, params)
    positions = spawn_positions(spawn_key, lead, slots, params)
    followers = [launch(position, velocity, params) for position in positions]
    schedule = random.uniform(route_key, *params.lead_turn_rate_range, jnp.arange(_LEGS))
    return {
        "time": jnp.int32(0),
        "target_altitude": altitude,
        "target_heading": heading,
        "gust": calm(),
        "origin_x": real(0),
        "origin_y": real(0),
        "fleet": trimmed_if_asked([lead, *followers], params),
        "slots": slots,
        "lead_turn_rate": schedule[0],
        "lead_turn_schedule": schedule,
    }


def lead_view(state: TeamState) -> RouteView:
    """The lead's view, with the heading that the next state is scored on."""
    return route_view(state.fleet[0], state.target_altitude, _next_heading(state))


def follower_views(state: TeamState) -> list[FollowerView]:
    lead, *followers = state.fleet
    return [follower_view(a, lead, slot) for a, slot in zip(followers, state.slots, strict=True)]


def station_terms(state: TeamState, params: PatrolParams) -> list[list[Term]]:
    lead, *followers = state.fleet
    pairs = zip(followers, state.slots, strict=True)
    return [follower_terms(follower, lead, slot, params) for follower, slot in pairs]


def _next_heading(state: TeamState) -> Scalar:
    return wrap(state.target_heading + state.lead_turn_rate)


def _read_turn_rate(schedule: Float[Array, " legs"], leg: Count) -> Scalar:
    """Return the rate of `leg`, or NaN if any rate is bad, so that a step reads `schedule` once."""
    rate = schedule[leg] + 0 * lax.stop_gradient(sum(value * value for value in schedule))
    return platforms.select_layout(rate, cpu=lambda x: x, accelerator=lax.optimization_barrier)


def _list_gaps(positions: Sequence[Vector]) -> list[Vector]:
    return [a.minus(b) for a, b in combinations(positions, 2)]


@kernel
def _compute_swept_separation(before: list[Vector], after: list[Vector]) -> Scalar:
    """Return the least distance between aircraft that move straight from `before` to `after`."""
    squares = []
    for first, last in zip(_list_gaps(before), _list_gaps(after), strict=True):
        travel = first.minus(last)
        fraction = clip(-last.dot(travel) / (travel.dot(travel) + 1e-12), 0.0, 1.0)
        gap = last.plus(travel.times(fraction))
        squares.append(gap.dot(gap))
    return jnp.sqrt(reduce(jnp.minimum, squares) + 1e-8)
