"""Recording the scored episodes of any policy, for `tg.save_replay`."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from target_gym import registry
from target_gym.core.batching import rows_of
from target_gym.core.env import Env
from target_gym.core.inspection import require_task
from target_gym.core.rollout import Step
from target_gym.core.types import Flag
from target_gym.viewer.task_episode import TaskEpisode
from target_gym_baselines.callables import fly_any
from target_gym_baselines.episodes import Keep, checked_seeds

MOST_BYTES = 4 * 2**30


def record(
    task: Any,
    policy: Any,
    seeds: int | Iterable[int] = 1,
    params: Any = None,
    *,
    label: str = "",
    states: bool = True,
    on_progress: Callable[[int], None] = lambda episodes: None,
    **overrides: Any,
) -> list[TaskEpisode]:
    """Fly one episode per seed, as `tg.score_policy` does, and keep every step.

    Args:
        task: A name, or an env built on `tg.Env`.
        policy: Anything that `tg.score_policy` takes.
        seeds: How many, counting from 0, or the seeds themselves.
        params: The task's parameters; by default, the scored ones.
        label: The policy's name, for captions and tables.
        states: Whether to keep the states. All but a table needs them, and a scenario's are large.
        on_progress: Called with the number of episodes that have just finished.
        overrides: Sizes and parameters, as for `make`.
    """
    if "seed" in overrides:
        raise TypeError(f"For one seed, give seeds=[{overrides['seed']!r}].")
    seeds = checked_seeds(seeds)
    env, params = registry.resolve_task(task, params, overrides)
    require_task(env, "Recording")
    _check_size(env, params, len(seeds), states)
    # A step holds the state before it, so one more step holds the last.
    keep = Keep(_whole_step if states else _step_without_state, more_steps=1)
    batch = fly_any(env, params, policy, seeds, on_progress, keep)
    episodes = []
    for row, length in enumerate(np.argmax(batch.terminated | batch.truncated, axis=1) + 1):
        steps = rows_of(batch._replace(state=None), (row, slice(length)))
        steps = steps._replace(state=rows_of(batch.state, (row, slice(length + 1))))
        episodes.append(TaskEpisode(env, params, steps, label, int(seeds[row])))
    return episodes


def _whole_step(env: Env, step: Step, errors: Any, flying: Flag) -> Step:
    return step


def _step_without_state(env: Env, step: Step, errors: Any, flying: Flag) -> Step:
    return step._replace(state=None)


def _check_size(env: Env, params: Any, episodes: int, states: bool) -> None:
    obs, state = jax.eval_shape(env.reset, jax.random.key(0), params)
    kept = jax.tree.leaves([obs, obs, state if states else None])
    step_bytes = sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in kept)
    if (size := episodes * (int(params.max_steps_in_episode) + 1) * step_bytes) > MOST_BYTES:
        raise ValueError(
            f"This recording needs {size / 2**30:,.1f} GiB, and the limit is "
            f"{MOST_BYTES // 2**30} GiB: take fewer seeds or fewer steps at a time."
        )
