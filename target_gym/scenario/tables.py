"""Fixed-size tables that stand in for lists. The last axis of every leaf is the row."""

from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Int

from target_gym.core.fusion import folded
from target_gym.core.types import Count, Record
from target_gym.scenario.indexing import (
    MAX_ONE_HOT_COMPARISONS,
    gather,
    scatter,
    select_by_batch_size,
)

Table = TypeVar("Table")
Rows = Int[Array, "*n"]
Mask = Bool[Array, "*n"]

NONE = -1  # no row
LAST = 2**31 - 1  # sorts after every rank


def pick(table: Table, rows: ArrayLike) -> Table:
    """Some rows of a table. `NONE` gives the first, for the caller to ignore."""
    return jax.tree.map(lambda leaf: gather(leaf, rows), table)


def put(table: Table, row: ArrayLike, values: Any) -> Table:
    """A table with one row replaced, or unchanged for `NONE`."""
    return jax.tree.map(lambda leaf, value: scatter("set", leaf, row, value), table, values)


def replace_range(column: Array, values: Array, start: int) -> Array:
    """`column` with `values` from row `start` on. As a selection, it is done in place."""
    size, count = column.shape[-1], values.shape[-1]
    if count == size:
        return values
    padding = [(0, 0, 0)] * (column.ndim - 1) + [(start, size - start - count, 0)]
    padded = lax.pad(values, jnp.zeros((), values.dtype), padding)
    return jnp.where((numbered(size) >= start) & (numbered(size) < start + count), padded, column)


def holds(mask: Mask, rows: Rows) -> Mask:
    """Whether each of `rows` is a row of `mask`, and a true one."""
    return (rows >= 0) & (rows < mask.shape[-1]) & pick(mask, rows)


def numbered(size: int) -> Rows:
    return jnp.arange(size, dtype=jnp.int32)


def tally(rows: Rows, counted: Mask, size: int) -> Rows:
    """How often each row is named, where `counted`."""
    return raised(jnp.zeros(size, jnp.int32), rows, counted)


def raised(totals: Rows, rows: Rows, counted: Mask) -> Rows:
    """A `tally` carried on."""
    return scatter("add", totals, rows, counted.astype(jnp.int32))


def earliest(rows: Rows, ranks: Rows, counted: Mask, size: int) -> Rows:
    """For each row, the least rank that names it where `counted`, or `LAST`."""
    return lowered(jnp.full(size, LAST, jnp.int32), rows, ranks, counted)


def lowered(so_far: Rows, rows: Rows, ranks: Rows, counted: Mask) -> Rows:
    """An `earliest` carried on."""
    return scatter("min", so_far, rows, jnp.where(counted, ranks, LAST))


def as_rank(values: Array) -> Rows:
    """Floats that are not negative sort as their bits do."""
    return values.astype(jnp.float32).view(jnp.int32)


def least(ranks: Rows, counted: Mask) -> Count:
    """The least rank where `counted`, or `LAST`."""
    return folded(lax.min, LAST, [jnp.where(counted, ranks, LAST)])[0]


def counts(masks: list[Mask]) -> Rows:
    """How many rows of each mask are true."""
    return jnp.stack(folded(lax.add, 0, [mask.astype(jnp.int32) for mask in masks]))


class Roster(Record):
    """The list order of a table's rows, which decides who acts first."""

    rows: Rows  # from first to last
    rank: Rows  # of each row

    def row_at(self, rank: Rows) -> Rows:
        return jnp.where(rank == LAST, NONE, pick(self.rows, rank))

    def first(self, mask: Mask) -> Count:
        """The first row where `mask` is true, or `NONE`."""
        return self.row_at(least(self.rank, mask))

    @jax.jit
    def to_back(self, mask: Mask) -> Self:
        """Move some rows behind all the others, keeping the order of both groups."""
        return select_by_batch_size(
            self,
            mask,
            indexed=lambda roster, mask: roster._partition(mask),
            one_hot=lambda roster, mask: roster._rerank(mask),
            max_env_count=MAX_ONE_HOT_COMPARISONS // len(self.rows) ** 2,
        )

    def _rerank(self, mask: Mask) -> Self:
        """Compare all pairs of rows, which takes no scatter or cumulative sum."""
        size = len(self.rows)
        keys = self.rank + size * mask
        rank = jnp.sum(keys[:, None] > keys, 1, jnp.int32)
        rows = jnp.sum(jnp.where(rank == numbered(size)[:, None], numbered(size), 0), 1, jnp.int32)
        return self.replace(rows=rows, rank=rank)

    def _partition(self, mask: Mask) -> Self:
        size = len(self.rows)
        leaving = pick(mask, self.rows)
        left = jnp.cumsum(leaving, dtype=jnp.int32)
        moved = jnp.where(leaving, size - left[-1] + left - 1, numbered(size) - left)
        return self.replace(rows=put(self.rows, moved, self.rows), rank=pick(moved, self.rank))
