"""Any scenario file as a task."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from target_gym.blade.arrays import Source, read_document
from target_gym.blade.tasks.base import (
    ScenarioParams,
    ScenarioTask,
    Turn,
    default_ending,
    default_reward,
)
from target_gym.blade.tasks.setup import Setup, Team
from target_gym.core.types import Flag, Scalar, has_tracers
from target_gym.errors import unknown_name

Names = str | Iterable[str]

_SIZES = [field.name for field in dataclasses.fields(Setup) if field.init][2:]


def make_scenario(
    path: Source,
    side: str | None = None,
    *,
    units: Names | None = None,
    objectives: Names | None = None,
    protect: Names = (),
    reward: Callable[[Turn, Any], Scalar] = default_reward,
    terminated: Callable[[Turn, Any], Flag] = default_ending,
    **overrides: Any,
) -> tuple["FileTask", ScenarioParams]:
    """A scenario as `(env, params)`, with a seat for each commanded unit.

    Args:
        path: A scenario file, or its contents, or a `Scenario`.
        side: The learner's, by id or name; by default, the file's current side.
        units: The aircraft and ships that it commands, by id or name; by default, all of them.
        objectives: The units to destroy; by default, the targets of the side's active strikes.
        protect: The side's units whose loss costs more.
        reward: A pure function of a `Turn` and the params.
        terminated: Another, which says whether the episode is over.
        overrides: Sizes (`ticks_per_step`, `salvo`, `full_view`, `max_contacts`, `max_friends`,
            `max_missions`) and fields of the params.
    """
    known = [*_SIZES, *(field.name for field in dataclasses.fields(ScenarioParams))]
    for name in overrides.keys() - known:
        raise unknown_name("scenario option", name, known)
    for name, function in {"reward": reward, "terminated": terminated}.items():
        if not callable(function):
            raise TypeError(f"{name} must be a function of (turn, params), got {function!r}.")

    document = read_document(Path(path) if isinstance(path, str) else path)
    team = Team(
        document["currentSideId"] if side is None else side,
        _names("units", units),
        _names("objectives", objectives),
        _names("protect", protect) or (),
    )
    sizes = {name: overrides.pop(name) for name in _SIZES if name in overrides}
    env = FileTask(Setup(json.dumps(document), (team,), **sizes), reward, terminated)
    base_params = env.default_params
    params = env.checked_params(base_params.replace(**overrides))
    defaults = [
        (name, _to_default(getattr(params, name), getattr(base_params, name)))
        for name in sorted(overrides)
    ]
    changed = tuple((name, default) for name, default in defaults if default is not None)
    return dataclasses.replace(env, defaults=changed), params


@dataclasses.dataclass(frozen=True)
class _Default:
    """A pytree of concrete values, compared by value."""

    value: Any = dataclasses.field(compare=False, repr=False)
    key: float | str


@dataclasses.dataclass(frozen=True)
class FileTask(ScenarioTask):
    """Two are equal only if they behave alike, since `jit` runs one's code for the other."""

    chosen: Setup
    reward: Callable[[Turn, Any], Scalar]
    terminated: Callable[[Turn, Any], Flag]
    defaults: tuple[tuple[str, _Default], ...] = ()

    def _make_defaults(self) -> ScenarioParams:
        values = {name: default.value for name, default in self.defaults}
        return super()._make_defaults().replace(**values)

    @property
    def setup(self) -> Setup:
        return self.chosen

    @property
    def name(self) -> str:
        return self.setup.body["name"]

    def score(self, turn: Turn, params: ScenarioParams) -> Scalar:
        return self.reward(turn, params)

    def is_over(self, turn: Turn, params: ScenarioParams) -> Flag:
        return self.terminated(turn, params)


def _to_default(value: Any, base_value: Any) -> _Default | None:
    """Return `value` as a default, or None if it is traced, batched or equal to `base_value`."""
    leaves, base_leaves = jax.tree.leaves(value), jax.tree.leaves(base_value)
    if has_tracers(leaves) or list(map(np.shape, leaves)) != list(map(np.shape, base_leaves)):
        return None
    if all(map(np.array_equal, leaves, base_leaves)):
        return None
    if np.isscalar(base_value):
        scalar = np.asarray(value).item()
        return _Default(scalar, scalar)
    digest = hashlib.sha256(b"".join(np.asarray(leaf, float).tobytes() for leaf in leaves))
    return _Default(jax.tree.map(np.array, value), digest.hexdigest())


def _names(option: str, given: Names | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    if isinstance(given, set | frozenset):  # which has a new order in every process
        given = sorted(given, key=str)
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{option} must be ids or names, got {given!r}.")
    return names
