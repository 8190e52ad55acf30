"""Which seats observe the columns that a subclass or a wrapper adds outside their slices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

Indices = slice | Int[np.ndarray, " columns"]


def assign_columns(
    env: Any, own: Sequence[Indices], added: Sequence[int], is_shared: bool
) -> tuple[Indices, ...]:
    """Return each seat's `own` indices, and those of the columns in `added` that it observes.

    A column named `SEAT.NAME` goes to that seat. Any other goes to every seat if `is_shared`.
    """
    columns, prefixes = env.observation_columns, tuple(f"{seat.name}." for seat in env.seats)

    def extend_indices(indices: Indices, prefix: str) -> Indices:
        names = ((index, columns[index].name) for index in added)
        extra = [
            i
            for i, name in names
            if name.startswith(prefix) or (is_shared and not name.startswith(prefixes))
        ]
        return np.append(np.arange(len(columns))[indices], extra) if extra else indices

    return tuple(map(extend_indices, own, prefixes))


def count_columns(indices: Indices) -> int:
    return indices.stop - indices.start if isinstance(indices, slice) else len(indices)
