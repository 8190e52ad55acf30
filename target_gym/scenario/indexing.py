"""Gathers and scatters along the last axis, in the layout that suits the platform.

On an accelerator a scatter is up to three kernels, and fuses with nothing after it. A one-hot
selection fuses, but visits every element, so it is used while the whole batch is small enough for
kernel launches to cost more. Both layouts give identical results.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from target_gym.core import platforms
from target_gym.core.loops import count_envs
from target_gym.core.one_piece import is_one_piece

Tree = TypeVar("Tree")
Rows = Int[Array, "*n"]
Operation = Literal["set", "add", "min"]

# For a whole batch: estimates of what an H100 does in the time of a few kernel launches.
MAX_ONE_HOT_COMPARISONS = 2**23
_MAX_REWRITTEN_ELEMENTS = 2**21
_MAX_SELECTED_ROWS = 16


def select_by_batch_size(
    *args: Any, indexed: Callable[..., Tree], one_hot: Callable[..., Tree], max_env_count: int
) -> Tree:
    """Return `one_hot(*args)` on an accelerator for up to `max_env_count` envs, or `indexed`."""
    if not max_env_count:
        return indexed(*args)

    def on_accelerator(*args: Any) -> Tree:
        is_small = count_envs(lax.stop_gradient(args)) <= max_env_count
        return lax.cond(is_small, one_hot, indexed, *args)

    return platforms.select_layout(*args, cpu=indexed, accelerator=on_accelerator)


@jax.jit
def gather(column: Array, rows: Rows) -> Array:
    """Return `column[..., rows]`, with `rows` clipped to the column."""
    *leading, size = column.shape
    if size == 1:
        return jnp.broadcast_to(column.reshape(*leading, *[1] * rows.ndim), (*leading, *rows.shape))
    if leading:
        return platforms.select_layout(column, rows, cpu=_gather_rows, accelerator=_gather_elements)
    if size <= _MAX_SELECTED_ROWS and not rows.ndim:
        return platforms.select_layout(column, rows, cpu=_gather_rows, accelerator=_select_row)
    return _gather_rows(column, rows)


def _select_row(column: Array, row: Rows) -> Array:
    """Gathers that share an index need a kernel to build it, and selections do not."""
    return lax.select_n(jnp.clip(row, 0, len(column) - 1), *jnp.unstack(column))


def _gather_rows(column: Array, rows: Rows) -> Array:
    return column.at[..., rows].get(mode="clip", wrap_negative_indices=False)


def _gather_elements(column: Array, rows: Rows) -> Array:
    """An accelerator transposes a column to gather whole rows, but not to gather elements."""
    *leading, size = column.shape
    starts = size * lax.iota(rows.dtype, math.prod(leading)).reshape(*leading, *[1] * rows.ndim)
    return _gather_rows(column.ravel(), starts + jnp.clip(rows, 0, size - 1))


@partial(jax.jit, static_argnums=0)
def scatter(operation: Operation, column: Array, rows: Rows, values: Any) -> Array:
    """Return `column.at[..., rows].<operation>(values)`, ignoring rows outside the column.

    For "add" and "min", `column` must have one axis.
    """
    max_env_count = min(
        _MAX_REWRITTEN_ELEMENTS // max(column.size, 1),
        MAX_ONE_HOT_COMPARISONS // max(column.size * rows.size, 1),
    )
    is_supported = rows.ndim == 0 if operation == "set" else rows.size > 0
    return select_by_batch_size(
        column,
        rows,
        values,
        indexed=partial(_scatter_rows, operation),
        one_hot=partial(_scatter_one_hot, operation),
        max_env_count=max_env_count if is_supported else 0,
    )


def _scatter_one_hot(operation: Operation, column: Array, rows: Rows, values: Any) -> Array:
    is_named = rows[..., None] == lax.iota(rows.dtype, column.shape[-1])
    values = jnp.asarray(values, column.dtype)[..., None]
    if operation == "set":
        return jnp.where(is_named, values, column)
    axes = tuple(range(rows.ndim))
    if operation == "add":
        return column + jnp.sum(jnp.where(is_named, values, 0), axes, column.dtype)
    return jnp.minimum(column, jnp.where(is_named, values, np.iinfo(column.dtype).max).min(axes))


@partial(jax.jit, static_argnums=0)
def _scatter_rows(operation: Operation, column: Array, rows: Rows, values: Any) -> Array:
    """A program in one piece writes a row at a time."""

    def write(column: Array, rows: Any, values: Any) -> Array:
        update = getattr(column.at[..., rows], operation)
        return update(values, mode="drop", wrap_negative_indices=False)

    if not (is_one_piece() and rows.ndim and rows.size):
        return write(column, rows, values)
    leading = column.shape[:-1]
    values = jnp.broadcast_to(values, leading + rows.shape).reshape(*leading, -1)
    rows = jnp.ravel(rows)
    return lax.fori_loop(0, len(rows), lambda n, done: write(done, rows[n], values[..., n]), column)
