"""Work on the weapon slots that are in use, a window at a time, so that spare ones cost little.

A freed slot is the next to be taken, which keeps the weapons in flight among the first slots.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from target_gym.core import platforms
from target_gym.core.fusion import stored
from target_gym.core.loops import repeat_while
from target_gym.core.types import Count
from target_gym.scenario.tables import Mask, least, numbered, replace_range

Tree = TypeVar("Tree")

_ROWS_AT_ONCE = 32
_MOST_WINDOWS = 16


class Window(NamedTuple):
    start: Count | int  # static on an accelerator, where slices fuse with the work on them
    wanted: Mask  # the last window may overlap the one before, and does not want those rows

    def read(self, table: Tree) -> Tree:
        size = len(self.wanted)
        if isinstance(self.start, int):
            return jax.tree.map(lambda leaf: leaf[..., self.start : self.start + size], table)
        return jax.tree.map(
            lambda leaf: stored(lax.dynamic_slice_in_dim(leaf, self.start, size, -1)), table
        )

    def write(self, table: Tree, rows: Tree) -> Tree:
        if isinstance(self.start, int):
            return jax.tree.map(partial(replace_range, start=self.start), table, rows)
        return jax.tree.map(
            lambda leaf, new: lax.dynamic_update_slice_in_dim(leaf, stored(new), self.start, -1),
            table,
            rows,
        )


def sweep(wanted: Mask, visit: Callable[[Tree, Window], Tree], carry: Tree) -> Tree:
    """Visit windows up to the last row that is wanted, in any env.

    An accelerator pays for each kernel and hardly for each row, so it has one window of all rows.
    """
    return platforms.select_layout(
        cpu=lambda: _visit_windows(wanted, visit, carry),
        accelerator=lambda: visit(carry, Window(0, wanted)),
    )


def _visit_windows(wanted: Mask, visit: Callable[[Tree, Window], Tree], carry: Tree) -> Tree:
    rows = len(wanted)
    size = min(rows, _ROWS_AT_ONCE * math.ceil(rows / (_ROWS_AT_ONCE * _MOST_WINDOWS)))
    last = -least(-numbered(rows), wanted)

    def visit_next(progress: tuple[Count, Tree]) -> tuple[Count, Tree]:
        done, carry = progress
        start = jnp.minimum(done, rows - size)
        unseen = start + numbered(size) >= done
        window = Window(start, unseen & lax.dynamic_slice_in_dim(wanted, start, size))
        return done + size, visit(carry, window)

    start = (jnp.int32(0), carry)
    return repeat_while(lambda progress: progress[0] <= last, visit_next, start)[1]
