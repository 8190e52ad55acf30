"""What `vmap` should do with a step, where its own rules are slow.

Tasks are plain JAX for one env, and keep each hot quantity in a scalar leaf: under `vmap` that
is one contiguous array, which a CPU vectorises. These helpers cover the places where such code
needs to see the whole batch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jax.custom_derivatives import zero_from_primal
from jaxtyping import Array, Bool, Float

from target_gym.core import platforms
from target_gym.core.autodiff import apply_jvp, is_zero_tangent
from target_gym.core.one_piece import is_one_piece
from target_gym.core.types import Flag, Scalar

Tree = TypeVar("Tree")

# Fresh states are made for this share of the batch at a time, and for no fewer than this many.
_CHUNKS_PER_BATCH = 32
_SMALLEST_CHUNK = 8
_STRIP = 8  # floats in one AVX register


def select(condition: Flag, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` on every leaf."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def stack(trees: Sequence[Tree]) -> Tree:
    """Join pytrees along a new last axis, which comes after any batch axes."""

    def join(*leaves: Array) -> Array:
        # Under `vmap`, `jnp.stack` cannot mix shared values with an explicitly sharded batch.
        return jnp.concatenate([jnp.expand_dims(leaf, -1) for leaf in leaves], axis=-1)

    return jax.tree.map(join, *trees)


def unstack(tree: Tree) -> tuple[Tree, ...]:
    """The inverse of `stack`."""
    leaves, structure = jax.tree.flatten(tree)
    columns = [jnp.unstack(jnp.asarray(leaf), axis=-1) for leaf in leaves]
    return tuple(jax.tree.unflatten(structure, row) for row in zip(*columns, strict=True))


def vector(values: Sequence[Scalar]) -> Float[Array, " values"]:
    """`jnp.stack` for many scalars. A CPU transposes a batch faster in narrow strips."""
    strips = [values[first : first + _STRIP] for first in range(0, len(values), _STRIP)]
    return jnp.concatenate([jnp.stack(strip) for strip in strips])


def replace_where(needed: Flag, make: Callable[..., Tree], inputs: Any, old: Tree) -> Tree:
    """`make(*inputs) if needed else old`, where a batch pays only for the envs that need it.

    `make` must take everything traced from `inputs`. An accelerator makes one for every env,
    since a loop of unknown length would wait on the host.
    """

    def selected(needed: Flag, inputs: Any, old: Tree) -> Tree:
        return select(needed, make(*inputs), old)

    if is_one_piece():
        return selected(needed, inputs, old)

    def replace_if_needed(needed: Flag, inputs: Any, old: Tree) -> Tree:
        return lax.cond(needed, lambda: make(*inputs), lambda: old)

    @custom_vmap
    def replace_one(*args: Any) -> Tree:
        return platforms.select_layout(*args, cpu=replace_if_needed, accelerator=selected)

    @replace_one.def_vmap
    def replace_in_batch(size: int, batched: Any, *args: Any) -> Any:
        dense = jax.vmap(selected, _axes(tuple(batched)))
        if any(any(jax.typeof(leaf).sharding.spec) for leaf in jax.tree.leaves(args)):
            return _all_batched(dense(*args))  # gathering rows would cross devices
        sparse = _flattening(partial(_replace_rows, make), tuple(batched))
        return _all_batched(platforms.select_layout(*args, cpu=sparse, accelerator=dense))

    replace = jax.custom_jvp(lambda *args: replace_one(*args))

    # Neither `custom_vmap` nor a loop of unknown length has a reverse mode.
    @partial(replace.defjvp, symbolic_zeros=True)
    def differentiate_replacement(primals: Any, tangents: Any) -> Any:
        if not all(map(is_zero_tangent, jax.tree.leaves(tangents[1]))):
            return apply_jvp(selected, primals, tangents)

        def mask_tangent(result: Array, tangent: Any) -> Any:
            if is_zero_tangent(tangent):
                return zero_from_primal(result, symbolic_zeros=True)
            return jnp.where(primals[0], 0, tangent)

        results = replace(*primals)
        return results, jax.tree.map(mask_tangent, results, tangents[2])

    return replace(needed, inputs, old)


def _replace_rows(
    make: Callable[..., Tree], batched: Any, needed: Bool[Array, " batch"], inputs: Any, old: Tree
) -> Tree:
    """`replace_where` on a batch. `batched` says which leaves have its leading axis."""
    size = _batch_size(batched, (needed, inputs, old))
    needed, old = _broadcast(size, (batched[0], batched[2]), (needed, old))
    chunk = min(size, max(_SMALLEST_CHUNK, size // _CHUNKS_PER_BATCH))
    make_chunk = jax.vmap(make, _axes(batched[1]), axis_size=chunk)

    needed_so_far = jnp.cumsum(needed, dtype=jnp.int32)

    def replace_chunk(index: Array, old: Tree) -> Tree:
        # After the last env that needs it, a row is past the batch, where a write is dropped.
        rows = jnp.searchsorted(needed_so_far, index * chunk + jnp.arange(chunk) + 1)
        picked = jax.tree.map(
            lambda b, x: x.at[rows].get(mode="clip") if b else x, batched[1], inputs
        )
        return jax.tree.map(
            lambda x, new: x.at[rows].set(new, mode="drop"), old, make_chunk(*picked)
        )

    return lax.fori_loop(0, -(-needed_so_far[-1] // chunk), replace_chunk, old)


def _flattening(many: Callable[..., Tree], inner: Any) -> Callable[..., Tree]:
    """`many` for one batch. Each further `vmap` joins that batch, and adds no axis."""
    mappable = custom_vmap(lambda *args: many(inner, *args))

    @mappable.def_vmap
    def rule(outer_size: int, outer: Any, *args: Any) -> Any:
        outer = tuple(outer)
        either = jax.tree.map(lambda a, b: a or b, inner, outer)
        args = _broadcast(outer_size, jax.tree.map(lambda i, o: o or not i, inner, outer), args)
        inner_size = _batch_size(inner, args, axis=1)

        def join(is_inner: bool, is_outer: bool, leaf: Array) -> Array:
            if is_inner:
                return leaf.reshape(outer_size * inner_size, *leaf.shape[2:])
            return jnp.repeat(leaf, inner_size, axis=0) if is_outer else leaf

        joined = _flattening(many, either)(*jax.tree.map(join, inner, outer, args))
        return _all_batched(
            jax.tree.map(lambda x: x.reshape(outer_size, inner_size, *x.shape[1:]), joined)
        )

    return mappable


def _axes(batched: Any) -> Any:
    return jax.tree.map(lambda is_batched: 0 if is_batched else None, batched)


def _all_batched(tree: Tree) -> tuple[Tree, Any]:
    return tree, jax.tree.map(lambda _: True, tree)


def _batch_size(batched: Any, tree: Any, axis: int = 0) -> int:
    leaves = zip(jax.tree.leaves(batched), jax.tree.leaves(tree), strict=True)
    return next(leaf.shape[axis] for own, leaf in leaves if own)


def _broadcast(size: int, ready: Any, tree: Tree) -> Tree:
    return jax.tree.map(lambda ok, leaf: leaf if ok else lax.broadcast(leaf, [size]), ready, tree)


def rows_of(batch: Any, rows: Any) -> Any:
    """Every leaf of a pytree, indexed alike."""
    return jax.tree.map(lambda leaf: leaf[rows], batch)
