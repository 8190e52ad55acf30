"""The task of a case, and a policy that plays it badly."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from target_gym import registry
from target_gym.bench.case import Case
from target_gym.bench.loops import Policy, Subject, untrained
from target_gym.core.machine import is_cpu_default

_MOST_DISCRETE_STEPS = 48  # each is about thirty ticks
_COPIES_OF_A_STATE = 16  # a loop holds about four, and other work should fit beside it


def subject_of(case: Case) -> Subject:
    """By default it plays one episode, so that resets are paid for."""
    settings = dict(case.settings)
    if case.task in registry.list_envs():
        env, params = registry.make(case.task, **settings)
    else:
        from target_gym.blade.tasks.from_file import make_scenario

        env, params = make_scenario(Path(case.task), **settings)
    if env.is_discrete and "max_steps_in_episode" not in settings:
        length = min(params.max_steps_in_episode, _MOST_DISCRETE_STEPS)
        params = params.replace(max_steps_in_episode=length)
    envs = envs_of(case, lambda: jax.eval_shape(env.reset, jax.random.key(0), params))
    return Subject(env, params, envs, case.steps or int(params.max_steps_in_episode), case.swept)


def policy_of(env: Any) -> Policy:
    def guess(obs: Array, key: PRNGKeyArray) -> Array:
        key = jax.random.fold_in(key, 2 + obs.sum().astype(jnp.int32) % 2)
        return env.action_space().sample(key, env.action_mask(obs))

    return guess if env.is_discrete else untrained(env.num_actions)


def envs_of(case: Case, one_env: Callable[[], Any]) -> int:
    """For "max", the largest power of two that fits the device's memory with room to spare."""
    if case.envs != "max":
        return case.envs
    leaves = jax.tree.leaves(one_env())
    each = _COPIES_OF_A_STATE * sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)
    if is_cpu_default():
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    else:
        memory = jax.devices()[0].memory_stats()["bytes_limit"]
    return 2 ** int(math.log2(memory / each))
