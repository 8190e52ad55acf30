"""Shape annotations, and the base of every record that JAX can trace."""

import dataclasses
from typing import Any, Self, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, UInt8

Scalar = Float[Array, ""]
Flag = Bool[Array, ""]
Count = Int[Array, ""]
Number = Scalar | float
Pixels = UInt8[np.ndarray, "height width 3"]


def like(model: Any, tree: Any) -> Any:
    """`tree` with the shapes and types of `model`, so that plain numbers will do."""
    return jax.tree.map(
        lambda a, b: jnp.broadcast_to(jnp.asarray(b, a.dtype), a.shape), model, tree
    )


def has_tracers(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(struct.field,))
class Record:
    """A frozen flax dataclass with keyword fields, whose subclasses may override `replace`."""

    def __init_subclass__(cls) -> None:
        replace = cls.replace
        struct.dataclass(cls, kw_only=True)
        cls.replace = replace  # type: ignore[method-assign]  # flax puts its own in place

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]
