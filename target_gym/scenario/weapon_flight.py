"""Weapons fly, arrive, and kill or miss.

Missiles go first, and then interceptors, which see where the missiles went. Within a wave only
launch order matters: the first lethal arrival kills, and later weapons find their target gone.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.core import random
from target_gym.core.loops import skip_on_cpu
from target_gym.scenario import fuel
from target_gym.scenario.geometry import Place, Values, advance, gap, gap_of
from target_gym.scenario.state import GONE, Fate, Params, Slots, State, Status, Weapons
from target_gym.scenario.tables import (
    LAST,
    Mask,
    Rows,
    counts,
    holds,
    lowered,
    numbered,
    pick,
    tally,
)
from target_gym.scenario.windows import Window, sweep

_HIT_KM = 1.0
_ELUSIVE_KNOTS = 1944  # a faster target leaves the hit radius in one tick


class _Targets(NamedTuple):
    exists: Mask
    place: Place
    speed: Values


class _Flight(NamedTuple):
    """The fields of `Weapons` that flight changes."""

    fate: Rows
    burn_s: Rows
    place: Place
    heading: Values


def fly_weapons(key: PRNGKeyArray, state: State, params: Params) -> State:
    sizes, units, before = state.capacities, state.units, state.weapons
    prey = _Targets(units.active, units.place, params.speed)
    weapons, killer = _fly(key, before, 0, state.missiles, before.target, prey)
    destroyed = killer != LAST
    shooter = pick(weapons.shooter, state.missiles.roster.row_at(killer))
    state = state.counting(kills=tally(shooter, destroyed, sizes.units))
    state = state.with_units(status=jnp.where(destroyed, Status.DESTROYED.value, units.status))

    prey = _Targets(weapons.flying, weapons.place, weapons.round.speed)
    aims = weapons.target - sizes.units
    weapons, killer = _fly(key, weapons, sizes.missiles, state.interceptors, aims, prey)
    shot_down = weapons.flying & (killer != LAST)
    weapons = weapons.replace(fate=jnp.where(shot_down, Fate.INTERCEPTED.value, weapons.fate))

    state, ended = state.replace(weapons=weapons), before.flying & ~weapons.flying
    return skip_on_cpu(ended, lambda: _free_slots(state, ended), state)


def _fly(
    key: PRNGKeyArray, weapons: Weapons, first: int, slots: Slots, aims: Rows, targets: _Targets
) -> tuple[Weapons, Rows]:
    """The wave that starts at slot `first`, and the rank of each target's killer, or `LAST`."""
    rank = slots.roster.rank
    wave = slice(first, first + len(rank))

    def fly_some(carry: tuple[_Flight, Rows], window: Window) -> tuple[_Flight, Rows]:
        flight, killer = carry
        in_table = window._replace(start=first + window.start)
        some, aim = in_table.read((weapons, aims))
        target = pick(targets, aim)._replace(exists=holds(targets.exists, aim))
        flown = _step(key, some, target)
        hits = window.wanted & (flown.fate == Fate.HIT)
        return in_table.write(flight, flown), lowered(killer, aim, window.read(rank), hits)

    flight = _Flight(*(getattr(weapons, name) for name in _Flight._fields))
    unharmed = jnp.full(len(targets.exists), LAST, jnp.int32)
    flight, killer = sweep(weapons.flying[wave], fly_some, (flight, unharmed))

    def after_kills() -> Rows:
        too_late = weapons.flying[wave] & (rank > pick(killer, aims[wave]))
        too_late = jnp.pad(too_late, (first, len(flight.fate) - wave.stop))
        return jnp.where(too_late, Fate.TARGET_GONE.value, flight.fate)

    flight = flight._replace(fate=skip_on_cpu(killer != LAST, after_kills, flight.fate))
    return weapons.replace(**flight._asdict()), killer


def _step(key: PRNGKeyArray, weapons: Weapons, target: _Targets) -> _Flight:
    """One second of each weapon, as if no other were aimed at its target."""
    round, homing = weapons.round, weapons.flying & target.exists
    leg = advance(weapons.place, target.place, round.speed)
    catches_up = leg.arrived & (jnp.abs(target.speed) > _ELUSIVE_KNOTS)
    arrives = (gap(weapons.place, target.place) < gap_of(_HIT_KM)) | catches_up
    lethal = arrives & (random.uniform(key, 0, 1, weapons.number) < round.lethality)

    moves = homing & ~arrives
    burn_s = weapons.burn_s + moves
    fate = weapons.fate
    for happens, outcome in (
        (weapons.flying & ~homing, Fate.TARGET_GONE),
        (homing & arrives, Fate.MISSED),
        (homing & lethal, Fate.HIT),
        (moves & fuel.is_dry(round.fuel, round.fuel_rate, burn_s), Fate.BURNT_OUT),
    ):
        fate = jnp.where(happens, outcome.value, fate)
    moves &= round.speed != 0
    return _Flight(
        fate=fate,
        burn_s=burn_s,
        place=jnp.where(moves, leg.place, weapons.place),
        heading=jnp.where(moves, leg.heading, weapons.heading),
    )


def _free_slots(state: State, ended: Mask) -> State:
    """Nothing may go on naming a free slot, or it would follow the next weapon there."""
    sizes, weapons = state.capacities, state.weapons
    free = ~weapons.flying

    def forget(target: Rows) -> Rows:
        return jnp.where(holds(free, target - sizes.units), GONE, target)

    def release(slots: Slots, free: Mask) -> Slots:
        return Slots(roster=slots.roster.to_back(free), used=jnp.sum(~free, dtype=jnp.int32))

    is_intercepting = ~free & (numbered(sizes.weapons) >= sizes.missiles)
    state = state.counting(weapons_ended=counts([ended & (weapons.fate == fate) for fate in Fate]))
    return state.with_units(target=forget(state.units.target)).replace(
        weapons=weapons.replace(
            target=jnp.where(is_intercepting, forget(weapons.target), weapons.target)
        ),
        missions=state.missions.replace(targets=forget(state.missions.targets)),
        missiles=release(state.missiles, free[: sizes.missiles]),
        interceptors=release(state.interceptors, free[sizes.missiles :]),
    )
