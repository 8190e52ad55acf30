"""Putting one round into the air."""

import jax.numpy as jnp

from target_gym.core.types import Count, Flag
from target_gym.scenario import targets
from target_gym.scenario.geometry import advance
from target_gym.scenario.state import Fate, Params, State, Weapons
from target_gym.scenario.tables import NONE, numbered, pick, put


def launch(
    state: State, params: Params, shooter: Count, store: Count, target: Count, wanted: Flag
) -> tuple[State, Count, Weapons]:
    """Fire if `wanted`. Gives the slot and the weapon; with no slot, the round is kept."""
    sizes = state.capacities
    state, slot = _take_slot(state, target >= sizes.units, wanted)
    round = pick(pick(params.stores, shooter), store)
    aim = targets.place_of(state, target)
    first_step = advance(pick(state.units.place, shooter), aim, round.speed)
    weapon = Weapons(
        fate=jnp.int32(Fate.FLYING),
        number=state.launched,
        shooter=shooter,
        store=store,
        side=pick(params.side, shooter),
        target=target,
        round=round,
        place=first_step.place,
        heading=first_step.heading,
        burn_s=jnp.int32(0),
        aim=aim,
    )
    fired = (numbered(sizes.units) == shooter) & (slot != NONE)
    spent = fired & (numbered(sizes.stores) == store)[:, None]
    state = state.replace(
        weapons=put(state.weapons, slot, weapon), launched=state.launched + (slot != NONE)
    )
    return (
        state.with_units(rounds=state.units.rounds - spent).counting(launches=fired),
        slot,
        weapon,
    )


def _take_slot(state: State, intercepts: Flag, wanted: Flag) -> tuple[State, Count]:
    slot = jnp.int32(NONE)
    for name, first, needed in (
        ("missiles", 0, wanted & ~intercepts),
        ("interceptors", state.capacities.missiles, wanted & intercepts),
    ):
        slots = getattr(state, name)
        taken = needed & (slots.used < len(slots.roster.rows))
        slot = jnp.where(taken, first + pick(slots.roster.rows, slots.used), slot)
        state = state.replace(**{name: slots.replace(used=slots.used + taken)})
        state = state.refusing(**{name: needed & ~taken})
    return state, slot
