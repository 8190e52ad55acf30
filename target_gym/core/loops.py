"""Loops and branches that a whole batch takes together.

Under `vmap`, JAX runs both sides of a branch, and copies a loop's whole carry on every pass. These
take one decision for the batch instead, so a body must leave alone an env that does not need it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool

from target_gym.core import platforms
from target_gym.core.types import Count, Flag

Tree = TypeVar("Tree")
Mask = Bool[Array, "..."]


def repeat_while(
    unfinished: Callable[[Tree], Mask], body: Callable[[Tree], Tree], start: Tree
) -> Tree:
    """Apply `body` until `unfinished` is false throughout, in every env."""
    return lax.while_loop(lambda tree: anywhere(unfinished(tree)), body, start)


def repeat_on_cpu(
    unfinished: Callable[[Tree], Mask], body: Callable[[Tree], Tree], start: Tree
) -> Tree:
    """`repeat_while` on a CPU, and exactly one pass, with no host sync, on an accelerator.

    An enclosing `repeat_while` must resume it while it is unfinished.
    """

    def should_continue(carry: tuple[Count, Tree]) -> Flag:
        return platforms.select_layout(
            cpu=lambda: anywhere(unfinished(carry[1])), accelerator=lambda: carry[0] < 1
        )

    # XLA inlines a loop of one pass, so `body` is traced once for both platforms.
    first = jnp.int32(0), start
    return lax.while_loop(should_continue, lambda carry: (carry[0] + 1, body(carry[1])), first)[1]


def only_if(needed: Mask, compute: Callable[[], Tree], otherwise: Tree) -> Tree:
    """`compute()`, or `otherwise` where `needed` is false throughout, in every env."""
    return lax.cond(anywhere(needed), compute, lambda: otherwise)


def skip_on_cpu(needed: Mask, compute: Callable[[], Tree], otherwise: Tree) -> Tree:
    """`only_if` on a CPU, and `compute()` with no conditional on an accelerator.

    There a conditional makes the host wait for the device. Use this where `compute` is a few
    kernels, or where a large batch nearly always needs it. It must return `otherwise`, or a value
    that the caller ignores, where `needed` is false throughout.
    """
    # XLA removes a conditional on a constant, so `compute` is traced once for both platforms.
    is_accelerator = platforms.select_layout(cpu=lambda: False, accelerator=lambda: True)
    return lax.cond(anywhere(needed) | is_accelerator, compute, lambda: otherwise)


@custom_vmap
def anywhere(mask: Mask) -> Flag:
    """Whether any is set, in any env."""
    return jnp.any(mask)


@anywhere.def_vmap
def _anywhere_in_batch(size: int, batched: Any, mask: Mask) -> tuple[Flag, bool]:
    return anywhere(mask), False


@custom_vmap
def count_envs(tree: Any) -> Count:
    """Return the size of the batch that `tree` belongs to, a constant that XLA folds."""
    return jnp.int32(1)


@count_envs.def_vmap
def _count_envs_in_batch(size: int, batched: Any, tree: Any) -> tuple[Count, bool]:
    return size * count_envs(tree), False
