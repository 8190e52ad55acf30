"""The errors of replayed outputs against recorded ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from target_gym.core.env import Column
from target_gym.verification.recording import Outputs, Recording


class OutputError(NamedTuple):
    """The error in one output that is largest relative to its tolerance."""

    name: str  # of the observation column, or of the output
    step_index: int
    error: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


def compute_errors(actual: Outputs, expected: Outputs, columns: Sequence[Column]) -> Outputs:
    """Return the error of every value, with NaN as infinity.

    An observation's is in units of its column's scale, a reward's is relative to
    `max(1, abs(expected))`, and that of a flag or a count is absolute.
    """
    scales = {
        "observation": np.array([column.scale for column in columns]),
        "reward": np.maximum(1, np.abs(expected["reward"])),
    }
    errors = {
        name: np.abs(np.subtract(actual[name], values, dtype=float)) / scales.get(name, 1)
        for name, values in expected.items()
    }
    return {name: np.where(np.isnan(error), np.inf, error) for name, error in errors.items()}


def compare_outputs(
    actual: Outputs, recording: Recording, columns: Sequence[Column]
) -> dict[str, OutputError]:
    """Return the largest error of each output. Env `i` replays recorded env `i % env_count`."""
    env_count = len(recording.inputs.reset_keys)

    def compute_extreme_errors(reduce: np.ufunc) -> Outputs:
        extremes = {
            name: np.stack(
                [reduce.reduce(values[:, index::env_count], axis=1) for index in range(env_count)],
                axis=1,
            )
            for name, values in actual.items()
        }
        return compute_errors(extremes, recording.expected, columns)

    # The largest error among the copies of an env is that of their minimum or their maximum.
    low, high = compute_extreme_errors(np.minimum), compute_extreme_errors(np.maximum)
    largest = {}
    for name in recording.expected:
        errors = np.maximum(low[name], high[name])
        tolerances = np.broadcast_to(recording.tolerances.get(name, 0.0), errors.shape)
        ratios = errors / tolerances if name in recording.tolerances else errors
        index = np.unravel_index(np.argmax(ratios), errors.shape)
        label = columns[int(index[2])].name if name == "observation" else name
        largest[name] = OutputError(
            label, int(index[0]), float(errors[index]), float(tolerances[index])
        )
    return largest
