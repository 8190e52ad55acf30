"""Sharing a batch of envs among the devices of every process, with JAX's own sharding.

On one device nothing here changes a program. With several processes, each must make the same calls.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from target_gym.core.batching import rows_of

Tree = TypeVar("Tree")

_SPLIT, _WHOLE = PartitionSpec("envs"), PartitionSpec()


def map_envs(
    function: Callable[..., Tree], axes: tuple, num_envs: int, is_local: bool = False
) -> Callable[..., Tree]:
    """`jax.vmap` with `axes` of 0 or None, where each device runs its own envs without waiting.

    If `is_local`, it uses only the devices of this process, and the others need not take part.
    """
    batch = jax.vmap(function, axes)
    if (mesh := _mesh(num_envs, is_local)) is None:
        return batch
    specs = jax.tree.map(
        lambda a: _WHOLE if a is None else _SPLIT, axes, is_leaf=lambda a: a is None
    )

    def sharded(*args: Any) -> Any:
        # XLA can crash as it compiles a shard with an empty result, so those are made outside.
        model = jax.eval_shape(batch, *args)

        def filled(*args: Any) -> list[Any]:
            return [leaf for leaf in jax.tree.leaves(batch(*args)) if leaf.size]

        each = jax.shard_map(filled, mesh=mesh, in_specs=specs, out_specs=_SPLIT, check_vma=False)
        leaves = iter(each(*args))
        return jax.tree.map(lambda x: next(leaves) if x.size else np.zeros(x.shape, x.dtype), model)

    return sharded


def differentiate_mean(
    compute_losses: Callable[[Tree, Any], Float[Array, " rows"]],
    weights: Tree,
    samples: Any,
    rows: Int[Array, " rows"],
    num_envs: int,
) -> Tree:
    """Return the gradient by `weights` of the mean of `compute_losses` on `rows` of `samples`.

    `rows`, however many, are shared among the devices of `num_envs`.
    """
    if (mesh := _mesh(num_envs)) is None:
        return jax.grad(lambda w: compute_losses(w, rows_of(samples, rows)).mean())(weights)
    padding = 0, -len(rows) % mesh.size
    factors = jnp.pad(jnp.full(len(rows), 1 / len(rows)), padding)

    def differentiate_shard(weights: Tree, samples: Any, rows: Array, factors: Array) -> Tree:
        batch = rows_of(samples, rows)
        gradient = jax.grad(lambda w: jnp.sum(factors * compute_losses(w, batch)))(weights)
        # CPU devices wait for each other once for each array that they sum.
        flat, unflatten = ravel_pytree(gradient)
        return unflatten(jax.lax.psum(flat, "envs"))

    in_specs = _WHOLE, _WHOLE, _SPLIT, _SPLIT
    sharded = jax.shard_map(
        differentiate_shard, mesh=mesh, in_specs=in_specs, out_specs=_WHOLE, check_vma=False
    )
    return sharded(weights, samples, jnp.pad(rows, padding, "edge"), factors)


def replicated(tree: Tree, num_envs: int) -> Tree:
    """Under `jit`, `tree` with a whole copy on each of the devices of `num_envs`."""
    if (mesh := _mesh(num_envs)) is None:
        return tree
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, _WHOLE))


def brought(tree: Tree, num_envs: int, is_local: bool = False) -> Tree:
    """`tree`, with any array that was put on one device copied to all those of `num_envs`."""
    if (mesh := _mesh(num_envs, is_local)) is None or mesh.is_multi_process:
        return tree

    def copied(leaf: Any) -> Any:
        is_array = isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer)
        pinned = is_array and leaf.committed
        return jax.device_put(leaf, NamedSharding(mesh, _WHOLE)) if pinned else leaf

    return jax.tree.map(copied, tree)


def exchange(text: str) -> list[str]:
    """The `text` of every process, in their order. It waits for them all."""
    if jax.process_count() == 1:
        return [text]
    own = np.frombuffer(text.encode(errors="backslashreplace"), np.uint8)
    sizes = process_allgather(np.int32(len(own)))
    rows = process_allgather(np.pad(own, (0, sizes.max() + 1 - len(own))))
    return [row[:size].tobytes().decode() for row, size in zip(rows, sizes, strict=True)]


@contextmanager
def failing_together() -> Iterator[None]:
    """An error in this block is raised in every process, so that none is left waiting."""
    try:
        yield
    except Exception as error:
        exchange(f"{type(error).__name__}: {error}")
        raise
    for process, fault in enumerate(exchange("")):
        if fault:
            raise RuntimeError(f"Process {process} stopped with {fault}")


def _mesh(num_envs: int, is_local: bool = False) -> Mesh | None:
    """As many devices of each process as divide the envs evenly, or None for no sharding."""
    if not jax.sharding.get_abstract_mesh().empty or jax.default_device.value is not None:
        return None  # a caller's own choice comes first
    processes = [jax.process_index()] if is_local else range(jax.process_count())
    hosts: list[list[Any]] = [jax.local_devices(index) for index in processes]
    share, left_over = divmod(num_envs, len(hosts))
    if left_over:
        raise ValueError(
            f"Cannot share {num_envs} envs evenly among {len(hosts)} processes. "
            f"A multiple of {jax.device_count()} uses every device."
        )
    each = max(n for n in range(1, min(map(len, hosts)) + 1) if share % n == 0)
    devices = [device for host in hosts for device in host[:each]]
    return Mesh(devices, ["envs"]) if len(devices) > 1 else None
