"""The contract that every task keeps, as a test that users can run on their own."""

import copy
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.core.env import Env
from target_gym.core.inspection import has_masks
from target_gym.views.stepping import (
    compute_action_mask,
    step_without_reset,
    unwrap_env,
    unwrap_env_state,
)

_ENVS = 4
_EPISODE_STEPS = 3


class ContractError(AssertionError):
    """An env breaks a rule that trainers rely on."""


def check_env(env: Any, params: Any = None) -> None:
    """Play a few random steps of a gymnax environment, singly and batched.

    Raises:
        ContractError: Names the first rule that the env breaks.
    """
    params = env.default_params if params is None else params
    params = params.replace(max_steps_in_episode=_EPISODE_STEPS)
    keys = jax.random.split(jax.random.key(0), (_EPISODE_STEPS + 2, _ENVS))

    def step(key: PRNGKeyArray, state: Any) -> Any:
        action_key, step_key = jax.random.split(key)
        return env.step(step_key, state, env.action_space(params).sample(action_key), params)

    task = unwrap_env(env)  # gymnax's own wrappers cannot be copied
    _require(isinstance(copy.deepcopy(task), type(task)), "the env must survive copy.deepcopy")
    _check_types(env, params, step, keys[0, 0])
    if isinstance(env, Env):
        _check_labels(env)

    reset, step_batch = jax.vmap(lambda key: env.reset(key, params)), jax.jit(jax.vmap(step))
    start = obs, state = reset(keys[0])
    _require_finite(obs, "the first observation")
    _require(_same(reset(keys[0]), start), "a reset must depend on its key alone")
    _require(_same(env.reset(keys[0, 0], params), _first(start)), "vmap must not change a reset")
    _check_mask(env, obs, state, params)
    _require(bool(jnp.all(_get_time(state) == 0)), "an episode must start with state.time == 0")

    for step_keys in keys[1:]:
        result = step_batch(step_keys, state)
        _check_ending(_get_time(state) + 1, *result)
        _check_mask(env, result[0], result[1], params)
        alone = step(step_keys[0], _first(state))
        _require(_same(alone, _first(result)), "vmap must not change a step")
        state = result[1]


def _check_types(env: Any, params: Any, step: Any, key: PRNGKeyArray) -> None:
    obs, state = jax.eval_shape(env.reset, key, params)
    _require(hasattr(unwrap_env_state(state), "time"), "a state must have a field named time")
    for path, leaf in jax.tree.leaves_with_path(state):
        is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        _require(
            not is_key, f"state{jax.tree_util.keystr(path)} is a key, which leaks future noise"
        )

    action = jax.eval_shape(env.action_space(params).sample, key)
    try:
        step_once = partial(step_without_reset, env)
        next_obs, next_state, *_ = jax.eval_shape(step_once, key, state, action, params)
    except TypeError as error:  # JAX's complaint when a restart meets a state of another type
        raise ContractError(f"step_env failed on the state from reset: {error}") from error
    _require_same_types(state, next_state, "state")
    _require_same_types(obs, next_obs, "obs")

    _, _, reward, terminated, truncated, info = jax.eval_shape(step, key, state)
    _require(reward.shape == (), f"the reward must be a scalar, not of shape {reward.shape}")
    for flag in (terminated, truncated):
        _require((flag.shape, flag.dtype) == ((), bool), "the done flags must be scalar booleans")
    _require("final_observation" in info, "info must hold final_observation")

    space = env.observation_space(params)
    if hasattr(space, "shape"):
        stated, seen = (tuple(space.shape), np.dtype(space.dtype)), (obs.shape, obs.dtype)
        _require(stated == seen, f"the observation space is {stated}, but observations are {seen}")


def _check_labels(env: Env) -> None:
    for kind, columns in {
        "observation": env.observation_columns,
        "action": env.action_columns,
    }.items():
        names = [column.name for column in columns]
        _require(len(set(names)) == len(names), f"{kind} columns must have different names")
    kinds = {bool(column.choices) for column in env.action_columns}
    _require(len(kinds) == 1, "either every action column must have choices, or none")
    shares = [index for seat in env.seats for index in range(env.num_actions)[seat.action]]
    _require(shares == list(range(env.num_actions)), "the seats must divide the action, in order")


def _get_time(state: Any) -> Any:
    return unwrap_env_state(state).time


def _check_mask(env: Any, obs: Any, state: Any, params: Any) -> None:
    if not has_masks(env):
        return
    space, mask = env.action_space(params), env.action_mask(obs)
    expected = (_ENVS, sum(space.counts)), np.dtype(bool)
    _require((mask.shape, mask.dtype) == expected, f"the mask of a batch must be {expected}")
    _require(
        bool(space.by_value(jnp.ones(mask.shape), mask, 0).any(axis=-1).all()),
        "the mask must leave a choice for every value of the action",
    )
    if env is not env.unwrapped:
        task_mask = compute_action_mask(env, obs[0], _first(state), params)
        _require(
            np.array_equal(mask[0], task_mask),
            "a wrapper that changes observations must override unwrap_observation or action_mask",
        )


def _check_ending(
    time: Any, obs: Any, state: Any, reward: Any, terminated: Any, truncated: Any, info: Any
) -> None:
    _require_finite((obs, reward), "observations and rewards")
    done = terminated | truncated
    _require(
        _same(truncated, time >= _EPISODE_STEPS)
        and _same(_get_time(state), jnp.where(done, 0, time)),
        "state.time must count steps, and return to 0 at the end of an episode or its time limit",
    )
    going_on = jax.tree.map(lambda leaf: leaf[~done], (obs, info["final_observation"]))
    _require(_same(*going_on), "final_observation must equal obs until an episode ends")


def _require_same_types(at_reset: Any, after_step: Any, name: str) -> None:
    same_tree = len({jax.tree.structure(tree) for tree in (at_reset, after_step)}) == 1
    _require(same_tree, f"{name} must have one structure after reset and after a step")
    pairs = zip(jax.tree.leaves_with_path(at_reset), jax.tree.leaves(after_step), strict=True)
    for (path, first), later in pairs:
        before, after = ((x.shape, str(x.dtype), "weak" * x.weak_type) for x in (first, later))
        _require(
            before == after,
            f"{name}{jax.tree_util.keystr(path)} is {before} after reset but {after} after a step, "
            "so a step would compile twice",
        )


def _require_finite(tree: Any, name: str) -> None:
    _require(
        all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)), f"{name} must be finite"
    )


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise ContractError(f"Broken contract: {rule}.")


def _same(a: Any, b: Any) -> bool:
    """Equal, up to the rounding that differs between one env and a batch."""
    close = jax.tree.map(lambda x, y: np.allclose(x, y, rtol=1e-3, atol=1e-2), a, b)
    return all(jax.tree.leaves(close))


def _first(batch: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[0], batch)
