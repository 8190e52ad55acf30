"""Scoring a policy beside the task's expert, on the same seeds."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from target_gym import registry
from target_gym.core.env import Env
from target_gym.core.inspection import require_task
from target_gym.core.machine import usable_cores
from target_gym.core.wrapper import Wrapper
from target_gym_baselines import measures
from target_gym_baselines.callables import fly_any
from target_gym_baselines.episodes import Episodes, checked_seeds
from target_gym_baselines.oracle_ratios import find_oracle_ratio


def score_policy(
    name: Any,
    policy: Any,
    seeds: int | Iterable[int] = 10,
    params: Any = None,
    *,
    on_progress: Callable[[int], None] = lambda episodes: None,
    **overrides: Any,
) -> dict[str, Any]:
    """Fly one episode per seed, and measure the true cost. docs/scoring.md defines each key.

    Args:
        name: A task's name, or an env built on `tg.Env`.
        policy: A `tg.Policy`, or any other kind of policy in docs/policies.md.
        seeds: How many, counting from 0, or the seeds themselves.
        params: The task's parameters; by default, the scored ones.
        on_progress: Called with the number of the policy's episodes that have just finished.
        overrides: Sizes and parameters, as for `make`.
    """
    seeds = checked_seeds(seeds)
    env, params = registry.resolve_task(name, params, overrides)
    require_task(env, "Scoring")
    episodes = fly_any(env, params, policy, seeds, on_progress)
    for row, step in np.argwhere(~np.isfinite(np.asarray(episodes.costs)))[:1]:
        raise ValueError(
            f"The reward is not finite at step {step} of seed {seeds[row]}. Is the action NaN?"
        )
    scored_env = _remove_interface_wrappers(env)
    expert_env = env if isinstance(name, str) and registry.find_task(name).expert else scored_env
    expert = registry.find_expert(name, expert_env, params)
    # Bootstrap intervals take as long as the episodes, and NumPy releases the GIL.
    with ThreadPoolExecutor(usable_cores()) as pool:
        own = pool.submit(_describe_episodes, episodes, env)
        if expert is not None:
            expert_episodes = fly_any(expert_env, params, expert, seeds, lambda episodes: None)
            comparisons = [
                pool.submit(compare, episodes, expert_episodes)
                for compare in (measures.compare, measures.compare_returns)
            ]
            theirs = _describe_episodes(expert_episodes, expert_env)
    result = own.result()
    result["policy_hold"] = result.pop("hold")
    result["terminated_episodes"] = measures.count_terminated(episodes)
    if expert is None:
        return result

    for key in ("episode_cost", "untripped_cost", "trips", "hold", "return"):
        result[f"expert_{key}"] = theirs[key]
    for comparison in comparisons:
        result |= comparison.result()
    result["ceiling"] = ceiling = env.ceiling(params)
    result |= measures.against_ceiling(result["policy_hold"], theirs["hold"], ceiling)
    if (oracle_ratio := find_oracle_ratio(expert_env, params, seeds)) is not None:
        result["oracle_ratio"] = oracle_ratio
        result["score"] = float(np.log(result["ratio"]) / np.log(oracle_ratio))
    return result


def _remove_interface_wrappers(env: Env) -> Env:
    """Return `env` without the outer wrappers that change only how a policy sees and acts."""
    while isinstance(env, Wrapper) and env.keeps_rules and env.expert_type == env.env.expert_type:
        env = env.env
    return env


def _describe_episodes(episodes: Episodes, env: Env) -> dict[str, Any]:
    costs = measures.describe(episodes, env.tracked_names)
    return costs | measures.describe_returns(episodes, env.counted_names)
