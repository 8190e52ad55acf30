"""Choosing a layout by the platform that a program is compiled for.

Tracing does not know that platform: a GPU machine also compiles for its CPU. Both layouts are
therefore traced, and lowering keeps one. A layout changes speed, and results only by rounding.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from jax import lax

from target_gym.core.one_piece import is_one_piece

Tree = TypeVar("Tree")


def select_layout(*args: Any, cpu: Callable[..., Tree], accelerator: Callable[..., Tree]) -> Tree:
    """Return `cpu(*args)` in a program compiled for a CPU, and `accelerator(*args)` in any other.

    Both functions must return the same types.
    """
    if is_one_piece():  # such a program is always for a CPU
        return cpu(*args)
    return lax.platform_dependent(*args, cpu=cpu, default=accelerator)
