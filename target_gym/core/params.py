"""Parameters that know their units and refuse impossible values."""

import dataclasses
import math
from collections.abc import Iterator
from functools import cached_property, wraps
from typing import Any, Self

import jax
import numpy as np
from flax import struct

from target_gym.core.types import Record, has_tracers
from target_gym.errors import unknown_name


@dataclasses.dataclass(frozen=True)
class Quantity:
    """The unit and the bounds of a numeric field."""

    unit: str = ""
    above: float = -math.inf
    at_least: float = -math.inf
    at_most: float = math.inf
    whole: bool = False

    def allows(self, values: np.ndarray) -> bool:
        if values.dtype.kind not in "iuf":
            return False
        if values.dtype.kind == "f" and not self.whole:
            with np.errstate(over="ignore"):  # 1e39 is infinite in float32, and 1e-50 is zero
                rounded = values.astype(jax.dtypes.canonicalize_dtype(float))
            is_flushed = abs(rounded) < np.finfo(rounded.dtype).tiny
            if not np.all(np.isfinite(rounded)) or (self.above == 0 and np.any(is_flushed)):
                return False
        bounded = (values > self.above) & (values >= self.at_least) & (values <= self.at_most)
        in_bounds = bool(np.all(bounded & np.isfinite(values)))
        return in_bounds and not (self.whole and np.any(values % 1))

    def __str__(self) -> str:
        bounds = {"above": self.above, "at least": self.at_least, "at most": self.at_most}
        stated = [f" {word} {bound:.10g}" for word, bound in bounds.items() if math.isfinite(bound)]
        unit = f" ({self.unit})" if self.unit else ""
        return f"a {'whole' if self.whole else 'finite'} number{' and'.join(stated)}{unit}"


def number(default: Any, unit: str = "", **bounds: float) -> Any:
    """A traced field: one number, or a `(low, high)` range if the default is one."""
    quantity = Quantity(unit, whole=isinstance(default, int), **bounds)
    return struct.field(default=default, metadata={"quantity": quantity})


def episode_length(default: int) -> Any:
    """The field `max_steps_in_episode`, bounded so that an int32 clock can count it."""
    return number(default, "steps", at_least=1, at_most=1e9)


def switch(default: bool) -> Any:
    """A field that chooses between rules. It is static: each setting compiles once."""
    return struct.field(default=default, pytree_node=False)


class Checked(Record):
    """A record of `number` and `switch` fields, which refuses impossible values."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        store, count = cls.__init__, len(dataclasses.fields(cls))

        @wraps(store)
        def construct(self: Checked, **values: Any) -> None:
            # JAX names every field when it builds gradients or `in_axes`, which are no parameters.
            if len(values) == count:
                store(self, **values)
            else:
                store(self, **self._tidied(values))
                self.check()

        cls.__init__ = construct  # type: ignore[assignment, method-assign]

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Raises `ValueError` if that makes it impossible."""
        if self._fault is not None:  # gradients or `in_axes`, which any value suits
            return super().replace(**changes)
        changed = super().replace(**self._tidied(changes))
        changed.check()
        return changed

    @classmethod
    def _tidied(cls, values: dict[str, Any]) -> dict[str, Any]:
        defaults = {field.name: field.default for field in dataclasses.fields(cls)}
        for name in values.keys() - defaults.keys():
            raise unknown_name("parameter", name, defaults)
        return {name: _typed_like(defaults[name], value) for name, value in values.items()}

    def check(self) -> None:
        """Raise `ValueError` for an impossible value. Traced values cannot be checked."""
        if self._fault is not None:
            raise ValueError(self._fault)

    def orderings(self) -> Iterator[tuple[str, str]]:
        """Pairs of fields of which the first must lie wholly below the second."""
        yield from ()

    @cached_property
    def _fault(self) -> str | None:
        return next(self._faults(), None)

    def _faults(self) -> Iterator[str]:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            expected = _unmet_expectation(field, value)
            if expected:
                yield f"Parameter {field.name} must be {expected}, got {value!r}."
        for names in self.orderings():
            lower, upper = (getattr(self, name) for name in names)
            if not has_tracers((lower, upper)) and np.any(_ends(lower)[-1] >= _ends(upper)[0]):
                yield f"Parameter {names[0]} = {lower} must be below {names[1]} = {upper}."


class Params(Checked):
    """The numbers of a task. Each can be traced, differentiated and swept with `vmap`."""

    max_steps_in_episode: int = episode_length(200)


def swept_leaves(params: Any, defaults: Any) -> dict[int, tuple[str, Any]]:
    """The name and value of each leaf that has a batch axis, by its place among the leaves."""
    pairs = zip(jax.tree.leaves_with_path(params), jax.tree.leaves(defaults), strict=False)
    return {
        place: (jax.tree_util.keystr(path[:1], simple=True), leaf)
        for place, ((path, leaf), default) in enumerate(pairs)
        if np.ndim(leaf) > np.ndim(default)
    }


def _typed_like(default: Any, value: Any) -> Any:
    """Ranges as tuples, and real quantities as floats: products of int32 values overflow."""
    if isinstance(default, tuple) and (
        isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1
    ):
        return tuple(_typed_like(default[0] if default else None, end) for end in value)
    is_integer = type(value) is int or getattr(getattr(value, "dtype", None), "kind", "") in (
        "i",
        "u",
    )
    return value * 1.0 if isinstance(default, float) and is_integer else value


def _unmet_expectation(field: dataclasses.Field, value: Any) -> str | None:
    if isinstance(field.default, bool):
        return None if isinstance(value, bool | np.bool_) else "True or False"
    quantity = field.metadata.get("quantity")
    if quantity is None or has_tracers(value):
        return None
    ends = _ends(value)
    allowed = all(quantity.allows(end) for end in ends)
    if not isinstance(field.default, tuple):
        return None if allowed and not isinstance(value, tuple | list) else str(quantity)
    if allowed and len(ends) == 2 and np.all(ends[0] <= ends[1]):
        return None
    return f"a (low, high) pair with low <= high, each {quantity}"


def _ends(value: Any) -> list[np.ndarray]:
    return [np.asarray(end) for end in (value if isinstance(value, tuple | list) else [value])]
