"""What kind of env an entry point was given: one of our tasks, a gymnax env or a wrapper."""

from typing import Any

from gymnax.environments import environment

from target_gym.core.choices import MultiDiscrete
from target_gym.core.env import Env


def has_masks(env: Any) -> bool:
    """Whether any gymnax env or wrapper has the discrete actions of one of our tasks."""
    is_discrete = getattr(env, "is_discrete", False)
    return is_discrete and isinstance(env.action_space(env.default_params), MultiDiscrete)


def has_custom_step(env: Any) -> bool:
    """Whether `env` is defined by a `step` or `reset` of its own, as a gymnax wrapper is."""
    if isinstance(env, Env):
        return bool(_list_overridden_methods(env))
    if not hasattr(type(env), "step"):  # it forwards `step`, and may have a `step_env` of its own
        return not hasattr(type(env), "step_env")
    return type(env).step is not environment.Environment.step


def require_task(env: Any, purpose: str) -> None:
    """Raise `TypeError` unless `start`, `advance` and `view` are all of the rules of `env`."""
    if not isinstance(env, Env):
        raise TypeError(
            f"{purpose} needs a task built on tg.Env, got {type(env).__name__}. To change a task, "
            "subclass it or tg.Wrapper."
        )
    for method in _list_overridden_methods(env):
        raise TypeError(
            f"{purpose} would bypass {type(env).__name__}.{method}. Override `start`, `advance` or "
            "`view` instead."
        )


def _list_overridden_methods(env: Env) -> list[str]:
    methods = "step_env", "step", "reset", "reset_env"
    return [name for name in methods if getattr(type(env), name) is not getattr(Env, name)]
