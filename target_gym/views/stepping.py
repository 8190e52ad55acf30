"""Stepping any gymnax env or wrapper through its own methods, as the adapters must."""

from typing import Any

from jaxtyping import PRNGKeyArray

from target_gym.core.batching import select
from target_gym.core.choices import ActionMask
from target_gym.core.env import Env, Info
from target_gym.core.inspection import has_custom_step


def step_without_reset(env: Any, key: PRNGKeyArray, state: Any, action: Any, params: Any) -> tuple:
    """Return `(obs, state, reward, terminated, truncated, info)`, with the episode's last `obs`.

    A gymnax wrapper has only `step`, so where its episode ends, `state` is of the next one.
    """
    if not has_custom_step(env):
        obs, state, reward, terminated, info = env.step_env(key, state, action, params)
        return obs, state, reward, terminated, env.is_truncated(state, params), dict(info)
    obs, state, reward, terminated, truncated, info = env.step(key, state, action, params)
    info, final_obs = split_step_info(info)
    obs = select(terminated | truncated, final_obs, obs)
    return obs, state, reward, terminated, truncated, info


def split_step_info(info: Info) -> tuple[Info, Any]:
    """Return the `info` of `step` without what gymnax adds, and the final observation."""
    added = ("terminated", "truncated", "final_observation")
    own_info = {key: value for key, value in info.items() if key not in added}
    return own_info, info["final_observation"]


def unwrap_env(env: Any) -> Any:
    """Return the env inside any gymnax wrappers."""
    while not isinstance(env, Env) and (inner := _get_wrapped_env(env)) is not None:
        env = inner
    return env


def unwrap_env_state(state: Any) -> Any:
    """Return the state inside those of any gymnax wrappers, which by convention is `env_state`."""
    while hasattr(state, "env_state"):
        state = state.env_state
    return state


def compute_action_mask(env: Any, obs: Any, state: Any, params: Any) -> ActionMask:
    """Return the task's mask, whatever a wrapper has made of its observation."""
    if not isinstance(env, Env):
        env, state = unwrap_env(env), unwrap_env_state(state)
        obs = None
    return env.compute_mask(env.get_obs(state, params) if obs is None else obs, state, params)


def _get_wrapped_env(wrapper: Any) -> Any:
    return vars(wrapper).get("_env", vars(wrapper).get("env"))
