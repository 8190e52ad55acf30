"""A pytree as one flat array of each type. Passing JAX a hundred costs more than a small step."""

import math
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import struct

from target_gym.core.types import Record

Buffers = tuple[Any, ...]


class Packing(NamedTuple):
    """Packs trees like one model, or batches of them, of NumPy or JAX arrays."""

    structure: Any
    leaves: tuple[tuple[int, slice, tuple[int, ...]], ...]  # the buffer, the part and the shape

    @staticmethod
    def of(model: Any) -> "Packing":
        leaves, structure = jax.tree.flatten(model)
        return _packing(structure, tuple((leaf.shape, np.dtype(leaf.dtype)) for leaf in leaves))

    def __hash__(self) -> int:
        return hash(self.structure)  # a slice has none before Python 3.12

    def pack(self, tree: Any) -> Buffers:
        groups: dict[int, list[Any]] = {}
        for leaf, (buffer, _, shape) in zip(jax.tree.leaves(tree), self.leaves, strict=True):
            batch = leaf.shape[: leaf.ndim - len(shape)]
            groups.setdefault(buffer, []).append(leaf.reshape(*batch, math.prod(shape)))
        return tuple(
            flat[0].__array_namespace__().concatenate(flat, -1) for flat in groups.values()
        )

    def unpack(self, buffers: Buffers) -> Any:
        batch = buffers[0].shape[:-1]
        return self.structure.unflatten(
            [
                buffers[buffer][..., part].reshape(batch + shape)
                for buffer, part, shape in self.leaves
            ]
        )


class Packed(Record):
    """Buffers that know their packing, to pass through `jax.jit`."""

    packing: Packing = struct.field(pytree_node=False)
    buffers: Buffers

    @staticmethod
    def of(tree: Any) -> "Packed":
        packing = Packing.of(tree)
        return Packed(packing=packing, buffers=packing.pack(tree))

    def unpacked(self) -> Any:
        return self.packing.unpack(self.buffers)


@cache  # so that equal packings are one object, which `jax.jit` compares at once
def _packing(structure: Any, types: tuple[tuple[tuple[int, ...], np.dtype], ...]) -> Packing:
    ends: dict[np.dtype, int] = {}
    leaves = []
    for shape, dtype in types:
        start = ends.get(dtype, 0)
        ends[dtype] = start + math.prod(shape)
        leaves.append((list(ends).index(dtype), slice(start, ends[dtype]), shape))
    return Packing(structure, tuple(leaves))
