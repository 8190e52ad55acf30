"""Strike missions: attackers close to a stand-off point, and fire until they or the targets end."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from target_gym.core.loops import repeat_while, skip_on_cpu
from target_gym.scenario import bases, missions, routes, targets
from target_gym.scenario.geometry import KM_PER_NM, Values, bearing, gap, gap_of, towards
from target_gym.scenario.launch import launch
from target_gym.scenario.state import Duty, Ending, Homeward, Params, State, Status
from target_gym.scenario.stores import best_store, of_store, reach_nm
from target_gym.scenario.tables import (
    LAST,
    NONE,
    Mask,
    Rows,
    holds,
    least,
    pick,
    put,
    tally,
)

MARGIN = 1.1  # an attacker fires from this many stand-off distances


class _Plan(NamedTuple):
    store: Rows
    standoff_km: Values
    closes: Mask
    fires: Mask


class TargetKnowledge(NamedTuple):
    """What each mission's side knows of its targets. Without it, a strike knows everything."""

    detected: Rows  # `Missions.targets`, with `NONE` for each that is not detected
    is_searching: Mask  # by mission: an undetected target may still exist


def complete_strikes(state: State, params: Params, knowledge: TargetKnowledge | None) -> State:
    strikes = missions.under_way(state, Duty.STRIKE)

    def complete() -> State:
        members, airborne = state.missions.members, targets.airborne(state)
        armed = jnp.any(state.units.rounds > 0, axis=0)
        can_attack = jnp.any(holds(armed & airborne, members), axis=0)
        can_launch = jnp.any(holds(armed & (state.units.status == Status.HANGARED), members), 0)
        no_target = _select_targets(state, knowledge) == NONE
        if knowledge is not None:
            no_target &= ~knowledge.is_searching
        # Attackers with no rounds do not wait for those in a hangar, which may never launch.
        is_idle = strikes & (no_target | ~can_attack)
        over = is_idle & (no_target | ~can_launch)
        recalled = is_idle & pick(params.doctrine.strike_rtb, state.missions.side)
        named = tally(members, jnp.broadcast_to(recalled, members.shape), len(airborne)) > 0
        why = jnp.where(no_target, Ending.NO_TARGET.value, Ending.NO_ATTACKER.value)
        ended = missions.end(state, over, why)
        return bases.turn_home(ended, params, named & airborne, Homeward.STRIKE_OVER)

    return skip_on_cpu(strikes, complete, state)


def strike(state: State, params: Params, knowledge: TargetKnowledge | None) -> State:
    strikes = missions.under_way(state, Duty.STRIKE)
    # A NumPy constant, since an accelerator would launch a kernel to pass an iota to the loop.
    order = jnp.asarray(np.arange(state.capacities.missions * state.capacities.members), jnp.int32)

    def survey() -> tuple[Rows, Rows, Mask]:
        mission, attacker = missions.assignments(state, strikes)
        target = pick(_select_targets(state, knowledge), mission)
        if knowledge is not None:
            attacker = jnp.where(target == NONE, NONE, attacker)
        plan = _plan(state, params, attacker, target)
        return attacker, target, plan.closes | plan.fires

    nobody = jnp.full_like(order, NONE)
    attackers, aims, acting = skip_on_cpu(strikes, survey, (nobody, nobody, order < 0))

    def act_next(carry: tuple[State, Mask]) -> tuple[State, Mask]:
        state, waiting = carry
        turn = least(order, waiting)
        attacker = jnp.where(turn == LAST, NONE, pick(attackers, turn))
        # What an attacker does for one strike can give it something to do for a later one.
        waiting = (order > turn) & (waiting | (attackers == attacker))
        return _act(state, params, attacker, pick(aims, turn)), waiting

    return repeat_while(lambda carry: carry[1], act_next, (state, acting))[0]


def standoff_nm(detection_nm: Any, reach_nm: Any) -> Any:
    """For NumPy or JAX arrays."""
    return (reach_nm / MARGIN).clip(0, detection_nm)


def current_targets(state: State, listed: Rows) -> Rows:
    """The first living target in each mission's list, or `NONE`."""
    living = targets.exists(state, listed)
    return jnp.where(jnp.any(living, axis=0), of_store(listed, jnp.argmax(living, axis=0)), NONE)


def _select_targets(state: State, knowledge: TargetKnowledge | None) -> Rows:
    listed = state.missions.targets if knowledge is None else knowledge.detected
    return current_targets(state, listed)


def _plan(state: State, params: Params, attacker: Rows, target: Rows) -> _Plan:
    rounds, reach = pick((state.units.rounds, reach_nm(params.stores)), attacker)
    store = best_store(rounds, reach)
    detection_nm = pick(params.detection_nm, attacker)
    standoff_km = KM_PER_NM * standoff_nm(detection_nm, of_store(reach, store))
    near = gap_of(MARGIN * standoff_km)

    place, aim = pick(state.units.place, attacker), targets.place_of(state, target)
    has_route = pick(state.routes.length, attacker) > 0
    anchor = jnp.where(has_route, routes.last_point(state.routes, attacker), place)
    able = (attacker != NONE) & (of_store(rounds, store) > 0)
    closes = able & (gap(anchor, aim) > near)
    return _Plan(store, standoff_km, closes, able & ~closes & (gap(place, aim) <= near))


def _act(state: State, params: Params, attacker: Rows, target: Rows) -> State:
    plan = _plan(state, params, attacker, target)
    place, aim = pick(state.units.place, attacker), targets.place_of(state, target)
    closing = jnp.where(plan.closes, attacker, NONE)
    standoff = towards(aim, place, plan.standoff_km)
    extended, full = routes.append(state.routes, closing, standoff)
    state = state.replace(routes=extended).refusing(waypoints=full)

    state, slot, _ = launch(state, params, attacker, plan.store, target, plan.fires)
    return state.with_units(
        heading=put(state.units.heading, closing, bearing(place, aim)),
        target=put(state.units.target, jnp.where(slot == NONE, NONE, attacker), target),
    )
