"""The base of every task: gymnax's interface, with input checks and resets written once."""

import abc
import math
import pkgutil
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import environment, spaces
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from target_gym.core.batching import replace_where, select
from target_gym.core.choices import ActionMask, Choice, MultiDiscrete
from target_gym.core.generations import note_trace
from target_gym.core.identity import StaticValue
from target_gym.core.params import Params, swept_leaves
from target_gym.core.random import check_one_key, child, to_threefry
from target_gym.core.seats import Indices, assign_columns
from target_gym.core.types import Count, Flag, Pixels, Scalar, has_tracers, like

Observation = Float[Array, " observation"]
Action = Float[Array, " action"] | Choice
Info = dict[str, Any]
TaskState = TypeVar("TaskState", bound=Any)
TaskParams = TypeVar("TaskParams", bound=Params)

_RESTART_STREAM = 0x52535452  # "RSTR": keeps a restart's draws apart from the step's own
_MOST_CHOICES = 2**24  # a float32 holds every whole number up to this
_ONE_ENV = "takes one env at a time: use jax.vmap or tg.rollout for a batch."


class Column(NamedTuple):
    """One value of an observation or an action. `scale` is its usual size, for normalising.

    A value of a discrete action is the index of one of its `choices`.
    """

    name: str
    unit: str = ""
    scale: float = 1.0
    choices: tuple[str, ...] = ()


class Seat(NamedTuple):
    """One agent's share of the joint observation and action. Agents of a role are alike.

    Its reward is the task's times its `sign`, which is -1 on an opposing team.
    """

    name: str
    role: str
    observation: slice
    action: slice
    sign: int = 1


class FeatureMap(NamedTuple):
    """Network inputs of about unit size, which `compute` makes from the values of `columns`."""

    columns: tuple[Column, ...]
    compute: Callable[[Observation], dict[str, Scalar]]


class Outcome(NamedTuple):
    """What a task's rules make of one step.

    `restart` asks for a fresh state that keeps the episode's clock, and does not end it.
    """

    state: Any
    reward: Scalar
    terminated: Flag | bool = False
    restart: Flag | bool = False
    info: Info | None = None


class Env(StaticValue, environment.Environment, abc.ABC, Generic[TaskState, TaskParams]):
    """A gymnax environment made from three pure functions: `start`, `advance` and `view`.

    A state is a pytree with `replace` and an int32 `time`, which this class advances. Make a
    subclass a frozen dataclass whose fields are its sizes: equal envs share compiled code.
    """

    _supports_transition_gradients = True
    _transition_gradients_enabled = True

    has_deadline = False
    """Whether the time limit is part of the game, so that nothing is to be earned after it."""

    one_piece_envs = 1
    """Up to so many envs, a step that Python calls is quicker if compiled as one function."""

    usual_envs = 4096
    """The size of a batch that the command line runs by default."""

    scene_type = "target_gym.viewer.plain_scene:PlainScene"
    """What shows this task's states. It is imported only when something is drawn."""

    expert_type: str | None = None
    """As "module:attribute", what builds the task's hand-designed policy from `(env, params)`."""

    oracle_type: str | None = None
    """The same for its planner, from `(env, params, horizon, iterations)`."""

    learner_type = "target_gym_baselines.learning.learners:PlainLearner"
    """What gives our trainers the networks and default settings for this task."""

    shares_added_columns = False
    """Whether every seat observes a column that is in no seat's slice and has no seat's name."""

    observation_attributes: tuple[str, ...] = ()
    """The task's own attributes that hold only for its own observation columns."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # In gymnax `step` calls `step_env`, and `reset` calls `reset_env`. Ours do not.
        for name in ("step", "reset"):
            if f"{name}_env" in vars(cls) and getattr(cls, name) is getattr(Env, name):
                setattr(cls, name, getattr(environment.Environment, name))

    @property
    @abc.abstractmethod
    def default_params(self) -> TaskParams:
        """The scored parameters."""

    @property
    @abc.abstractmethod
    def observation_columns(self) -> tuple[Column, ...]:
        """What each value of an observation is."""

    @property
    @abc.abstractmethod
    def action_columns(self) -> tuple[Column, ...]:
        """What each value of an action is. Either all have choices, or all lie between -1 and 1."""

    @abc.abstractmethod
    def start(self, key: PRNGKeyArray, params: TaskParams) -> TaskState:
        """The first state of an episode."""

    @abc.abstractmethod
    def advance(
        self, key: PRNGKeyArray, state: TaskState, action: Action, params: TaskParams
    ) -> Outcome:
        """One step from `state.time`, with no reset and no time limit."""

    @abc.abstractmethod
    def view(self, state: TaskState, params: TaskParams) -> Observation:
        """The observation of a state."""

    @property
    def seats(self) -> tuple[Seat, ...]:
        """How agents divide the observation and the action."""
        observation, action = slice(0, len(self.observation_columns)), slice(0, self.num_actions)
        return (Seat("agent", "agent", observation, action),)

    @cached_property
    def seat_columns(self) -> tuple[Indices, ...]:
        """The indices that each seat observes: its slice, and added columns that are for it."""
        own = [seat.observation for seat in self.seats]
        is_added = np.ones(len(self.observation_columns), bool)
        for indices in own:
            is_added[indices] = False
        return assign_columns(
            self, own, np.flatnonzero(is_added).tolist(), self.shares_added_columns
        )

    @property
    def tracked_names(self) -> tuple[str, ...]:
        """What each of the `tracking_errors` is."""
        return ()

    def seat_rewards(self, reward: Any, info: Info) -> dict[str, Any]:
        """What each seat earned in a step."""
        return {seat.name: seat.sign * reward for seat in self.seats}

    def tracking_errors(self, obs: Observation) -> Float[Array, " tracked"]:
        """The errors, in metres, that reports show beside the cost."""
        return obs[:0]

    @property
    def counted_names(self) -> tuple[str, ...]:
        """The keys of `info` whose sums over an episode reports show beside its return."""
        return ()

    def action_mask(self, obs: Observation) -> ActionMask:
        """Which choices are legal now, for each value of a discrete action in turn.

        It reads a NumPy or JAX observation, or a batch of them.
        """
        count = sum(len(column.choices) for column in self.action_columns)
        return obs.__array_namespace__().ones((*obs.shape[:-1], count), bool)

    @property
    def feature_maps(self) -> Mapping[str, FeatureMap]:
        """By seat name, what `tg.ScaleObservations` gives in place of some columns."""
        return {}

    def ceiling(self, params: TaskParams) -> float:
        """Return the cost of a step with every error at its instrument's resolution, or NaN."""
        return math.nan

    def make_expert(self, params: TaskParams) -> Any:
        """Return the task's hand-designed `tg.Policy`, or None."""
        return self.expert_type and pkgutil.resolve_name(self.expert_type)(self, params)

    def make_oracle(self, params: TaskParams, horizon: int, iterations: int) -> Any:
        """Return the task's planner as a `tg.Policy`, or None."""
        factory = self.oracle_type and pkgutil.resolve_name(self.oracle_type)
        return factory(self, params, horizon, iterations) if callable(factory) else None

    @property
    def unwrapped(self) -> "Env[Any, Any]":
        """The task inside any wrappers."""
        return self

    def get_task_state(self, state: Any) -> Any:
        """Return the state of `unwrapped` that `state` holds."""
        return state

    def compute_errors(
        self, obs: Observation, state: TaskState, params: TaskParams
    ) -> Float[Array, " tracked"]:
        """Return `tracking_errors`. A wrapper that changes `obs` takes them from `state`."""
        return self.tracking_errors(obs)

    def compute_mask(self, obs: Observation, state: TaskState, params: TaskParams) -> ActionMask:
        """Return `action_mask`. A wrapper that changes `obs` takes it from `state`."""
        return self.action_mask(obs)

    @property
    def is_discrete(self) -> bool:
        return bool(self.action_columns[0].choices)

    @property
    def num_actions(self) -> int:
        return len(self.action_columns)

    def action_space(self, params: TaskParams | None = None) -> Any:
        """A `MultiDiscrete` if the action's columns have choices, or else a `Box`."""
        if self.is_discrete:
            return MultiDiscrete([len(column.choices) for column in self.action_columns])
        return spaces.Box(-1.0, 1.0, (self.num_actions,), jnp.result_type(float))

    def observation_space(self, params: TaskParams | None = None) -> spaces.Box:
        shape = (len(self.observation_columns),)
        return spaces.Box(-jnp.inf, jnp.inf, shape, jnp.result_type(float))

    def with_transition_gradients(self) -> "Env[TaskState, TaskParams]":
        """This env: gradients already pass through its steps, if it has any."""
        return self if self.supports_transition_gradients else super().with_transition_gradients()

    def get_obs(
        self, state: TaskState, params: TaskParams | None = None, key: PRNGKeyArray | None = None
    ) -> Observation:
        """The observation of a state."""
        return self._view(state, self.checked_params(params))

    def reset(
        self, key: PRNGKeyArray, params: TaskParams | None = None
    ) -> tuple[Observation, TaskState]:
        """Start an episode."""
        return self._reset(key, self.checked_params(params))

    reset_env = reset

    def step_env(
        self,
        key: PRNGKeyArray,
        state: TaskState,
        action: ArrayLike,
        params: TaskParams | None = None,
    ) -> tuple[Observation, TaskState, Scalar, Flag, Info]:
        """One step as `(obs, state, reward, terminated, info)`. It never starts a new episode."""
        return self._checked(Env._step_within, key, state, action, self.checked_params(params))

    def step(
        self,
        key: PRNGKeyArray,
        state: TaskState,
        action: ArrayLike,
        params: TaskParams | None = None,
    ) -> tuple[Observation, TaskState, Scalar, Flag, Flag, Info]:
        """One step as `(obs, state, reward, terminated, truncated, info)`.

        If either flag is set, `obs` and `state` start the next episode, and the last observation
        of this one is `info["final_observation"]`.
        """
        return self._checked(Env._step_and_reset, key, state, action, self.checked_params(params))

    def render(
        self, state: TaskState | list[TaskState], params: TaskParams | None = None
    ) -> Pixels:
        """An RGB picture of one env's state. Of a list, it draws the last, with trails."""
        states = state if isinstance(state, list) else [state]
        if not states:
            raise ValueError("Expected a state, or a list of at least one.")
        if has_tracers(states[-1]):
            raise TypeError("render draws on the host: call it outside jit, vmap and scan.")
        last, scene = self.conformed(states[-1], self.checked_params(params)), self.scene(params)
        for each in [*states[:-1], last]:
            scene.add(each)
        return scene.draw(len(states) - 1)

    def scene(self, params: TaskParams | None = None) -> Any:
        """An empty `viewer.scene.Scene`, to which the states of an episode are added."""
        return pkgutil.resolve_name(self.scene_type)(self, self.checked_params(params))

    def transition(
        self, key: PRNGKeyArray, state: TaskState, action: Action, params: TaskParams
    ) -> Outcome:
        """`advance` and the clock, with no checks and no restart: the step to plan through."""
        outcome = self.advance(key, state, action, params)
        return outcome._replace(state=outcome.state.replace(time=state.time + 1))

    def checked_params(self, params: TaskParams | None) -> TaskParams:
        """`params`, or the defaults for None. Raises an error if this task cannot use them."""
        expected = self.default_params
        if params is None:
            return expected
        if not isinstance(params, type(expected)):
            raise TypeError(
                f"{self.name} expects {type(expected).__name__}, got {type(params).__name__}."
            )
        params.check()
        return params

    @partial(jax.jit, static_argnums=0)
    def _view(self, state: TaskState, params: TaskParams) -> Observation:
        self._check_one_env(params)
        return self.view(self.conformed(state, params), params)

    @partial(jax.jit, static_argnums=0)
    def _reset(self, key: PRNGKeyArray, params: TaskParams) -> tuple[Observation, TaskState]:
        self._check_one_env(params, key)
        state = self._start(to_threefry(key), params)
        return self._view(state, params), state

    @partial(jax.jit, static_argnums=(0, 1))
    def _checked(
        self, step: Callable[..., Any], key: PRNGKeyArray, state: Any, action: Any, params: Any
    ) -> Any:
        """One of the two kinds of step, on inputs as users give them."""
        self._check_one_env(params, key)
        state = self.conformed(state, params)
        action = checked_action(action, self.action_space(params), self.name)
        return step(self, to_threefry(key), state, action, params)

    def _step_within(
        self, key: PRNGKeyArray, state: TaskState, action: Action, params: TaskParams
    ) -> tuple[Observation, TaskState, Scalar, Flag, Info]:
        moved, reward, terminated, restart, info = self.transition(key, state, action, params)
        state = self._restarted(restart, key, moved, params)
        return self._view(state, params), state, reward, jnp.asarray(terminated), dict(info or {})

    def _step_and_reset(
        self, key: PRNGKeyArray, state: TaskState, action: Action, params: TaskParams
    ) -> tuple[Observation, TaskState, Scalar, Flag, Flag, Info]:
        step_key = child(key, 0)
        moved, reward, ended, restart, own_info = self.transition(step_key, state, action, params)
        terminated, truncated = jnp.asarray(ended), self.is_truncated(moved, params)
        done = terminated | truncated

        def fresh(key: PRNGKeyArray, time: Count, done: Flag, params: TaskParams) -> TaskState:
            # A restart and a new episode differ only in key and clock, so one start serves both.
            step_key, reset_key = child(key, 0), child(key, 1)
            key = jnp.where(done, reset_key, _restart_key(step_key, time))
            return self._start(key, params).replace(time=jnp.where(done, 0, time))

        state = replace_where(restart | done, fresh, (key, moved.time, done, params), moved)
        # XLA deletes this line's work from a loop that does not read it.
        final_obs = self._view(self._restarted(restart, step_key, moved, params), params)
        info = {"terminated": terminated, "truncated": truncated, "final_observation": final_obs}
        obs = self._view(state, params)
        return obs, state, reward, terminated, truncated, dict(own_info or {}) | info

    def _restarted(
        self, restart: Flag | bool, key: PRNGKeyArray, state: TaskState, params: TaskParams
    ) -> TaskState:
        if restart is False:  # a task that never restarts need not compile a start for it
            return state

        def fresh(key: PRNGKeyArray, time: Count, params: TaskParams) -> TaskState:
            return self._start(_restart_key(key, time), params).replace(time=time)

        return replace_where(jnp.asarray(restart), fresh, (key, state.time, params), state)

    @partial(jax.jit, static_argnums=0)
    def _start(self, key: PRNGKeyArray, params: TaskParams) -> TaskState:
        note_trace(self)
        state = self.start(key, params)
        # Under `shard_map` a loop's carry must vary by device from the first, constants included.
        # XLA removes this choice, but it types every leaf as the key is typed.
        return select(jax.random.key_data(key)[0] > 0, state, state)

    def conformed(self, state: TaskState, params: TaskParams) -> TaskState:
        """`state` with the types of a fresh one, so that one built by hand may hold any numbers."""
        if jnp.ndim(getattr(state, "time", 0)):
            shape = jnp.shape(state.time)
            raise ValueError(f"Got a batch of states of shape {shape}. {self.name} {_ONE_ENV}")
        fresh = jax.eval_shape(lambda: self._start(jax.random.PRNGKey(0), params))
        if len({jax.tree.structure(fresh), jax.tree.structure(state)}) > 1:
            raise TypeError(f"Expected a state from {self!r}, got one of another task or size.")
        return like(fresh, state)

    def _check_one_env(self, params: TaskParams, key: PRNGKeyArray | None = None) -> None:
        if key is not None:
            check_one_key(key, f"{self.name} {_ONE_ENV}")
        for name, leaf in swept_leaves(params, self.default_params).values():
            raise ValueError(f"Parameter {name} has shape {leaf.shape}. {self.name} {_ONE_ENV}")


def get_scored_reward(reward: Any, info: Info | None) -> Any:
    """Return the reward from before `CompressRewards`, unless a wrapper has changed it since."""
    if not info or "compressed_reward" not in info:
        return reward
    return jnp.where(reward == info["compressed_reward"], info["true_reward"], reward)


def checked_action(action: Any, space: Any, owner: str, xp: Any = jnp) -> Any:
    """`action` as a JAX or NumPy array of `space`, or an error that says what `owner` expected."""
    expected = f"{owner} expects an action of shape {space.shape}"
    if action is None or isinstance(action, dict):
        raise TypeError(f"{expected}, got {type(action).__name__}.")
    try:
        whole = jnp.issubdtype(space.dtype, jnp.integer)
        action = xp.asarray(action, float if whole else space.dtype)
    except (TypeError, ValueError, OverflowError) as error:
        got = type(action).__name__
        raise TypeError(f"{expected}, got a {got} that is not an array of numbers.") from error
    if action.shape != space.shape:
        raise ValueError(f"{expected}, got {action.shape}.")
    if whole:  # a cast would make a legal choice of 1.5 or NaN, and -1 is none
        exact = (action == xp.floor(action)) & (abs(action) <= _MOST_CHOICES)
        return xp.where(exact, action, -1).astype(space.dtype)
    return action


def _restart_key(step_key: PRNGKeyArray, time: Count) -> PRNGKeyArray:
    return child(child(step_key, time), _RESTART_STREAM)
