"""Noticing that a user has changed a Python value that their env's compiled rules have read."""

import weakref
from typing import Any, NamedTuple

from target_gym.core.python_state import PythonState


class _Generation(NamedTuple):
    number: int
    values: list[Any]


_GENERATIONS: weakref.WeakKeyDictionary[Any, _Generation] = weakref.WeakKeyDictionary()


def note_trace(env: Any) -> None:
    """Remember what `env` reads, if this is the first time that it or an equal env is traced."""
    if env not in _GENERATIONS:
        _GENERATIONS[env] = _Generation(0, PythonState(env).values)


def update_generation(env: Any, is_after_own_call: bool = False) -> int:
    """Return how often the values that `env` reads have changed, other than by its own calls."""
    values = PythonState(env).values
    number, last_values = _GENERATIONS.get(env, (0, values))
    number += values != last_values and not is_after_own_call
    _GENERATIONS[env] = _Generation(number, values)
    return number
