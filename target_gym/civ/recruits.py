"""New units."""

import jax
import jax.numpy as jnp

from target_gym.civ.arrays import Flags, Ints, first, slots
from target_gym.civ.ruleset import UNITS
from target_gym.civ.state import Nation, Units, World
from target_gym.core.batching import select


def recruits(nation: Nation, kind: Ints, place: Ints, ranks: Ints) -> Units:
    """Homeless, and with no moves."""
    blank = jax.tree.map(jnp.zeros_like, nation.units)
    return blank.replace(
        id=nation.new_ids(ranks), kind=kind, place=place, hp=UNITS.hp(kind), home=blank.home - 1
    )


def enlisted(world: World, where: Flags, kind: Ints, place: Ints, **values: Ints) -> World:
    """With one more unit of the player's, if its table has room."""
    own, is_free = world.own, ~world.own.units.exists
    new = recruits(own, kind, place, 0).replace(**values)
    units = select(where & (slots(is_free) == first(is_free)), new, own.units)
    world = world.replace(overflow=world.overflow | (where & ~is_free.any()))
    return world.with_own(units=units, ids_used=own.ids_used + (where & is_free.any()))
