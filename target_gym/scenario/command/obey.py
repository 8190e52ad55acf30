"""Carrying out every seat's action, with the engine's own steps."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from target_gym.core.loops import repeat_while
from target_gym.core.types import Count, Number
from target_gym.scenario import bases, routes
from target_gym.scenario.command.briefing import FIRST_JOIN, HEADINGS, Briefing, Command
from target_gym.scenario.command.sight import Sight, taken
from target_gym.scenario.geometry import KM_PER_NM, project
from target_gym.scenario.launch import launch
from target_gym.scenario.state import Duty, Homeward, Params, State
from target_gym.scenario.stores import best_store, of_store, reach_nm
from target_gym.scenario.tables import LAST, NONE, Mask, Rows, holds, least, numbered, pick, put

Actions = Int[Array, "seats 2"]
PerSeat = Int[Array, " seats"]


def legal_part(sight: Sight, actions: Actions) -> Actions:
    """`actions`, with each value that is masked or out of range made 0, which does nothing."""
    masks = zip((sight.orders, sight.attacks), actions.T, strict=True)
    return jnp.where(jnp.stack([jax.vmap(holds)(*pair) for pair in masks], axis=1), actions, 0)


def obey(
    briefing: Briefing,
    world: State,
    params: Params,
    sight: Sight,
    joined: PerSeat,
    actions: Actions,
    leg_nm: Number,
) -> tuple[State, PerSeat]:
    """The world after legal `actions`, and the plan that each seat last joined."""
    order, attack = actions.T
    world = _fire(briefing, world, params, _chosen(sight.contacts, attack - 1))

    plan = _chosen(sight.missions, order - FIRST_JOIN)
    chosen = plan[:, None] == numbered(len(briefing.plans.number))
    on_it_alone = jnp.all(has_joined(briefing, world, joined) == chosen, axis=1)
    already = (plan != NONE) & on_it_alone & ~world.units.returning[briefing.rows]
    order, plan = jnp.where(already, Command.CONTINUE.value, order), jnp.where(already, NONE, plan)
    by_unit = put(jnp.zeros(world.capacities.units, jnp.int32), briefing.rows, order)
    moves = (by_unit >= Command.MOVE) & (by_unit < FIRST_JOIN)
    returns = by_unit == Command.RETURN
    breaks_off = (by_unit != Command.CONTINUE) & (by_unit != Command.LAUNCH)

    heading = pick(jnp.array(HEADINGS, float), by_unit - Command.MOVE)
    ahead = project(world.units.place, KM_PER_NM * leg_nm, heading)
    stopped = routes.clear(world.routes, breaks_off & ~returns)
    world = world.replace(routes=routes.head_for(stopped, moves, ahead)).with_units(
        returning=world.units.returning & (returns | ~breaks_off),
        target=jnp.where(breaks_off, NONE, world.units.target),
    )
    world = bases.turn_home(world, params, returns, Homeward.ORDERED)
    world = bases.take_off(world, by_unit == Command.LAUNCH)
    world = _reassigned(briefing, world, breaks_off, plan)
    return world, jnp.where(breaks_off[briefing.rows], plan, joined)


def has_joined(briefing: Briefing, world: State, joined: PerSeat) -> Bool[Array, "seats plans"]:
    """Whether each seat is on each plan, as the file has it or in its own copy."""
    missions, plans = world.missions, briefing.plans
    members = jnp.where(missions.duty == Duty.UNUSED, NONE, missions.members)
    listed = jnp.any(members[:, plans.number] == briefing.rows[:, None, None], axis=1)
    if not briefing.layout.missions:
        return listed
    has_copy = members[0, _copies(briefing)] != NONE
    return listed | (has_copy[:, None] & (joined[:, None] == np.arange(len(plans.number))))


def _chosen(rows: Int[Array, "seats rows"], index: PerSeat) -> PerSeat:
    if not rows.size:
        return jnp.full_like(index, NONE)
    return jnp.where(index >= 0, taken(rows, index[:, None])[:, 0], NONE)


def _fire(briefing: Briefing, world: State, params: Params, targets: PerSeat) -> State:
    """Each seat in turn fires a salvo of its best store, or what is left of that store."""
    rounds = world.units.rounds[:, briefing.rows]
    stores = best_store(rounds, reach_nm(params.stores)[:, briefing.rows])
    salvo = jnp.minimum(briefing.salvo, of_store(rounds, stores))
    seats = numbered(len(targets))

    def fire(carry: tuple[State, Rows]) -> tuple[State, Rows]:
        world, left = carry
        seat: Count = least(seats, left > 0)
        shot = pick((jnp.asarray(briefing.rows), stores, targets), seat)
        return launch(world, params, *shot, seat != LAST)[0], left - (seats == seat)

    start = (world, jnp.where(targets == NONE, 0, salvo))
    return repeat_while(lambda carry: carry[1] > 0, fire, start)[0]


def _reassigned(briefing: Briefing, world: State, leaving: Mask, plan: PerSeat) -> State:
    """Units that are `leaving` quit every mission, and a seat with a `plan` gets a copy of it."""
    missions = world.missions
    missions = missions.replace(
        members=jnp.where(holds(leaving, missions.members), NONE, missions.members)
    )
    if not briefing.layout.missions:
        return world.replace(missions=missions)

    rows, own = _copies(briefing), np.full((world.capacities.members, len(plan)), NONE, np.int32)
    own[0] = briefing.rows
    copies = pick(jax.tree.map(jnp.asarray, briefing.plans), plan)
    copies = copies.replace(
        duty=jnp.where(plan == NONE, Duty.UNUSED.value, copies.duty),
        number=np.arange(rows.start, rows.stop, dtype=np.int32),
        members=own,
    )

    def written(table: Array, new: Array) -> Array:
        return table.at[..., rows].set(jnp.where(leaving[briefing.rows], new, table[..., rows]))

    return world.replace(missions=jax.tree.map(written, missions, copies))


def _copies(briefing: Briefing) -> slice:
    return slice(briefing.first_copy, briefing.first_copy + len(briefing.rows))
