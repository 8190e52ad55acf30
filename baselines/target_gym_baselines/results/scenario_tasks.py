"""Playing every baseline of a scenario task on the scored seeds, and on a thousand more."""

from collections.abc import Callable
from typing import Any

from target_gym import registry
from target_gym.core.policy import Policy
from target_gym_baselines import measures
from target_gym_baselines.episodes import Episodes, fly_in_batches
from target_gym_baselines.learning import trained
from target_gym_baselines.results.measure import MORE_SEEDS, SCORED_SEEDS
from target_gym_baselines.teams import random_policy, zero_policy

NAMES = ("strike", "air_battle", "fleet_defence")
SCRIPT, IDLE, RANDOM = "Script", "No orders", "Random play"


def entrants(name: str) -> dict[str, Policy]:
    """The script comes first, since the others are compared with it."""
    env, _ = registry.make(name)
    found = {SCRIPT: registry.make_expert(name), IDLE: zero_policy(env), RANDOM: random_policy(env)}
    for saved in trained.shipped(name):
        label = f"{saved.header.run.algo.upper()}, seed {saved.header.run.seed}"
        found[label] = trained.make_policy(name, checkpoint=saved.path)
    return found


def measure_task(name: str, quick: bool, announce: Callable[[str], None]) -> list[dict[str, Any]]:
    """A row per policy. A `quick` run plays the scored seeds alone."""
    env, params = registry.make(name)
    parts = {"scored": SCORED_SEEDS} | ({} if quick else {"more": MORE_SEEDS})
    rows = []
    script: dict[str, Episodes] = {}
    for label, policy in entrants(name).items():
        announce(f"{name}: {label}")
        row: dict[str, Any] = {"policy": label}
        for part, seeds in parts.items():
            # Every batch is as large as the scored one, so each policy compiles once.
            episodes = fly_in_batches(env, params, policy, seeds, len(SCORED_SEEDS))
            row[part] = measures.describe_returns(episodes, env.counted_names)
            row[part] |= measures.compare_returns(episodes, script.setdefault(part, episodes))
            if part == "scored":
                row[part]["returns"] = measures.returns(episodes).tolist()
        rows.append(row)
    return rows
