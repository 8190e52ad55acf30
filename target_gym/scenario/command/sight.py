"""What each seat can see and do. It is worked out once a turn, so mask and orders cannot differ."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from target_gym.core.types import Record
from target_gym.scenario import areas, bases
from target_gym.scenario.command.briefing import HEADINGS, Briefing
from target_gym.scenario.command.detection import compute_coverage
from target_gym.scenario.geometry import KM_PER_NM, Place, Values, from_degrees, gap, gap_of
from target_gym.scenario.state import Duty, Kind, Params, State, Status
from target_gym.scenario.stores import best_store, of_store, reach_nm
from target_gym.scenario.tables import NONE, Mask, Rows, holds, numbered, pick


class Sight(Record):
    """Rows are nearest first, and `NONE` where there are too few."""

    home: Int[Array, "seats 1"]
    objective: Int[Array, "seats 1"]
    missions: Int[Array, "seats missions"]  # of the briefing's plans
    plan_targets: Int[Array, " plans"]  # of each strike, the first that its side knows
    friends: Int[Array, "seats friends"]
    contacts: Int[Array, "seats contacts"]
    orders: Bool[Array, "seats orders"]
    attacks: Bool[Array, "seats attacks"]


def look(briefing: Briefing, world: State, params: Params) -> Sight:
    units, rows, layout = world.units, briefing.rows, briefing.layout
    here = place_of(world, rows)[..., None]
    gaps = gap(here, units.place[:, None])
    living, active = units.alive[rows][:, None], units.active[rows][:, None]
    known_by_team = units.active & ~briefing.own & compute_coverage(briefing, world, params)
    known = living & known_by_team[briefing.team]
    others = numbered(world.capacities.units) != rows[:, None]
    friendly = living & units.active & briefing.of_seats(briefing.own) & others
    contacts = _nearest(gaps, known, layout.contacts)

    plan_targets = _select_plan_targets(briefing, known_by_team)
    aims = plan_places(briefing, world, plan_targets)
    is_own_plan = briefing.plans.side == briefing.of_seats(briefing.side)[:, None]
    is_open = is_own_plan & ((briefing.plans.duty == Duty.PATROL) | (plan_targets != NONE))
    missions = _nearest(gap(here, aims[:, None]), living & is_open, layout.missions)

    flies = params.kind == Kind.AIRCRAFT
    seated = np.isin(np.arange(world.capacities.units), rows)
    home = bases.base_of(world, params, flies & units.alive & seated)[rows][:, None]
    reach = reach_now_nm(world, params)[rows][:, None]
    airborne, armed = active & flies[rows][:, None], reach > 0
    fair_game = taken(attackable(briefing, params)[briefing.team], contacts)
    in_reach = taken(gaps, contacts) < gap_of(KM_PER_NM * reach)
    is_patrol = pick(jnp.asarray(briefing.plans.duty), missions) == Duty.PATROL
    always = jnp.ones_like(active)
    orders = [
        always,
        active,
        airborne & (home != NONE),
        units.status[rows][:, None] == Status.HANGARED,
        jnp.tile(active, len(HEADINGS)),
        airborne & (missions != NONE) & (is_patrol | armed),
    ]
    return Sight(
        home=home,
        objective=_nearest(gaps, known & briefing.of_seats(briefing.objective), 1),
        missions=missions,
        plan_targets=plan_targets,
        friends=_nearest(gaps, friendly, layout.friends),
        contacts=contacts,
        orders=jnp.concatenate(orders, axis=1),
        attacks=jnp.concatenate([always, active & (contacts != NONE) & fair_game & in_reach], 1),
    )


def place_of(world: State, rows: Rows | np.ndarray) -> Place:
    """A hangared aircraft is where its base is."""
    status, hangar = pick((world.units.status, world.units.hangar), rows)
    return pick(world.units.place, jnp.where(status == Status.HANGARED, hangar, rows))


def reach_now_nm(world: State, params: Params) -> Float[Array, " units"]:
    """The reach of each unit's best store, or 0 if it has no round left."""
    reach = jnp.where(world.units.rounds > 0, reach_nm(params.stores), 0)
    return jnp.maximum(of_store(reach, best_store(world.units.rounds, reach)), 0)


def attackable(briefing: Briefing, params: Params) -> Bool[Array, "teams units"]:
    return (params.hostile[briefing.side][:, params.side] & ~briefing.own) | briefing.objective


def plan_places(briefing: Briefing, world: State, plan_targets: Rows) -> Place:
    """The middle of each patrol, or the place of each strike's target."""
    plans = briefing.plans
    middle = from_degrees(*areas.point_in_box(plans.area, 0.5, 0.5), world.units.place.dtype)
    return jnp.where(plans.duty == Duty.PATROL, middle, pick(world.units.place, plan_targets))


def taken(values: Array, rows: Rows) -> Array:
    """Each seat's own values, at its own rows."""
    return jnp.take_along_axis(values, jnp.maximum(rows, 0), axis=1, mode="clip")


def _select_plan_targets(briefing: Briefing, known: Bool[Array, "teams units"]) -> Rows:
    """Return the first target of each plan that its side knows, or `NONE`."""
    plans, targets = briefing.plans, jnp.asarray(briefing.plans.targets)
    if np.all(plans.targets == NONE):
        return targets[0]
    is_known = jnp.zeros(targets.shape, bool)
    for team, side in enumerate(briefing.side):
        is_known |= (plans.side == side) & holds(known[team], targets)
    return jnp.where(jnp.any(is_known, axis=0), of_store(targets, jnp.argmax(is_known, 0)), NONE)


def _nearest(gaps: Values, wanted: Mask, count: int) -> Rows:
    closeness, rows = lax.top_k(jnp.where(wanted, -gaps, -jnp.inf).astype(jnp.float32), count)
    return jnp.where(closeness > -jnp.inf, rows, NONE)
