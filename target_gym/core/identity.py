"""Equality for envs, which `jax.jit` takes as static arguments: equal envs share compiled code."""

import dataclasses
import enum
from functools import cached_property
from typing import Any

import jax
import numpy as np

from target_gym.core.python_state import is_library_code

_PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes, np.generic, enum.Enum, range)
_KEY = "_comparison_key"


class StaticValue:
    """A dataclass instance equals another of its class only if all their attributes are equal.

    That includes attributes that are not fields. One that holds a user's function or a mutable
    object makes the instance equal only to itself, as every instance of a plain class is.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # `dataclass` replaces inherited methods, by ones that compare the fields alone.
        for name in ("__eq__", "__hash__"):
            setattr(cls, name, getattr(cls, name))

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, StaticValue) and self._comparison_key == other._comparison_key
        )

    def __hash__(self) -> int:
        return hash(self._comparison_key)

    def __setattr__(self, name: str, value: Any) -> None:
        if _KEY in vars(self) and not name.startswith("_"):
            raise dataclasses.FrozenInstanceError(
                f"Cannot set {name!r}: this {type(self).__name__} is in use, and compiled code "
                "would keep the old value. Make a new env, or keep the value in its params."
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != _KEY}

    @cached_property
    def _comparison_key(self) -> Any:
        cls: Any = type(self)
        if not (dataclasses.is_dataclass(self) and cls.__dataclass_params__.eq):
            return object()
        names = [field.name for field in dataclasses.fields(cls)]
        if not cls.__module__.startswith("target_gym."):  # ours keep only caches beside fields
            others = sorted(vars(self).keys() - names)
            names += [n for n in others if not isinstance(getattr(cls, n, None), cached_property)]
        return cls, tuple((name, _freeze_value(getattr(self, name))) for name in names)


def _freeze_value(value: Any) -> Any:
    """Return a hashable copy of `value`, or a unique object if its behaviour may change."""
    if isinstance(value, (*_PLAIN_TYPES, StaticValue)):
        return value
    if isinstance(value, tuple | list | slice):
        items = (value.start, value.stop, value.step) if isinstance(value, slice) else value
        return type(value), *map(_freeze_value, items)
    if isinstance(value, dict):
        return dict, *map(_freeze_value, value.items())
    if isinstance(value, np.ndarray | jax.Array) and not isinstance(value, jax.core.Tracer):
        if jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
        return value.dtype, value.shape, value.tobytes()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        if value.__dataclass_params__.frozen:  # type: ignore[attr-defined]
            fields = dataclasses.fields(value)
            return type(value), *(_freeze_value(getattr(value, field.name)) for field in fields)
    elif callable(value) and hasattr(value, "__qualname__") and is_library_code(value):
        return value
    return object()
