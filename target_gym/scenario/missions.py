"""What patrols and strikes share: who is assigned, in what order, and how a mission ends."""

import jax.numpy as jnp

from target_gym.scenario import targets
from target_gym.scenario.state import Duty, Ending, State
from target_gym.scenario.tables import NONE, Mask, Rows, holds, numbered, pick


def under_way(state: State, duty: Duty) -> Mask:
    return (state.missions.duty == duty) & state.missions.active


def assignments(state: State, missions: Mask) -> tuple[Rows, Rows]:
    """The mission and the aircraft of every assignment, by mission order and then member order.

    The aircraft is `NONE` unless it is airborne and not returning, and the mission is one of these.
    """
    order = state.mission_roster.rows
    mission = jnp.repeat(order, state.capacities.members)
    member = pick(jnp.where(missions, state.missions.members, NONE), order).T.ravel()
    available = holds(targets.airborne(state) & ~state.units.returning, member)
    return mission, jnp.where(available, member, NONE)


def end(state: State, missions: Mask, why: Rows | Ending) -> State:
    by_reason = missions & (why == numbered(len(Ending))[:, None])
    by_side = state.missions.side == numbered(state.capacities.sides)[:, None]
    duty = jnp.where(missions, Duty.UNUSED.value, state.missions.duty)
    events = state.events.replace(
        last_ending=jnp.where(missions, jnp.int32(why), state.events.last_ending),
        last_ending_tick=jnp.where(missions, state.ticks, state.events.last_ending_tick),
    )
    state = state.replace(missions=state.missions.replace(duty=duty), events=events)
    return state.counting(missions_ended=jnp.sum(by_reason[:, None] & by_side, -1, jnp.int32))
