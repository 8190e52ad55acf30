"""The scored episodes: seed s is the same start and the same gusts for every policy."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from target_gym.core import random
from target_gym.core.batching import rows_of
from target_gym.core.callables import ActFunction, validate_action
from target_gym.core.env import Action, Env, Observation, get_scored_reward
from target_gym.core.params import Params
from target_gym.core.policy import Policy
from target_gym.core.rollout import Step
from target_gym.core.sharding import brought, map_envs
from target_gym.core.types import Flag
from target_gym.errors import check_count

MAX_SEED = 2**32 - 1
MAX_SEEDS = 100_000

_POLICY_STREAM = 0x504F4C49  # "POLI": keeps a policy's draws apart from the step's own


class Episodes(NamedTuple):
    """Every step of one episode per seed. An episode's cost is the mean of its `costs`.

    The steps after a termination cost nothing.
    """

    costs: Float[Array, "seeds steps"]
    tripped: Bool[Array, "seeds steps"]
    errors: Float[Array, "seeds steps tracked"]  # in the order of `env.tracked_names`
    ended: Bool[Array, "seeds steps"]  # by a termination, at this step or before
    counts: Float[Array, "seeds steps counted"]  # in the order of `env.counted_names`

    def of(self, rows: slice) -> "Episodes":
        return rows_of(self, rows)


class Keep(NamedTuple):
    """What to keep of a step, given its tracked errors and whether the episode was still going."""

    of_step: Callable[[Env, Step, Array, Flag], Any]
    more_steps: int = 0  # past the time limit


def _measures(env: Env, step: Step, errors: Array, flying: Flag) -> Episodes:
    return Episodes(
        costs=jnp.where(flying, -get_scored_reward(step.reward, step.info), 0.0),
        tripped=flying & step.info.get("tripped", False),
        errors=errors,
        ended=~flying | step.terminated,
        counts=flying * jnp.array([step.info[name] for name in env.counted_names], float),
    )


MEASURES = Keep(_measures)


def checked_seeds(seeds: Any) -> list[int]:
    seeds = seeds.tolist() if hasattr(seeds, "tolist") else seeds
    if not isinstance(seeds, Iterable):
        check_count("A count of seeds", seeds, 1, MAX_SEEDS)
        return list(range(seeds))
    seeds = list(islice(seeds, MAX_SEEDS + 1))
    if not 0 < len(seeds) <= MAX_SEEDS:
        raise ValueError(f"Expected from 1 to {MAX_SEEDS} seeds.")
    for seed in seeds:
        check_count("A seed", seed, 0, MAX_SEED)
    if len(set(seeds)) < len(seeds):
        raise ValueError("A seed is given twice, and would count as two episodes.")
    return seeds


def episode_keys(seed: Int[Array, ""] | int, steps: int) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """The key for `reset_env`, and one key per step for `step_env`."""
    start, flight = random.split(jax.random.key(seed, impl="threefry2x32"), 2)
    return random.child(start, 0), random.split(flight, steps)


def fly_episodes(
    env: Env,
    params: Params,
    policy: Policy,
    seeds: Sequence[int] | ArrayLike,
    keep: Keep = MEASURES,
) -> Any:
    """Fly one whole episode per seed, all at once. The result is differentiable in the policy."""
    seeds = jnp.asarray(seeds, jnp.uint32)
    arguments = brought((params, policy, seeds), len(seeds), is_local=True)
    return _fly(env, keep, int(params.max_steps_in_episode), *arguments)


def fly_in_batches(
    env: Env,
    params: Params,
    policy: Policy,
    seeds: Sequence[int],
    most: int,
    advance: Callable[[int], None] = lambda episodes: None,
    keep: Keep = MEASURES,
) -> Any:
    """`fly_episodes` in equal batches of at most `most` a device, with one compiled program."""
    device_count = min(jax.local_device_count(), len(seeds))
    per_device = math.ceil(len(seeds) / device_count)
    size = device_count * math.ceil(per_device / math.ceil(per_device / most))
    flown = []
    for first in range(0, len(seeds), size):
        batch = np.asarray(seeds[first : first + size])
        flown.append(
            jax.device_get(fly_episodes(env, params, policy, np.resize(batch, size), keep))
        )
        advance(len(batch))
    return rows_of(joined(flown), slice(len(seeds)))


def fly_stepwise(env: Env, params: Params, policy: Policy, seeds: Sequence[int]) -> Episodes:
    """`fly_episodes` until all have ended. The env compiles once, for any policy and length."""
    params, count = jax.device_put(params), int(params.max_steps_in_episode)
    steps: list[Episodes] = []
    reset_keys, step_keys = jax.vmap(lambda seed: _episode_keys(seed, count))(np.uint32(seeds))
    obs, state = jax.vmap(env.reset_env, (0, None))(reset_keys, params)
    flying, batched = np.ones(len(seeds), bool), policy.batched()
    memory, step = batched.init_state(len(seeds)), partial(_step, env, MEASURES, params)
    while len(steps) < count and flying.any():
        action, memory = batched(memory, obs)
        moved, measured = jax.vmap(step)(step_keys[:, len(steps)], obs, state, action, flying)
        obs, state, flying = moved
        steps.append(jax.device_get(measured))
    return jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *steps)


def fly_in_python(
    env: Env,
    params: Params,
    act: ActFunction,
    seed: int,
    keep: Keep = MEASURES,
) -> Any:
    """One episode of `act(obs, state, key)`, which may be any Python."""
    params, flying, steps = jax.device_put(params), np.True_, []
    count = int(params.max_steps_in_episode) + keep.more_steps
    reset_key, step_keys = _episode_keys(np.uint32(seed), count)
    obs, state = env.reset_env(reset_key, params)
    for key, policy_key in zip(step_keys, _derive_policy_keys(step_keys), strict=True):
        if flying:
            action = validate_action(act(obs, state, policy_key), env, params)
        (obs, state, flying), step = _step(env, keep, params, key, obs, state, action, flying)
        steps.append(jax.device_get(step))
    return jax.tree.map(lambda *leaves: np.stack(leaves)[None], *steps)


def joined(parts: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts) if parts[1:] else parts[0]


def _derive_policy_key(step_key: PRNGKeyArray) -> PRNGKeyArray:
    return random.child(step_key, _POLICY_STREAM)


_derive_policy_keys = jax.jit(jax.vmap(_derive_policy_key))
_episode_keys = jax.jit(episode_keys, static_argnums=1)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _fly(env: Env, keep: Keep, steps: int, params: Params, policy: Policy, seeds: Array) -> Any:
    def episode(params: Params, policy: Policy, seed: Array) -> Any:
        @jax.checkpoint
        def step(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Any]:
            (obs, state, flying), memory = carry
            action, memory = policy.act(memory, obs, state, _derive_policy_key(key))
            moved, record = _step(env, keep, params, key, obs, state, action, flying)
            return (moved, memory), record

        reset_key, step_keys = episode_keys(seed, steps + keep.more_steps)
        start = (*env.reset_env(reset_key, params), jnp.array(True))
        return jax.lax.scan(step, (start, policy.init_state), step_keys)[1]

    return map_envs(episode, (None, None, 0), len(seeds), is_local=True)(params, policy, seeds)


@partial(jax.jit, static_argnums=(0, 1))
def _step(
    env: Env,
    keep: Keep,
    params: Params,
    key: PRNGKeyArray,
    obs: Observation,
    state: Any,
    action: Action,
    flying: Flag,
) -> tuple[tuple[Observation, Any, Flag], Any]:
    next_obs, moved, reward, terminated, info = env.step_env(key, state, action, params)
    truncated = env.is_truncated(moved, params)
    step = Step(state, obs, action, reward, terminated, truncated, next_obs, info)
    kept = keep.of_step(env, step, env.compute_errors(next_obs, moved, params), flying)
    return (next_obs, moved, flying & ~terminated & ~truncated), kept
