"""Small tools for tables of slots."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from target_gym.core import random
from target_gym.core.fusion import folded

Tree = TypeVar("Tree")
Ints = Int[Array, "..."] | Any  # plain and NumPy numbers will do too
Flags = Bool[Array, "..."] | Any

NOWHERE = 2**20  # past every table, where a read gives zero and a write is dropped
_LEAST = -(2**31)


def read(table: Tree, rows: Ints) -> Tree:
    """Rows of every leaf, and zeros for a row that is not there, such as -1."""
    options: Any = {"mode": "fill", "fill_value": 0, "wrap_negative_indices": False}
    return jax.tree.map(lambda x: jnp.asarray(x).at[rows].get(**options), table)


def write(table: Tree, rows: Ints, values: Any, where: Flags = True) -> Tree:
    """Every leaf with `values` in its `rows`. No two rows that are written may be the same."""
    rows = jnp.where(where, rows, NOWHERE)

    def put(old: Array, new: Any) -> Array:
        return old.at[rows].set(
            jnp.asarray(new, old.dtype), mode="drop", wrap_negative_indices=False
        )

    return jax.tree.map(put, table, values)


def changed(record: Tree, where: Flags, **values: Any) -> Tree:
    """A record with some fields replaced, only `where`."""

    def chosen(old: Array, new: Any) -> Array:
        return jnp.where(where, new, old).astype(old.dtype)

    fields = {name: jax.tree.map(chosen, getattr(record, name), x) for name, x in values.items()}
    return record.replace(**fields)  # type: ignore[attr-defined]


def flat(table: Tree) -> Tree:
    """The tables of several players as one."""
    return jax.tree.map(jnp.ravel, table)


def total(values: Ints, where: Flags = True, axis: Any = -1) -> Ints:
    """A sum that stays int32 where JAX has 64 bits."""
    return reduced(lax.add, 0, jnp.where(where, values, 0).astype(jnp.int32), axis)


def some(flags: Flags, axis: Any = -1) -> Flags:
    return reduced(lax.bitwise_or, False, jnp.asarray(flags), axis)


def reduced(combine: Any, neutral: Any, values: Ints, axis: int | None = -1) -> Array:
    """In one kernel with the work that makes `values`, which XLA's own sums are not."""
    rows = values.ravel() if axis is None else values
    return folded(combine, neutral, [rows], (axis or 0) % rows.ndim)[0]


def slots(table: Any) -> Ints:
    return np.arange(table.shape[-1], dtype=np.int32)


def first(flags: Flags) -> Ints:
    """The lowest index that is set, or `NOWHERE`."""
    return reduced(lax.min, NOWHERE, jnp.where(flags, slots(flags), NOWHERE))


def best(scores: Ints, allowed: Flags = True) -> Ints:
    """The first allowed index of highest score, or `NOWHERE`."""
    scores, count = jnp.asarray(scores, jnp.int32), np.shape(scores)[-1]
    claims = jnp.where(allowed, scores * count + slots(scores)[::-1], _LEAST)
    top = reduced(lax.max, _LEAST, claims)
    return jnp.where(top > _LEAST, count - 1 - top % count, NOWHERE)


def any_of(key: PRNGKeyArray, allowed: Flags) -> Ints:
    """A random allowed index along the last axis, or `NOWHERE`."""
    count = total(allowed)
    draw = random.uniform(key, 0, 1, np.arange(count.size).reshape(count.shape))
    return first(allowed & (running_total(allowed) > (draw * count)[..., None]))


def rank(flags: Flags) -> Ints:
    """How many are set before each."""
    return running_total(flags) - flags


def running_total(values: Ints) -> Ints:
    """Along a short last axis."""
    return total(values[..., None, :], slots(values) <= slots(values)[:, None])


def winners(groups: Ints, count: int, entered: Flags, *scores: Ints) -> Flags:
    """The one entrant of each of `count` groups that is best by each score in turn, or lowest."""
    for score in (*scores, -slots(entered)):
        groups = jnp.where(entered, groups, NOWHERE)
        top = jax.ops.segment_max(score, groups, count)
        entered &= score == read(top, groups)
    return entered


def divided(amount: Ints, divisor: int) -> tuple[Ints, Ints]:
    """`divmod` of an amount that is not negative. JAX's `//` takes eight operations, for signs."""
    if not isinstance(amount, jax.Array):
        return divmod(amount, divisor)
    return lax.div(amount, amount.dtype.type(divisor)), lax.rem(amount, amount.dtype.type(divisor))


def percent(amount: Ints, share: Ints) -> Ints:
    """Rounded down. Neither may be negative."""
    return divided(amount * share, 100)[0]


def ceiling(amount: Ints, step: Ints) -> Ints:
    """`amount` over `step`, rounded up."""
    return -(-amount // step)
