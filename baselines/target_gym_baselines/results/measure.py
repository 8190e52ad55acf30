"""Flying every baseline of a task on the scored seeds, and on a thousand more."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax

from target_gym import registry
from target_gym.core.machine import is_cpu_default
from target_gym.core.policy import Policy
from target_gym_baselines import measures
from target_gym_baselines.episodes import Episodes, fly_in_batches
from target_gym_baselines.learning import trained
from target_gym_baselines.learning.algorithms import ALGORITHMS
from target_gym_baselines.oracle import make_oracle
from target_gym_baselines.results.published import PUBLISHED_VERSION
from target_gym_baselines.teams import seated, zero_policy

SCORED_SEEDS = range(10)
HOLD_SEEDS = 3  # the first of those, as published
MORE_SEEDS = range(1000, 2000)
PID, ZERO, ORACLE = "PID", "Zero action", "Oracle"
PATIENT_ORACLE = "Oracle, 100 steps ahead with 10 iterations"

_ORACLE_SEEDS_ON_A_CPU = 200


class Entrant(NamedTuple):
    label: str
    policy: Policy
    more_seeds: range = MORE_SEEDS
    checkpoint: str | None = None
    headline: bool = True  # as opposed to a further training seed


def measure_task(
    name: str, quick: bool, announce: Callable[[str], None], version: int | None = None
) -> list[dict[str, Any]]:
    """A row per policy. A `quick` run flies the scored seeds alone, and no patient oracle."""
    env, params = registry.make(name, version=version)

    def fly(policy: Policy, seeds: range) -> tuple[Episodes, float]:
        began = time.perf_counter()
        # Every batch is as large as the scored one, so each policy compiles once.
        episodes = fly_in_batches(env, params, policy, seeds, len(SCORED_SEEDS))
        return episodes, time.perf_counter() - began

    rows = []
    expert: dict[str, Episodes] = {}
    for entrant in _entrants(name, params, quick):
        announce(f"{name}: {entrant.label}")
        if entrant.headline:
            jax.clear_caches()  # its time includes compiling
        row: dict[str, Any] = {
            "policy": entrant.label,
            "checkpoint": entrant.checkpoint,
            "headline": entrant.headline,
        }
        for part, seeds in {"scored": SCORED_SEEDS, "more": entrant.more_seeds}.items():
            if part == "more" and (quick or not seeds):
                continue
            episodes, seconds = fly(entrant.policy, seeds)
            beside = expert.setdefault(part, episodes).of(slice(len(seeds)))
            row[part] = measures.describe(episodes, env.tracked_names)
            row[part] |= measures.compare(episodes, beside) | {"seconds": seconds}
            if part == "scored":
                row[part]["costs"] = episodes.costs.mean(axis=1, dtype=float).tolist()
                row[part]["hold"] = measures.describe(episodes.of(slice(HOLD_SEEDS)), ())["hold"]
        rows.append(row)
    return rows


def _entrants(name: str, params: Any, quick: bool) -> Iterator[Entrant]:
    """The PID comes first, since the others are compared with it."""
    env, _ = registry.make(name)
    pid = registry.make_expert(name)
    yield Entrant(PID, pid)
    yield Entrant(ZERO, zero_policy(env))
    shipped = trained.shipped(name)
    for algo in ALGORITHMS:
        runs = [saved for saved in shipped if saved.header.run.algo == algo]
        for saved in runs:
            policy = trained.make_policy(name, checkpoint=saved.path)
            label = f"{algo.upper()}, seed {saved.header.run.seed}"
            yield Entrant(label, policy, checkpoint=saved.path.name, headline=saved is runs[0])
    if name == "formation":
        team = seated(env, pid, wingman_0=trained.make_policy("patrol"))
        yield Entrant("PID team, with the `patrol` policy as wingman 0", team)

    seeds = MORE_SEEDS[:_ORACLE_SEEDS_ON_A_CPU] if is_cpu_default() else MORE_SEEDS
    yield Entrant(ORACLE, make_oracle(name, params).policy, seeds)
    if not quick and registry.find_version(name, params) == PUBLISHED_VERSION:
        yield Entrant(
            PATIENT_ORACLE, make_oracle(name, params, horizon=100, iterations=10).policy, range(0)
        )
