"""Helpers that keep the cost of differentiability out of programs that take no derivative."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero, zero_from_primal

from target_gym.core.types import Flag

Tree = TypeVar("Tree")


@jax.custom_jvp
def is_differentiated(*values: Any) -> Flag:
    """Return a constant: whether a derivative with respect to any of `values` is being taken."""
    return jnp.array(False)


def _mark_differentiated(primals: Any, tangents: Any) -> Any:
    return jnp.array(True), zero_from_primal(jnp.array(True), symbolic_zeros=True)


is_differentiated.defjvp(_mark_differentiated, symbolic_zeros=True)


def is_zero_tangent(tangent: Any) -> bool:
    return isinstance(tangent, SymbolicZero)


def apply_jvp(function: Callable[..., Tree], primals: Any, tangents: Any) -> tuple[Tree, Tree]:
    """`jax.jvp` for tangents that may be symbolic zeros, which it does not differentiate by."""
    leaves, structure = jax.tree.flatten(primals)
    active = {i: x for i, x in enumerate(jax.tree.leaves(tangents)) if not is_zero_tangent(x)}

    def apply_to_active(changed: dict[int, Any]) -> Tree:
        merged = dict(enumerate(leaves)) | changed
        return function(*jax.tree.unflatten(structure, merged.values()))

    return jax.jvp(apply_to_active, [{index: leaves[index] for index in active}], [active])
