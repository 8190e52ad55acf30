"""Lists of wishes."""

from collections.abc import Sequence

import jax.numpy as jnp

from target_gym.civ.arrays import Flags, Ints
from target_gym.civ.bits import Bits
from target_gym.civ.legality import allows
from target_gym.civ.ruleset import Table
from target_gym.core.fusion import stored


def first_legal(legal: Bits | Flags, keys: Table, wishes: Sequence[tuple[Flags, Ints]]) -> Ints:
    """For each actor, the first action that it wishes for and may take, or else "nothing"."""
    granted = [(wanted & allows(legal, keys, action), action) for wanted, action in wishes]
    return first_of(granted, len(keys) - 1)


def first_of(wishes: Sequence[tuple[Flags, Ints]], otherwise: Ints) -> Ints:
    for wanted, choice in reversed(wishes):
        otherwise = jnp.where(wanted, choice, otherwise)
    return stored(otherwise.astype(jnp.int32))
