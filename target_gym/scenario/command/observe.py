"""Filling in each seat's picture. It reads nothing of a unit that its side does not see."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from target_gym.core.fastmath import sincos
from target_gym.core.types import Scalar
from target_gym.scenario import fuel
from target_gym.scenario.command.briefing import Briefing
from target_gym.scenario.command.obey import has_joined
from target_gym.scenario.command.picture import Contact, Friend, Mark, Mission, Own, Picture
from target_gym.scenario.command.sight import (
    Sight,
    attackable,
    place_of,
    plan_places,
    reach_now_nm,
    taken,
)
from target_gym.scenario.geometry import (
    EARTH_RADIUS_KM,
    KM_PER_NM,
    Place,
    Values,
    direction,
    distance,
    gap,
    gap_of,
)
from target_gym.scenario.state import Duty, Kind, Params, State, Status
from target_gym.scenario.stores import reach_nm
from target_gym.scenario.tables import (
    LAST,
    NONE,
    Mask,
    Rows,
    as_rank,
    earliest,
    numbered,
    pick,
    tally,
)

_ALL_THE_WAY_NM = 3.15 * EARTH_RADIUS_KM / KM_PER_NM  # stands for an infinite reach


def observe(
    briefing: Briefing,
    world: State,
    params: Params,
    sight: Sight,
    joined: Int[Array, " seats"],
    time_left: Scalar,
) -> Picture:
    units, rows = world.units, briefing.rows[:, None]
    here = place_of(world, rows)
    inbound, nearest_missile = _inbound(world, params)
    speed = jnp.where(units.active & (world.routes.length > 0), jnp.abs(params.speed), 0)
    sin, cos = sincos(jnp.radians(units.heading))
    rounds = units.rounds.sum(axis=0)

    def mark(present: Mask, there: Place) -> Mark:
        nm = distance(here, there) / KM_PER_NM
        east, north = direction(here, there)
        return _shown(present, Mark(present, nm * east, nm * north, nm))

    def unit_mark(seen: Rows) -> Mark:
        return mark(seen != NONE, pick(units.place, seen))

    def in_view(seen: Rows) -> tuple[Values, ...]:
        """The columns that friends and contacts share."""
        east, north = direction(pick(units.place, seen), here)
        eastward, northward, kind = pick((speed * sin, speed * cos, params.kind), seen)
        kinds = (kind == which for which in (Kind.AIRCRAFT, Kind.SHIP, Kind.FACILITY))
        closing, crossing = eastward * east + northward * north, northward * east - eastward * north
        return *unit_mark(seen), closing, crossing, *kinds

    left = fuel.left(units.fuel, params.fuel_rate, units.burn_s)
    own = Own(
        active=units.active,
        hangared=units.status == Status.HANGARED,
        ship=params.kind == Kind.SHIP,
        returning=units.returning,
        speed=speed,
        heading_east=sin,
        heading_north=cos,
        fuel=left / jnp.where(params.max_fuel > 0, params.max_fuel, 1),
        rounds=rounds,
        reach=jnp.minimum(reach_now_nm(world, params), _ALL_THE_WAY_NM),
        detection=params.detection_nm,
        inbound=inbound,
        time_left=jnp.full_like(speed, time_left),
    )
    missile, plan = nearest_missile[rows], sight.missions
    mission = Mission._make(
        [
            *mark(plan != NONE, pick(plan_places(briefing, world, sight.plan_targets), plan)),
            pick(jnp.asarray(briefing.plans.duty), plan) == Duty.STRIKE,
            taken(has_joined(briefing, world, joined), plan),
        ]
    )
    friends, contacts = sight.friends, sight.contacts
    protected = taken(jnp.asarray(briefing.of_seats(briefing.protected)), friends)
    friend = Friend._make([*in_view(friends), protected, *pick((rounds, inbound), friends)])
    contact = Contact._make(
        [
            *in_view(contacts),
            taken(attackable(briefing, params)[briefing.team], contacts),
            taken(jnp.asarray(briefing.of_seats(briefing.objective)), contacts),
            pick(_threat_nm(briefing, params), contacts),
            taken(_targeted(briefing, world)[briefing.team], contacts),
        ]
    )
    return Picture(
        own=_shown(units.alive[rows], pick(own, rows)),
        home=unit_mark(sight.home),
        objective=unit_mark(sight.objective),
        missile=mark(missile != LAST, pick(world.weapons.place, missile)),
        mission=_shown(plan != NONE, mission),
        friend=_shown(friends != NONE, friend),
        contact=_shown(contacts != NONE, contact),
        can_order=sight.orders,
        can_attack=sight.attacks,
    )


def _shown(present: Mask, table: Any) -> Any:
    return table._make(jnp.where(present, column, 0).astype(float) for column in table)


def _inbound(world: State, params: Params) -> tuple[Rows, Rows]:
    """How many missiles each unit sees coming, and the slot of the nearest, or `LAST`."""
    sizes, slots = world.capacities, slice(world.capacities.missiles)
    target = world.weapons.target[slots]
    place, radius = pick((world.units.place, gap_of(KM_PER_NM * params.detection_nm)), target)
    # XLA could compute it twice with different rounding, and then none would equal the least.
    gaps = jax.lax.optimization_barrier(gap(place, world.weapons.place[:, slots]))
    seen = world.weapons.flying[slots] & (gaps <= radius) & pick(world.units.active, target)
    order = as_rank(gaps)
    is_nearest = seen & (order == pick(earliest(target, order, seen, sizes.units), target))
    nearest = earliest(target, numbered(sizes.missiles), is_nearest, sizes.units)
    return tally(target, seen, sizes.units), nearest


def _targeted(briefing: Briefing, world: State) -> Int[Array, "teams units"]:
    weapons, slots = world.weapons, slice(world.capacities.missiles)
    ours = (weapons.flying & (weapons.side == side) for side in briefing.side)
    count = world.capacities.units
    return jnp.stack([tally(weapons.target[slots], flying[slots], count) for flying in ours])


def _threat_nm(briefing: Briefing, params: Params) -> Values:
    longest = jnp.max(jnp.where(briefing.stocked, reach_nm(params.stores), 0), axis=0)
    return jnp.minimum(longest, params.detection_nm)
