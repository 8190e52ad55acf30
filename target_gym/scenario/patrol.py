"""Patrolling aircraft fly from one random point of their area to the next."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from target_gym.core import random
from target_gym.core.loops import repeat_on_cpu
from target_gym.core.types import Count, Flag
from target_gym.scenario import areas, missions, routes
from target_gym.scenario.geometry import from_degrees, to_degrees
from target_gym.scenario.state import Duty, Routes, State
from target_gym.scenario.tables import LAST, Mask, Rows, earliest, numbered, pick

_DRAWS_A_TICK = 32  # an area that none of them hits is tried again on the next tick


class Progress(NamedTuple):
    """An aircraft may be on several patrols: each round serves one, of every aircraft."""

    pending: Mask  # for each assignment
    drawing: Mask  # the units that still need a waypoint in this round
    counter: Count  # the round times `_DRAWS_A_TICK`, plus the draws made in it


def list_assignments(state: State) -> tuple[Rows, Rows]:
    has_area = state.missions.corners >= areas.LEAST_CORNERS
    return missions.assignments(state, missions.under_way(state, Duty.PATROL) & has_area)


def start_patrols(state: State, assignments: tuple[Rows, Rows]) -> Progress:
    return Progress(assignments[1] >= 0, jnp.zeros(state.capacities.units, bool), jnp.int32(0))


def continue_patrols(
    key: PRNGKeyArray,
    state: State,
    assignments: tuple[Rows, Rows],
    flown: Routes,
    progress: Progress,
    is_ready: Flag,
) -> tuple[Routes, Progress]:
    """Start a round if `is_ready`, or resume one, and end it once no aircraft needs a draw."""
    sizes, (mission, member) = state.capacities, assignments
    pending, drawing, counter = progress
    round_index, draw_index = divmod(counter, _DRAWS_A_TICK)
    order = numbered(len(member))
    assignment = earliest(member, order, pending, sizes.units)
    area = pick(state.missions.area, pick(mission, assignment))
    on_course = (flown.length > 0) & areas.contains(area, *to_degrees(flown.next))
    drawing = jnp.where(draw_index > 0, drawing, is_ready & (assignment != LAST) & ~on_course)

    # Draws go by an aircraft's number among aircraft, which no capacity changes.
    numbers = numbered(sizes.units) - sizes.surface_units
    flown, drawing, draw_index = _draw_waypoints(
        random.child(key, round_index), (flown, drawing, draw_index), area, numbers
    )
    is_done = is_ready & ~jnp.any(drawing)
    return flown, Progress(
        pending=pending & (~is_done | (order > pick(assignment, member))),
        drawing=drawing,
        counter=_DRAWS_A_TICK * (round_index + is_done) + jnp.any(drawing) * draw_index,
    )


def _draw_waypoints(
    key: PRNGKeyArray,
    start: tuple[Routes, Mask, Count],
    area: Float[Array, "2 corners units"],
    numbers: Rows,
) -> tuple[Routes, Mask, Count]:
    def draw(carry: tuple[Routes, Mask, Count]) -> tuple[Routes, Mask, Count]:
        flown, waiting, draws = carry
        index = 2 * (numbers * _DRAWS_A_TICK + draws)
        point = areas.point_in_box(area, *(random.uniform(key, 0, 1, index + n) for n in (0, 1)))
        found = waiting & areas.contains(area, *point)
        flown = routes.head_for(flown, found, from_degrees(*point, area.dtype))
        return flown, waiting & ~found & (draws + 1 < _DRAWS_A_TICK), draws + 1

    return repeat_on_cpu(lambda carry: carry[1], draw, start)
