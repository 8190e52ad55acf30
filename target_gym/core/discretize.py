"""Continuous tasks for trainers that take only discrete actions."""

import dataclasses
import math
from functools import cached_property
from numbers import Integral
from typing import Any

import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from jaxtyping import Float, PRNGKeyArray

from target_gym.core.env import Action, Column, Outcome, checked_action
from target_gym.core.params import Params
from target_gym.core.wrapper import Wrapper
from target_gym.errors import check_count

MAX_LEVELS = 1000
MAX_COMBINATIONS = 2**24


@dataclasses.dataclass(frozen=True)
class DiscretizeActions(Wrapper):
    """A continuous task in which each value of the action is the index of one of `levels`.

    An index that is out of range acts as the value 0, and `info["illegal_actions"]` counts those.

    Attributes:
        env: A task with continuous actions.
        levels: How many values to space evenly from -1 to 1, or the values themselves.
    """

    levels: int | tuple[float, ...] = 5

    keeps_rules = True
    _supports_transition_gradients = False
    _transition_gradients_enabled = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.env.is_discrete:
            raise ValueError(f"{self.env.name} already has discrete actions.")
        if np.ndim(self.levels) == 0:
            check_count("levels", self.levels, 2, MAX_LEVELS)
        values = self.values
        if not (values.ndim == 1 and 2 <= len(values) <= MAX_LEVELS and np.all(abs(values) <= 1)):
            raise ValueError(
                f"levels must be 2 to {MAX_LEVELS} values from -1 to 1, got {self.levels!r}."
            )

    @cached_property
    def values(self) -> Float[np.ndarray, " levels"]:
        """The continuous value of each index."""
        is_count = isinstance(self.levels, Integral)
        return np.linspace(-1, 1, self.levels) if is_count else np.array(self.levels, float)  # type: ignore[arg-type]

    @cached_property
    def action_columns(self) -> tuple[Column, ...]:
        choices = tuple(f"{value:g}" for value in self.values)
        return tuple(column._replace(choices=choices) for column in self.env.action_columns)

    def advance(self, key: PRNGKeyArray, state: Any, action: Action, params: Params) -> Outcome:
        is_legal = (action >= 0) & (action < len(self.values))
        controls = jnp.where(is_legal, jnp.array(self.values.tolist())[action], 0.0)
        outcome = self.env.advance(key, state, controls, params)
        illegal = {"illegal_actions": jnp.sum(~is_legal, dtype=jnp.int32)}
        return outcome._replace(info={**(outcome.info or {}), **illegal})

    def wrap_action(self, action: Action) -> Action:
        distances = abs(action[:, None] - jnp.array(self.values.tolist()))
        return jnp.argmin(distances, axis=1).astype(jnp.int32)

    def flatten_actions(self) -> "FlatActions":
        """Return a gymnax wrapper of this task whose action is one `Discrete`, as DQN needs."""
        return FlatActions(self)


@dataclasses.dataclass(frozen=True)
class FlatActions:
    """A gymnax wrapper whose action numbers every combination, the last value changing fastest."""

    env: DiscretizeActions

    def __post_init__(self) -> None:
        check_count("The number of action combinations", self.num_actions, 1, MAX_COMBINATIONS)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("env", "step_env", "seats"):
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def num_actions(self) -> int:
        return math.prod(self.env.action_space().counts)

    def action_space(self, params: Params | None = None) -> spaces.Discrete:
        return spaces.Discrete(self.num_actions)

    def step(self, key: PRNGKeyArray, state: Any, action: Any, params: Params | None = None) -> Any:
        index = checked_action(action, self.action_space(), self.env.name)
        return self.env.step(key, state, self.env.action_space().unravel_action(index), params)
