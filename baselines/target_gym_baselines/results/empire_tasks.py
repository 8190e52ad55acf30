"""Playing every baseline of an empire game, at each level, on maps that none was trained on."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from target_gym import registry
from target_gym.civ.env import SKILLS, Civ
from target_gym.civ.minigames import MINI_GAMES
from target_gym.core.policy import Policy
from target_gym_baselines import measures
from target_gym_baselines.episodes import fly_stepwise
from target_gym_baselines.learning import trained
from target_gym_baselines.results.measure import MORE_SEEDS, SCORED_SEEDS
from target_gym_baselines.results.scenario_tasks import IDLE, RANDOM, SCRIPT
from target_gym_baselines.teams import constant_policy, random_policy

NAMES = ("civ", *MINI_GAMES)
TRAINED = "PPO"
POOL_SEED = 1
SEEDS = MORE_SEEDS[:256]


def measure_task(name: str, quick: bool, announce: Callable[[str], None]) -> list[dict[str, Any]]:
    """A row per policy and level. A `quick` run plays ten seeds."""
    env, untrained = _table(_host_of(name))
    policies = untrained | ({TRAINED: trained.make_policy(name)} if trained.shipped(name) else {})
    rows = []
    for level in SKILLS:
        _, params = registry.make(name, level=level, pool_seed=POOL_SEED)
        for label, policy in policies.items():
            announce(f"{name}, {level}: {label}")
            episodes = fly_stepwise(env, params, policy, SCORED_SEEDS if quick else SEEDS)
            wins = np.asarray(episodes.counts)[..., 0].sum(axis=1)
            row = {"policy": label, "level": level, "won": wins.mean(dtype=float)}
            row["won_ci"] = measures.share_interval(wins)
            rows.append(row | measures.describe_returns(episodes, env.counted_names))
    return rows


def _host_of(name: str) -> str:
    """Mini-games with as many rounds differ only in their params, so one compiled env plays all."""
    if name not in MINI_GAMES:
        return name
    return next(x for x, game in MINI_GAMES.items() if game.is_battle == MINI_GAMES[name].is_battle)


@cache
def _table(name: str) -> tuple[Civ, dict[str, Policy]]:
    env, _ = registry.make(name)
    idle = constant_policy(env, np.array(env.action_space().counts) - 1)
    return env, {RANDOM: random_policy(env), IDLE: idle, SCRIPT: registry.make_expert(name)}
