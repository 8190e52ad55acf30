"""Orders as arrays. One that cannot be carried out changes nothing, and says why."""

from enum import IntEnum

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from target_gym.core.loops import repeat_while
from target_gym.core.types import Count, Flag, Record
from target_gym.scenario import areas, bases, missions, routes, targets
from target_gym.scenario.launch import launch
from target_gym.scenario.state import (
    GONE,
    Duty,
    Ending,
    Homeward,
    Kind,
    Missions,
    Params,
    State,
    Status,
)
from target_gym.scenario.stores import best_store, reach_nm
from target_gym.scenario.tables import NONE, Mask, Rows, holds, numbered, pick, put

Verb = IntEnum(
    "Verb",
    "WAIT TAKE_OFF MOVE ATTACK RETURN LAND CREATE_MISSION UPDATE_MISSION DELETE_MISSION",
    start=0,
)
Reply = IntEnum(
    "Reply",
    "DONE NO_UNIT NO_AIRCRAFT NO_TARGET OWN_SIDE NO_ROUNDS NO_BASE NO_MISSION NO_ROOM",
    start=0,
)


class Order(Record):
    """Each verb reads the fields that it needs.

    Slots differ from run to run, so here a weapon is the number of units plus its `number`.
    """

    verb: Count
    unit: Count
    target: Count  # for TAKE_OFF, the aircraft, or NONE for the head of the queue
    store: Count  # NONE for the best
    quantity: Count  # of rounds, or of points in the route
    route: Float[Array, "6 points"]
    mission: Missions  # one row; an update leaves alone what is empty in it


@jax.jit
def give(order: Order, state: State, params: Params) -> tuple[State, Count]:
    """The state after an order, and its `Reply`."""
    return lax.switch(order.verb, [_VERBS[verb] for verb in Verb], order, state, params)


def _take_off(order: Order, state: State, params: Params) -> tuple[State, Count]:
    units, rows = state.units, numbered(state.capacities.units)
    waiting = (units.status == Status.HANGARED) & (units.hangar == order.unit)
    aircraft = state.roster.first(waiting & ((order.target == NONE) | (rows == order.target)))
    reply = _reply(NO_UNIT=~holds(units.active, order.unit), NO_AIRCRAFT=aircraft == NONE)
    return bases.take_off(state, rows == aircraft), reply


def _move(order: Order, state: State, params: Params) -> tuple[State, Count]:
    who = _addressed(order, state, params.kind >= Kind.SHIP)
    fits = (order.quantity >= 0) & (order.quantity <= order.route.shape[1])
    reply = _reply(NO_UNIT=~jnp.any(who), NO_ROOM=~fits)
    unit = jnp.where(reply == Reply.DONE, order.unit, NONE)
    state = state.replace(routes=routes.assign(state.routes, unit, order.route, order.quantity))
    state = state.refusing(waypoints=reply == Reply.NO_ROOM)
    return state.with_units(returning=state.units.returning & ~(who & fits)), reply


def _attack(order: Order, state: State, params: Params) -> tuple[State, Count]:
    sizes, target = state.capacities, _find(state, order.target)
    rounds, reach = pick((state.units.rounds, reach_nm(params.stores)), order.unit)
    store = jnp.where(order.store == NONE, best_store(rounds, reach), order.store)
    intercepts = target >= sizes.units
    free = jnp.where(
        intercepts,
        sizes.interceptors - state.interceptors.used,
        sizes.missiles - state.missiles.used,
    )
    reply = _reply(
        NO_UNIT=~jnp.any(_addressed(order, state, params.kind >= Kind.SHIP)),
        NO_TARGET=~targets.exists(state, target),
        OWN_SIDE=targets.side_of(state, params, target) == pick(params.side, order.unit),
        NO_ROUNDS=(order.quantity <= 0) | ~holds(rounds >= order.quantity, store),
        NO_ROOM=order.quantity > free,
    )
    short = jnp.where(reply == Reply.NO_ROOM, order.quantity - free, 0)
    state = state.refusing(missiles=short * ~intercepts, interceptors=short * intercepts)

    def fire(carry: tuple[State, Count]) -> tuple[State, Count]:
        state, left = carry
        return launch(state, params, order.unit, store, target, left > 0)[0], left - 1

    salvo = jnp.where(reply == Reply.DONE, order.quantity, 0)
    return repeat_while(lambda carry: carry[1] > 0, fire, (state, salvo))[0], reply


def _return(order: Order, state: State, params: Params) -> tuple[State, Count]:
    """A toggle: an aircraft that is already returning stops."""
    who = _addressed(order, state, params.kind == Kind.AIRCRAFT)
    stops = who & state.units.returning
    state = bases.turn_home(state, params, who, Homeward.ORDERED)
    reply = _reply(NO_UNIT=~jnp.any(who), NO_BASE=~jnp.any(who & state.units.returning))
    state = state.replace(routes=routes.clear(state.routes, stops))
    return state.with_units(returning=state.units.returning & ~stops), reply


def _land(order: Order, state: State, params: Params) -> tuple[State, Count]:
    who = _addressed(order, state, params.kind == Kind.AIRCRAFT)
    base = bases.base_of(state, params, who)
    reply = _reply(NO_UNIT=~jnp.any(who), NO_BASE=jnp.all(base == NONE))
    return bases.land(state, params, base), reply


def _create_mission(order: Order, state: State, params: Params) -> tuple[State, Count]:
    mission = order.mission.replace(targets=_find(state, order.mission.targets))
    row = state.mission_roster.first(state.missions.duty == Duty.UNUSED)
    state = state.replace(
        missions=put(state.missions, row, mission),
        mission_roster=state.mission_roster.to_back(numbered(state.capacities.missions) == row),
    )
    return state.refusing(missions=row == NONE), _reply(NO_ROOM=row == NONE)


def _update_mission(order: Order, state: State, params: Params) -> tuple[State, Count]:
    new, row = order.mission, state.mission_roster.first(_named_mission(order, state))
    old, has_area = pick(state.missions, row), new.corners >= areas.LEAST_CORNERS
    mission = old.replace(
        members=jnp.where(new.members[0] == NONE, old.members, new.members),
        targets=jnp.where(new.targets[0] == NONE, old.targets, _find(state, new.targets)),
        area=jnp.where(has_area, new.area, old.area),
        corners=jnp.where(has_area, new.corners, old.corners),
    )
    return state.replace(missions=put(state.missions, row, mission)), _reply(NO_MISSION=row == NONE)


def _delete_mission(order: Order, state: State, params: Params) -> tuple[State, Count]:
    named = _named_mission(order, state)
    return missions.end(state, named, Ending.DELETED), _reply(NO_MISSION=~jnp.any(named))


def _addressed(order: Order, state: State, able: Mask) -> Mask:
    return (numbered(state.capacities.units) == order.unit) & state.units.active & able


def _named_mission(order: Order, state: State) -> Mask:
    return (state.missions.number == order.mission.number) & (state.missions.duty != Duty.UNUSED)


def _find(state: State, named: Rows) -> Rows:
    """The targets that an order names."""
    units, weapons = state.capacities.units, state.weapons
    match = weapons.flying & (weapons.number == named[..., None] - units)
    weapon = jnp.where(jnp.any(match, -1), units + jnp.argmax(match, -1).astype(jnp.int32), GONE)
    return jnp.where(named < units, named, weapon)


def _reply(**faults: Flag) -> Count:
    """The first of these replies that holds, or DONE."""
    reply = jnp.int32(Reply.DONE)
    for name, fault in reversed(faults.items()):
        reply = jnp.where(fault, Reply[name].value, reply)
    return reply


_VERBS = {
    Verb.WAIT: lambda order, state, params: (state, _reply()),
    Verb.TAKE_OFF: _take_off,
    Verb.MOVE: _move,
    Verb.ATTACK: _attack,
    Verb.RETURN: _return,
    Verb.LAND: _land,
    Verb.CREATE_MISSION: _create_mission,
    Verb.UPDATE_MISSION: _update_mission,
    Verb.DELETE_MISSION: _delete_mission,
}
