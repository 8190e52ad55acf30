"""Running the scored episodes of any kind of policy.

A plain function runs step by step. It is not compiled unasked, since a score must be exact and no
trial call can rule out every memory that it may hold in Python.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import jax

from target_gym.core.callables import PolicyContext, PythonPolicy, resolve_policy
from target_gym.core.closure import Closure
from target_gym.core.env import Env
from target_gym.core.params import Params
from target_gym.core.refresh import use_current_rules
from target_gym_baselines.episodes import MEASURES, Keep, fly_in_batches, fly_in_python, joined

_BATCH = 1024
_PLANNING_BATCH = 16  # a planner fills the processor with few envs, and takes long over each


def fly_any(
    env: Env,
    params: Params,
    policy: Any,
    seeds: Sequence[int],
    advance: Callable[[int], None],
    keep: Keep = MEASURES,
) -> Any:
    """One episode per seed. `advance(n)` is called as each n more are done."""
    with use_current_rules(env) as env:
        return _run_episodes(env, params, policy, seeds, advance, keep)


def _run_episodes(
    env: Env,
    params: Params,
    policy: Any,
    seeds: Sequence[int],
    advance: Callable[[int], None],
    keep: Keep,
) -> Any:
    key = jax.random.key(0, impl="threefry2x32")
    context = PolicyContext(env, params, lambda: (*jax.eval_shape(env.reset, key, params), key))
    policy = resolve_policy(policy, context, is_rollout=False)
    if isinstance(policy, PythonPolicy):
        episodes = []
        for seed in seeds:
            episodes.append(fly_in_python(env, params, policy.start_episode(), seed, keep))
            advance(1)
        return joined(episodes)

    is_function = isinstance(policy.params, Closure)
    batch_size = _PLANNING_BATCH if policy.reads_state and not is_function else _BATCH
    one_device = jax.default_device(jax.default_device.value or jax.local_devices()[0])
    with one_device if is_function and not policy.params.is_shardable else nullcontext():
        return fly_in_batches(env, params, policy, seeds, batch_size, advance, keep)
