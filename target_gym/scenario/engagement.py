"""Detection, engagement and interception: facilities, ships and aircraft fire in turn.

Every shot can change the next, by emptying a store or by filling a target's limit, so shots are
taken one at a time. A parallel pass first counts each unit's chances, and the loop visits only
those who have one.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from target_gym.core.loops import repeat_while
from target_gym.core.types import Count, Record
from target_gym.scenario.geometry import KM_PER_NM, Place, Values, gap, gap_of
from target_gym.scenario.launch import launch
from target_gym.scenario.state import Kind, Params, State, Weapons
from target_gym.scenario.stores import best_store, of_store, reach_nm
from target_gym.scenario.tables import (
    LAST,
    NONE,
    Mask,
    Rows,
    counts,
    least,
    pick,
    put,
    raised,
    tally,
)
from target_gym.scenario.windows import Window, sweep

MOST_SIDES = 32  # a unit's enemies are the bits of one word

# A unit holds its fire once this many weapons are aimed at the target.
SURFACE_AT_AIRCRAFT, SURFACE_AT_MISSILE, AIRCRAFT_AT_ANYTHING = 10, 5, 1


class _Shooters(Record):
    row: Rows
    place: Place
    enemies: UInt32[Array, "*n"]
    store: Rows
    envelope: Values  # the greatest gap that it fires over; negative if it cannot fire
    aircraft_limit: Rows  # 0 where doctrine forbids it
    missile_limit: Rows
    locked_on: Rows


class _Aircraft(Record):
    row: Rows
    place: Place
    side: Rows
    airborne: Mask


class _Firing(Record):
    state: State
    chances: Rows  # no fewer than the shots that each unit has yet to take
    inbound: Rows  # weapons aimed at each aircraft
    threat: Values  # each missile's gap to its target, or infinity if that will not fire back
    served: Count  # the rank of the current shooter's last target, with missiles after units


def engage(state: State, params: Params) -> State:
    sizes = state.capacities
    shooters = _shooters(state, params)
    everyone = _Aircraft(
        row=shooters.row, place=state.units.place, side=params.side, airborne=state.units.active
    )
    aircraft = jax.tree.map(lambda leaf: leaf[..., sizes.surface_units :], everyone)
    inbound, defences, threat = _survey_missiles(state, shooters)
    on_aircraft = inbound[sizes.surface_units :]

    def count_aircraft(shooter: _Shooters) -> Count:
        wanted = _sights(shooter, aircraft) & (on_aircraft < shooter.aircraft_limit)
        return counts([wanted])[0]

    chances = jax.vmap(count_aircraft, -1)(shooters) + defences
    start = _Firing(
        state=state, chances=chances, inbound=on_aircraft, threat=threat, served=jnp.int32(NONE)
    )
    return repeat_while(
        lambda firing: firing.chances > 0,
        lambda firing: _next_shot(firing, params, shooters, aircraft),
        start,
    ).state


def _survey_missiles(state: State, shooters: _Shooters) -> tuple[Rows, Rows, Values]:
    """How many are aimed at each unit, how many of those it can fire at, and each one's threat."""
    sizes, weapons = state.capacities, state.weapons
    first, flying = sizes.missiles, weapons.flying
    interceptors = tally(weapons.target[first:] - sizes.units, flying[first:], sizes.missiles)

    def survey(carry: tuple[Rows, Rows, Values], window: Window) -> tuple[Rows, Rows, Values]:
        inbound, defences, threats = carry
        missiles = window.read(weapons)
        defenders = pick(shooters, missiles.target)
        threat = _threat(defenders, missiles, window.read(interceptors))
        return (
            raised(inbound, missiles.target, window.wanted),
            raised(defences, missiles.target, window.wanted & (threat <= defenders.envelope)),
            window.write(threats, threat),
        )

    none = jnp.zeros_like(shooters.row)
    return sweep(
        flying[:first], survey, (none, none, jnp.full(first, jnp.inf, weapons.heading.dtype))
    )


def _next_shot(
    firing: _Firing, params: Params, shooters: _Shooters, aircraft: _Aircraft
) -> _Firing:
    state, sizes = firing.state, firing.state.capacities
    row, served = state.roster.first(firing.chances > 0), firing.served
    is_aircraft = row >= sizes.surface_units

    # An aircraft keeps one store for its whole turn, and attacks one aircraft at most.
    shooter, rounds = pick(shooters, row), pick(state.units.rounds, row)
    best = best_store(rounds, pick(reach_nm(params.stores), row))
    store = jnp.where(is_aircraft, shooter.store, best)
    envelope = _envelope(pick(_envelopes(params), row), rounds, store, row != NONE)
    limit = jnp.where(is_aircraft & (served != NONE), 0, shooter.aircraft_limit)

    aircraft_rank = state.roster.rank[sizes.surface_units :]
    missile_rank = sizes.units + state.missiles.roster.rank
    attacks = _sights(shooter.replace(envelope=envelope), aircraft) & (firing.inbound < limit)
    defends = (state.weapons.target[: sizes.missiles] == row) & (firing.threat <= envelope)
    served = jnp.minimum(
        least(aircraft_rank, attacks & (aircraft_rank > served)),
        least(missile_rank, defends & (missile_rank > served)),
    )
    target = jnp.where(
        served < sizes.units,
        pick(state.roster.rows, served),
        sizes.units + pick(state.missiles.roster.rows, served - sizes.units),
    )
    state, slot, weapon = launch(state, params, row, store, target, served != LAST)

    mine = shooters.row == row
    chances = jnp.where(mine, jnp.where(served == LAST, 0, firing.chances - 1), firing.chances)
    # Only later units gain chances, so a shooter keeps its turn until it has none.
    served = jnp.where(pick(chances, row) > 0, served, NONE)
    firing = firing.replace(state=state, chances=chances, served=served)
    missile_slot = jnp.where(target < sizes.units, slot, NONE)
    return _note_missile(firing, shooters, aircraft, missile_slot, weapon)


def _note_missile(
    firing: _Firing, shooters: _Shooters, aircraft: _Aircraft, slot: Count, missile: Weapons
) -> _Firing:
    """A missile may fill a limit for those yet to fire, and gives its target a chance."""
    state, launched = firing.state, slot != NONE
    column = missile.target - state.capacities.surface_units
    inbound = firing.inbound + (launched & (aircraft.row == missile.target))
    threat = _threat(pick(shooters, missile.target), missile, jnp.int32(0))

    waiting = launched & (state.roster.rank > pick(state.roster.rank, missile.shooter))
    filled = shooters.aircraft_limit == pick(inbound, column)
    lost = waiting & filled & _sights(shooters, pick(aircraft, column))
    gained = waiting & (shooters.row == missile.target) & (threat <= shooters.envelope)

    by_aircraft = launched & (missile.shooter >= state.capacities.surface_units)
    locks = by_aircraft & (shooters.row == missile.shooter)
    return firing.replace(
        state=state.with_units(target=jnp.where(locks, missile.target, state.units.target)),
        chances=firing.chances - lost + gained,
        inbound=inbound,
        threat=put(firing.threat, slot, threat),
    )


def _shooters(state: State, params: Params) -> _Shooters:
    units, doctrine = state.units, pick(params.doctrine, params.side)
    is_aircraft = params.kind == Kind.AIRCRAFT
    store = best_store(units.rounds, reach_nm(params.stores))
    surface_hunts = jnp.where(params.kind == Kind.SHIP, doctrine.ship, doctrine.sam)
    sides = jnp.arange(state.capacities.sides, dtype=jnp.uint32)
    enemies = jnp.sum(params.hostile.astype(jnp.uint32) << sides, axis=1, dtype=jnp.uint32)
    return _Shooters(
        row=jnp.asarray(np.arange(state.capacities.units), jnp.int32),  # a constant, not a kernel
        place=units.place,
        enemies=pick(enemies, params.side),
        store=store,
        envelope=_envelope(_envelopes(params), units.rounds, store, units.active),
        aircraft_limit=jnp.where(
            is_aircraft, AIRCRAFT_AT_ANYTHING * doctrine.attack, SURFACE_AT_AIRCRAFT * surface_hunts
        ),
        missile_limit=jnp.where(is_aircraft, AIRCRAFT_AT_ANYTHING, SURFACE_AT_MISSILE),
        locked_on=units.target,
    )


def _envelopes(params: Params) -> Float[Array, "stores units"]:
    """A target must be both detected and in reach."""
    reach = reach_nm(params.stores)
    envelope = gap_of(KM_PER_NM * jnp.minimum(params.detection_nm, reach))
    return jnp.where(reach > 0, envelope, -1)


def _envelope(envelopes: Values, rounds: Rows, store: Rows, able: Mask) -> Values:
    return jnp.where(able & (of_store(rounds, store) > 0), of_store(envelopes, store), -1)


def _sights(shooter: _Shooters, aircraft: _Aircraft) -> Mask:
    """Whether a shooter can engage an aircraft. Either may be a whole table."""
    free = (shooter.locked_on == NONE) | (shooter.locked_on == aircraft.row)
    near = gap(shooter.place, aircraft.place) <= shooter.envelope
    hostile = _is_enemy(shooter, aircraft.side) & (shooter.row != aircraft.row)
    return aircraft.airborne & hostile & near & free


def _threat(defender: _Shooters, missile: Weapons, interceptors: Rows) -> Values:
    fires_back = _is_enemy(defender, missile.side) & (interceptors < defender.missile_limit)
    threatens = missile.flying & (missile.target >= 0) & fires_back
    return jnp.where(threatens, gap(defender.place, missile.place), jnp.inf)


def _is_enemy(shooter: _Shooters, side: Rows) -> Mask:
    return (shooter.enemies >> side.astype(jnp.uint32)) & 1 == 1
