"""The base of a task that changes another, and forwards all that the other declares."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from target_gym.core.choices import ActionMask
from target_gym.core.env import Action, Column, Env, FeatureMap, Info, Observation, Outcome, Seat
from target_gym.core.inspection import require_task
from target_gym.core.params import Params
from target_gym.core.policy import Policy
from target_gym.core.seats import Indices, assign_columns
from target_gym.core.types import Pixels


class _Forwarded:
    """An attribute of the wrapped env, which a subclass or an instance may override."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: type | None = None) -> Any:
        return self if wrapper is None else getattr(wrapper.env, self._name)


@dataclasses.dataclass(frozen=True)
class Wrapper(Env[Any, Params]):
    """`env` unchanged. Subclass it, and override `start`, `advance`, `view` or the columns.

    States, random draws, seats, masks, tracked errors, features, the expert, the oracle, frames and
    every other public attribute are those of `env`. docs/wrappers.md has examples.
    """

    env: Env

    name = _Forwarded()
    default_params = _Forwarded()
    observation_columns = _Forwarded()
    action_columns = _Forwarded()
    tracked_names = _Forwarded()
    counted_names = _Forwarded()
    has_deadline = _Forwarded()
    one_piece_envs = _Forwarded()
    usual_envs = _Forwarded()
    scene_type = _Forwarded()
    expert_type = _Forwarded()
    oracle_type = _Forwarded()
    shares_added_columns = _Forwarded()
    observation_attributes = _Forwarded()
    unwrapped = _Forwarded()
    _supports_transition_gradients = _Forwarded()
    _transition_gradients_enabled = _Forwarded()

    def __post_init__(self) -> None:
        require_task(self.env, type(self).__name__)
        if type(self.env).transition is not Env.transition:
            raise TypeError(
                f"{type(self).__name__} would bypass {type(self.env).__name__}.transition. "
                "Override `advance` instead."
            )

    def __getattr__(self, name: str) -> Any:
        # A copy is asked before it has `env`, and a property that raised has its own error.
        if name.startswith("_") or name == "env" or hasattr(type(self), name):
            return object.__getattribute__(self, name)
        if name in self.env.observation_attributes and not self._keeps_observation:
            raise AttributeError(
                f"{name} is for the observations of `env.unwrapped`, and {type(self).__name__} "
                "changes them."
            )
        return getattr(self.env, name)

    def start(self, key: PRNGKeyArray, params: Params) -> Any:
        return self.env.start(key, params)

    def advance(self, key: PRNGKeyArray, state: Any, action: Action, params: Params) -> Outcome:
        return self.env.advance(key, state, action, params)

    def view(self, state: Any, params: Params) -> Observation:
        return self.env.view(self.unwrap_state(state), params)

    def unwrap_state(self, state: Any) -> Any:
        """Return the state of `env`, with the current `time`. Override it if yours is another."""
        return state

    def unwrap_observation(self, obs: Observation) -> Observation:
        """Return the observation of `env` that `obs` was made from, by the names of its columns."""
        if self.observation_columns == self.env.observation_columns:
            return obs
        indices = find_columns(self.env.observation_columns, self.observation_columns)
        if indices is None:
            raise NotImplementedError(
                f"{type(self).__name__} drops or changes columns of {self.env.name}, so it must "
                "override `unwrap_observation` for masks and errors to be read from observations."
            )
        return obs[..., indices]

    def wrap_action(self, action: Action) -> Action:
        """Return this task's action for one of `env`. Override it if your columns differ."""
        return action

    @cached_property
    def seats(self) -> tuple[Seat, ...]:
        inner, sizes = self.env, (len(self.observation_columns), self.num_actions)
        inner_size = len(inner.observation_columns)
        if sizes == (inner_size, inner.num_actions):
            return inner.seats
        if len(inner.seats) == 1:
            return (
                inner.seats[0]._replace(observation=slice(0, sizes[0]), action=slice(0, sizes[1])),
            )
        is_extended = self.observation_columns[:inner_size] == inner.observation_columns
        if not (is_extended and self.num_actions == inner.num_actions):
            raise NotImplementedError(
                f"{type(self).__name__} moves the columns of several seats: override `seats`."
            )
        return inner.seats

    @cached_property
    def seat_columns(self) -> tuple[Indices, ...]:
        if self.seats != self.env.seats:
            return super().seat_columns
        added = range(len(self.env.observation_columns), len(self.observation_columns))
        return assign_columns(self, self.env.seat_columns, added, is_shared=True)

    @property
    def feature_maps(self) -> Mapping[str, FeatureMap]:
        return self.env.feature_maps

    @property
    def learner_type(self) -> str:  # type: ignore[override]
        is_same = self.observation_columns == self.env.observation_columns and self._keeps_actions
        return self.env.learner_type if is_same else Env.learner_type

    @property
    def keeps_rules(self) -> bool:
        """Whether a policy's score here is comparable with one on `env`."""
        return not self._overrides("start", "advance", "transition", "is_truncated")

    def checked_params(self, params: Params | None) -> Params:
        if self._overrides("default_params"):
            params = super().checked_params(params)
        return self.env.checked_params(params)

    def is_truncated(self, state: Any, params: Params) -> Any:
        return self.env.is_truncated(self.unwrap_state(state), params)

    def seat_rewards(self, reward: Any, info: Info) -> dict[str, Any]:
        own, inner = ([(seat.name, seat.sign) for seat in env.seats] for env in (self, self.env))
        if own != inner:
            return super().seat_rewards(reward, info)
        is_individual = len(own) > 1 and type(self.unwrapped).seat_rewards is not Env.seat_rewards
        if is_individual and not (self.keeps_rules or self._overrides("seat_rewards")):
            raise NotImplementedError(
                f"{self.name} pays each seat from `info`, so {type(self).__name__} must override "
                "`seat_rewards` to say what its own step pays each."
            )
        return self.env.seat_rewards(reward, info)

    def ceiling(self, params: Params) -> float:
        return self.env.ceiling(params)

    def get_task_state(self, state: Any) -> Any:
        return self.env.get_task_state(self.unwrap_state(state))

    def tracking_errors(self, obs: Observation) -> Float[Array, " tracked"]:
        if not self.env.tracked_names:
            return super().tracking_errors(obs)
        return self.env.tracking_errors(self.unwrap_observation(obs))

    def action_mask(self, obs: Observation) -> ActionMask:
        if not self._forwards_masks:
            return super().action_mask(obs)
        return self.env.action_mask(self.unwrap_observation(obs))

    def compute_errors(self, obs: Observation, state: Any, params: Params) -> Array:
        if self._overrides("tracking_errors"):
            return self.tracking_errors(obs)
        return self.env.compute_errors(*self._unwrap_step(obs, state, params), params)

    def compute_mask(self, obs: Observation, state: Any, params: Params) -> ActionMask:
        if self._overrides("action_mask") or not self._forwards_masks:
            return self.action_mask(obs)
        return self.env.compute_mask(*self._unwrap_step(obs, state, params), params)

    def make_expert(self, params: Params) -> Policy | None:
        if self._overrides("expert_type"):
            return super().make_expert(params)
        return self._wrap_policy(self.env.make_expert(params), params)

    def make_oracle(self, params: Params, horizon: int, iterations: int) -> Policy | None:
        # To see this wrapper's rules the planner must step it, which needs the task's own state.
        changes_step = not self.keeps_rules and self._keeps_actions
        if self._overrides("oracle_type") or (changes_step and self._has_task_state):
            return super().make_oracle(params, horizon, iterations)
        return self._wrap_policy(self.env.make_oracle(params, horizon, iterations), params)

    def render(self, state: Any, params: Params | None = None) -> Pixels:
        states = state if isinstance(state, list) else [state]
        inner_states = list(map(self.unwrap_state, states))
        inner = inner_states if isinstance(state, list) else inner_states[0]
        return self.env.render(inner, self.checked_params(params))

    def scene(self, params: Params | None = None) -> Any:
        params = self.checked_params(params)
        if self._overrides("render") and self._has_task_state:
            return pkgutil.resolve_name(Env.scene_type)(self, params)  # which calls `render`
        return self.env.scene(params)

    def _overrides(self, *names: str) -> bool:
        return any(
            name in vars(self) or getattr(type(self), name) is not getattr(Wrapper, name)
            for name in names
        )

    @property
    def _keeps_observation(self) -> bool:
        return not self._overrides("view")

    @property
    def _keeps_actions(self) -> bool:
        return self.action_columns == self.env.action_columns

    @property
    def _forwards_masks(self) -> bool:
        return self.env.is_discrete and self._keeps_actions

    @property
    def _has_task_state(self) -> bool:
        is_inner_plain = not isinstance(self.env, Wrapper) or self.env._has_task_state
        return is_inner_plain and not self._overrides("unwrap_state")

    def _unwrap_step(self, obs: Observation, state: Any, params: Params) -> tuple[Observation, Any]:
        state = self.unwrap_state(state)
        return obs if self._keeps_observation else self.env.view(state, params), state

    def _wrap_policy(self, policy: Policy | None, params: Params) -> Policy | None:
        if policy is None or not (self._keeps_actions or self._overrides("wrap_action")):
            return None
        if not self._overrides("view", "unwrap_state", "wrap_action"):
            return policy
        return Policy(
            apply_fn=_WrappedPolicy(self),
            params=(policy, params),
            init_state=policy.init_state,
            reads_state=policy.reads_state or not self._keeps_observation,
        )


def _set_attribute(wrapper: Wrapper, name: str, value: Any) -> None:
    """A frozen dataclass would reject `self.env = env` in the `__init__` of a subclass."""
    if name == "env" and "env" not in vars(wrapper):
        object.__setattr__(wrapper, name, value)
        Wrapper.__post_init__(wrapper)
    else:
        _set_frozen_attribute(wrapper, name, value)


_set_frozen_attribute = Wrapper.__setattr__
Wrapper.__setattr__ = _set_attribute  # type: ignore[method-assign, assignment]


@dataclasses.dataclass(frozen=True)
class _WrappedPolicy:
    """A policy of the wrapped env, on that env's own observations."""

    wrapper: Wrapper

    def __call__(self, settings: tuple, memory: Any, obs: Observation, state: Any = None) -> tuple:
        policy, params = settings
        if state is not None:
            obs, state = self.wrapper._unwrap_step(obs, state, params)
        action, memory = policy.act(memory, obs, state)
        return self.wrapper.wrap_action(action), memory


def find_columns(columns: tuple[Column, ...], among: tuple[Column, ...]) -> Any:
    """Return the indices of `columns`, as a slice if adjacent, or None if one is absent."""
    index_of = {column: index for index, column in enumerate(among)}
    if not all(column in index_of for column in columns):
        return None
    indices = np.array([index_of[column] for column in columns])
    is_adjacent = np.all(np.diff(indices) == 1)
    return slice(int(indices[0]), int(indices[-1]) + 1) if is_adjacent else indices
