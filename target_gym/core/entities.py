"""Applying one function to a few entities of an env, such as its aircraft."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from target_gym.core import platforms
from target_gym.core.staged_call import Groups, StagedCall, apply_cached, call_staged, merge_by_mask

Tree = TypeVar("Tree")

# From this batch size, the stacked rows would not stay in a CPU's L2 cache.
_MIN_SEQUENTIAL_BATCH = 2048


def map_entities(
    function: Callable[..., Tree], *columns: Sequence[Any], shared: tuple[Any, ...] = ()
) -> tuple[Tree, ...]:
    """Return `function(*row, *shared)` for each row of `columns`, such as the aircraft of an env.

    The rows are stacked along an axis that comes before any batch axes. `function` is therefore
    compiled once, and the batch stays the innermost axis, which is the one that a CPU vectorises.

    Args:
        function: A hashable function that captures no tracer.
        columns: Sequences of equal length, each of pytrees that have the same shapes.
        shared: Further arguments, which are the same for every row.
    """
    return call_staged(function, _map_stacked, list(zip(*columns, strict=True)), shared)


def _map_stacked(call: StagedCall, groups: Groups) -> Groups:
    if call.count == 1:
        return [[result] for result in apply_cached(call.function, *(x for (x,) in groups))]
    results = platforms.select_layout(
        groups, cpu=partial(_map_on_cpu, call), accelerator=partial(_map_on_accelerator, call)
    )
    # Without the barrier, each consumer of a row would compute it again from more operands.
    return [list(lax.optimization_barrier(result)) for result in results]


def _map_on_cpu(call: StagedCall, groups: Groups) -> list[Array]:
    # A loop that is fused with a concatenation or a moving slice is not vectorised.
    materialize = partial(jax.tree.map, lax.optimization_barrier)
    is_stacked = [len(group) > 1 for group in groups]
    stacked = materialize(list(map(jnp.stack, materialize(list(compress(groups, is_stacked))))))

    def apply_to_row(row: list[Array]) -> list[Array]:
        return apply_cached(call.function, *_merge_shared(row, groups))

    if max(rows[0].size for rows in compress(groups, is_stacked)) < _MIN_SEQUENTIAL_BATCH:
        return jax.vmap(apply_to_row)(stacked)
    return lax.map(lambda row: materialize(apply_to_row(materialize(row))), stacked)


def _map_on_accelerator(call: StagedCall, groups: Groups) -> list[Array]:
    stacked = [_stack_by_selection(group) for group in groups if len(group) > 1]
    return jax.vmap(lambda row: apply_cached(call.function, *_merge_shared(row, groups)))(stacked)


def _merge_shared(row: list[Array], groups: Groups) -> list[Array]:
    return merge_by_mask([len(group) > 1 for group in groups], row, [group[0] for group in groups])


def _stack_by_selection(rows: list[Array]) -> Array:
    """`jnp.stack` as selections, which a GPU fuses into their consumer."""
    stacked = lax.broadcast(rows[0], [len(rows)])
    index = lax.broadcasted_iota(jnp.int32, stacked.shape, 0)
    for row_index, row in enumerate(rows[1:], 1):
        stacked = jnp.where(index == row_index, row[None], stacked)
    return stacked
