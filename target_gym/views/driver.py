"""Envs stepped from Python, with NumPy in and out: the base of every stateful view."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from gymnax.environments.spaces import gymnax_space_to_gym_space
from jaxtyping import Array, PRNGKeyArray

from target_gym.core.batching import replace_where, rows_of, select
from target_gym.core.camera import Camera, checked_render_mode
from target_gym.core.choices import MultiDiscrete
from target_gym.core.env import Env, Info, checked_action
from target_gym.core.inspection import has_custom_step, has_masks
from target_gym.core.one_piece import host_program
from target_gym.core.packing import Packed
from target_gym.core.random import child
from target_gym.core.refresh import get_current_rules
from target_gym.core.rollout import reset_key_of, step_keys_of
from target_gym.core.types import Count, Flag, Pixels, like
from target_gym.core.wrapper import Wrapper
from target_gym.errors import check_count
from target_gym.forking import validate_process
from target_gym.registry import resolve_task
from target_gym.views.stepping import (
    compute_action_mask,
    split_step_info,
    step_without_reset,
    unwrap_env,
    unwrap_env_state,
)

MOST_ENVS = 10**7
_SEEDS = 2**64


class Result(NamedTuple):
    obs: Any
    reward: Any
    terminated: Any
    truncated: Any
    info: Info
    final_obs: Any = None  # with `SAME_STEP`, from before any reset


class _Plan(NamedTuple):
    """What a step is compiled for."""

    env: Any
    num_envs: int | None
    mode: AutoresetMode


class _Run(NamedTuple):
    key: Array  # its data
    steps: Count
    state: Any
    ended: Flag
    obs: Any = None  # of `state`, where a custom `step` has already started the next episode


class Driver:
    """One env, or `num_envs` of them. Env i of a seed draws what env i of `tg.rollout` draws."""

    def __init__(
        self,
        env: Any,
        params: Any,
        num_envs: int | None = None,
        mode: AutoresetMode = AutoresetMode.DISABLED,
        render_mode: str | None = None,
    ) -> None:
        self._task = unwrap_env(env)
        if checked_render_mode(render_mode) and not isinstance(self._task, Env):
            raise TypeError(f"render_mode needs a task built on tg.Env, and {env.name} is none.")
        self._cameras: dict[tuple[int, int], Camera] = {}  # by env, and the step its episode began
        self.observation_space = gymnax_space_to_gym_space(env.observation_space(params))
        self.action_space = self._actions = _gymnasium_space(env.action_space(params))
        self.is_masked = has_masks(env)
        if num_envs is not None:
            check_count("num_envs", num_envs, 1, MOST_ENVS)
            self._actions = batch_space(self.action_space, num_envs)
        self._plan = _Plan(get_current_rules(env), num_envs, mode)
        self._default_params = self._given_params = params
        self._params: Packed | None = None
        self._runs: Packed | None = None
        self._mask: Any = None

    def reset(self, seed: int | None, draws: np.random.Generator, options: Any = None) -> Any:
        """Return the first observation. `options` override parameters until the next reset."""
        validate_process()
        _, params = resolve_task(self._plan.env, self._default_params, options or {})
        if self._params is None or params is not self._given_params:
            self._params = jax.device_put(Packed.of(jax.tree.map(_as_jax_would, params)))
        self._given_params, self._cameras = params, {}
        self._runs, packed = _reset(self._plan, seed_data(seed, draws), self._params)
        obs, mask = fetched(packed)
        self._update_mask(obs, mask)
        return obs

    def step(self, action: Any) -> Result:
        validate_process()
        if self._runs is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        action = checked_action(action, self._actions, self._plan.env.name, np)
        self._runs, packed = _step(self._plan, self._runs, action, self._params)
        result, mask = fetched(packed)
        self._update_mask(result.obs, mask)
        return result

    def action_masks(self) -> np.ndarray:
        """Which choices are legal now, for each value of the action in turn."""
        if not self.is_masked:
            raise TypeError(f"{self._plan.env.name} has no action masks.")
        if self._runs is None:
            raise gymnasium.error.ResetNeeded("There is no mask before reset().")
        return self._mask.copy()

    def pictures(self) -> list[Pixels]:
        """One of each env."""
        if self._runs is None:
            raise gymnasium.error.ResetNeeded("There is nothing to draw before reset().")
        runs, earlier, self._cameras = fetched(self._runs), self._cameras, {}
        params, pictures = self._given_params, []
        for index in range(self._plan.num_envs or 1):
            run = rows_of(runs, index) if self._plan.num_envs else runs
            state = self._task.get_task_state(unwrap_env_state(run.state))
            episode = index, int(run.steps - state.time)
            self._cameras[episode] = earlier.get(episode) or Camera(self._task.scene(params))
            pictures.append(self._cameras[episode].picture(state, run.steps))
        return pictures

    def _update_mask(self, obs: Any, mask: Any) -> None:
        if self.is_masked:
            self._mask = np.array(self._plan.env.action_mask(obs) if mask is None else mask)

    @property
    def ended(self) -> np.ndarray:
        """Whether each env's episode has ended."""
        return np.asarray(self._fetch_runs().ended)

    @property
    def state(self) -> Any:
        """The task's own state, as NumPy arrays. Assigning a saved one restores it."""
        return self._fetch_runs().state

    @state.setter
    def state(self, state: Any) -> None:
        current = self.state
        expected, actual = (jax.tree.map(np.shape, tree) for tree in (current, state))
        if type(state) is not type(current) or actual != expected:
            raise TypeError(f"Expected a state from this env's `state`, got another {type(state)}.")
        self._cameras = {}
        self._runs, mask = _restore(self._plan, self._runs, like(current, state), self._params)
        self._mask = None if mask is None else np.array(mask)

    def _fetch_runs(self) -> _Run:
        if self._runs is None:
            raise gymnasium.error.ResetNeeded("There is no state before reset().")
        return fetched(self._runs)


def _gymnasium_space(space: Any) -> Any:
    if isinstance(space, MultiDiscrete):
        return gymnasium.spaces.MultiDiscrete(np.array(space.counts))
    return gymnax_space_to_gym_space(space)


def _as_jax_would(leaf: Any) -> np.ndarray:
    leaf = np.asarray(leaf)
    return leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype))


def fetched(packed: Packed) -> Any:
    """Copies, because trainers write into what they are given."""
    return packed.packing.unpack(tuple(map(np.array, packed.buffers)))


def _for_envs(plan: _Plan, function: Callable[..., Any]) -> Callable[..., Any]:
    return function if plan.num_envs is None else jax.vmap(function)


def _is_small(plan: _Plan, *_: Any) -> bool:
    return (plan.num_envs or 1) <= getattr(plan.env, "one_piece_envs", 1)


def seed_data(seed: int | None, draws: np.random.Generator) -> np.ndarray:
    """The data of a seed's key. Without a seed that fits one, `draws` gives it."""
    if seed is None or seed >= _SEEDS:
        seed = int(draws.integers(_SEEDS, dtype=np.uint64))
    return np.array(divmod(int(seed), 2**32), np.uint32)


def key_from(data: Array) -> PRNGKeyArray:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


@host_program(_is_small)
def _reset(plan: _Plan, key_data: Array, packed_params: Packed) -> tuple[Packed, Packed]:
    params = packed_params.unpacked()

    def begin(index: Count) -> tuple[_Run, Any]:
        key = child(key_from(key_data), index)
        obs, state = plan.env.reset(reset_key_of(key), params)
        run = _Run(jax.random.key_data(key), jnp.int32(0), state, jnp.bool(False))
        run = run._replace(obs=obs) if _defers_reset(plan) else run
        return run, (obs, _compute_wrapped_mask(plan.env, obs, state, params))

    runs, obs = _for_envs(plan, begin)(0 if plan.num_envs is None else jnp.arange(plan.num_envs))
    return Packed.of(runs), Packed.of(obs)


@host_program(_is_small)
def _step(plan: _Plan, runs: Packed, action: Array, packed_params: Packed) -> tuple[Packed, Packed]:
    params = packed_params.unpacked()

    def step(run: _Run, action: Array) -> tuple[_Run, Any]:
        key, _ = step_keys_of(key_from(run.key), run.steps)
        run, result = _transition(plan, key, run, action, params)
        run = run._replace(steps=run.steps + 1, ended=result.terminated | result.truncated)
        return run, (result, _compute_wrapped_mask(plan.env, result.obs, run.state, params))

    runs, result = _for_envs(plan, step)(runs.unpacked(), action)
    return Packed.of(runs), Packed.of(result)


@partial(jax.jit, static_argnums=0)
def _restore(plan: _Plan, runs: Packed, state: Any, packed_params: Packed) -> tuple[Packed, Any]:
    env, params = plan.env, packed_params.unpacked()

    def restore_run(run: _Run, state: Any) -> tuple[_Run, Any]:
        # The step count selects the key, so a state of this episode meets the same draws again.
        before, after = map(unwrap_env_state, (run.state, state))
        steps = run.steps + jnp.int32(after.time - before.time)
        ended = unwrap_env(env).is_truncated(after, params) | (run.ended & (steps == run.steps))
        mask = compute_action_mask(env, None, state, params) if has_masks(env) else None
        return run._replace(steps=steps, state=state, ended=ended), mask

    runs, mask = _for_envs(plan, restore_run)(runs.unpacked(), state)
    return Packed.of(runs), mask


def _transition(
    plan: _Plan, key: PRNGKeyArray, run: _Run, action: Array, params: Any
) -> tuple[_Run, Result]:
    env = plan.env
    if plan.mode == AutoresetMode.SAME_STEP or _defers_reset(plan):
        obs, state, reward, terminated, truncated, info = env.step(key, run.state, action, params)
        result = Result(obs, reward, terminated, truncated, *split_step_info(info))
        if plan.mode == AutoresetMode.SAME_STEP:
            return run._replace(state=state), result
        last_obs = select(terminated | truncated, result.final_obs, obs)
        result = result._replace(obs=last_obs, final_obs=None)
        idle = jax.tree.map(jnp.zeros_like, result)._replace(obs=run.obs)
        return select(run.ended, (run, idle), (run._replace(state=state, obs=obs), result))

    key_of_step = key if has_custom_step(env) else child(key, 0)
    obs, state, *outputs = step_without_reset(env, key_of_step, run.state, action, params)
    result = Result(None, *outputs)
    if plan.mode == AutoresetMode.NEXT_STEP:
        obs, state = replace_where(run.ended, env.reset, (child(key, 1), params), (obs, state))
        result = select(run.ended, jax.tree.map(jnp.zeros_like, result), result)
    return run._replace(state=state), result._replace(obs=obs)


def _defers_reset(plan: _Plan) -> bool:
    """Whether the env resets at once, and its first observation is held back for one step."""
    return plan.mode == AutoresetMode.NEXT_STEP and has_custom_step(plan.env)


def _compute_wrapped_mask(env: Any, obs: Any, state: Any, params: Any) -> Any:
    """Return a wrapper's mask. A plain task's is read from its observation, on the host."""
    is_wrapped = isinstance(env, Wrapper) or not isinstance(env, Env)
    return compute_action_mask(env, obs, state, params) if is_wrapped and has_masks(env) else None
