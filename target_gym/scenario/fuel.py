"""Fuel is kept as a filling and whole seconds of burning, so that rounding cannot add up."""

from typing import Any


def left(filled: Any, rate: Any, burn_s: Any) -> Any:
    """Pounds, for numbers or arrays."""
    return filled - rate * burn_s / 3600


def is_dry(filled: Any, rate: Any, burn_s: Any) -> Any:
    """`left(...) <= 0`, without the division that could round an exact 0 away."""
    return filled * 3600 <= rate * burn_s
