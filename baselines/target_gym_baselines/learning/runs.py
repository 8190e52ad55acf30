"""The identity of a training run: all that decides its result."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from target_gym import registry
from target_gym.core.env import Env
from target_gym.core.params import Params
from target_gym.core.python_state import is_library_code
from target_gym.core.wrapper import Wrapper
from target_gym_baselines.learning.checkpoint import Run
from target_gym_baselines.learning.trainer import Trainer


def compute_digest(task: Any, trainer: Trainer, params: Params, has_own_params: bool) -> str:
    """Hash the rules as `trainer` sees them, unless a built-in task's name decides them."""
    is_built_in = isinstance(task, str) and str(registry.find_task(task).env).startswith(
        "target_gym."
    )
    if is_built_in and not has_own_params:
        return ""
    env = trainer.env

    def apply_rules(key: jax.Array, action: jax.Array, params: Params) -> Any:
        state = env.start(key, params)
        outcome = env.transition(key, state, action, params)
        obs = env.view(outcome.state, params)
        mask = env.compute_mask(obs, outcome.state, params)
        return outcome, obs, mask, env.is_truncated(outcome.state, params)

    space = env.action_space(params)
    args = jax.random.key(0, impl="threefry2x32"), jnp.zeros(space.shape, space.dtype), params
    code = jax.jit(apply_rules).trace(*args).lower(lowering_platforms=("cpu",)).as_text()
    declared = (
        env.observation_columns,
        env.action_columns,
        env.seats,
        env.has_deadline,
        trainer.task.learner_type,
    )
    digest = hashlib.sha256(f"{code}{declared}".encode())
    for leaf in jax.tree.leaves(params):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()[:32]


def describe_run(
    task: Any, env: Env, params: Params, overrides: Mapping[str, Any], **fields: Any
) -> Run:
    """Return the `Run` of a task given by name or as an env. `fields` are the rest of it."""
    overrides = {name: _to_setting(name, value) for name, value in overrides.items()}
    is_named = isinstance(task, str)
    if is_named:
        version = overrides.pop("version", None) or registry.find_task(task).version
    else:
        version = registry.find_version(env.name, params) or 1
    return Run(
        task=task if is_named else env.name,
        task_version=version,
        overrides=overrides,
        env="" if is_named else re.sub(r" at 0x\w+", "", repr(env)),
        observers=list_observers(env),
        dtype=str(jnp.result_type(float)),
        **fields,
    )


def list_observers(env: Env) -> list[str]:
    """Return the names of the user's classes whose `view` shapes the observations of `env`."""
    own = [c.__name__ for c in type(env).__mro__ if "view" in vars(c) and not is_library_code(c)]
    return own + (list_observers(env.env) if isinstance(env, Wrapper) else [])


def find_difference(other: Run, run: Run) -> str | None:
    """Return the first way in which `other` is not `run`, or None."""
    unknown = {name for name in ("observers", "dtype", "digest") if getattr(other, name) is None}
    tables = {"overrides", "settings"}
    groups = [
        [each.model_dump(exclude={*tables, *unknown, "digest"}) for each in (other, run)],
        [other.overrides, run.overrides],
        [other.settings, run.settings],
    ]
    for actual, expected in groups:
        for name in actual | expected:
            if (name in actual, actual.get(name)) != (name in expected, expected.get(name)):
                values = [
                    str(group.get(name, "the default")) or "none" for group in (actual, expected)
                ]
                return f"its {name} is {values[0]}, not {values[1]}"
    if other.digest not in (None, run.digest):
        return "the task's code, data or params differ, or the release of JAX that compiles them"
    return None


def _to_setting(name: str, value: Any) -> Any:
    """Return `value` in Python's own types, so that the header gives it back unchanged."""
    if isinstance(value, np.generic | np.ndarray | jax.Array):
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) == 2:
        return tuple(_to_setting(name, end) for end in value)
    if not isinstance(value, bool | int | float | str | None):
        raise TypeError(
            f"A checkpoint cannot store the override {name}={value!r}. Pass it in params=, or "
            "pass the env that it makes."
        )
    return value
