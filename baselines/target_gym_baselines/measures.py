"""The numbers that describe a set of episodes, and those that compare two sets."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pydantic_core
from scipy import stats

from target_gym_baselines.episodes import Episodes

Interval = tuple[float, float]

_LONGEST_BURN_IN = 210
_RESAMPLES = 2000


def describe(episodes: Episodes, tracked_names: Sequence[str]) -> dict[str, Any]:
    """Costs, trips and errors; see docs/scoring.md. What has no value is NaN."""
    costs, tripped = np.asarray(episodes.costs, float), np.asarray(episodes.tripped)
    burn_in = min(_LONGEST_BURN_IN, costs.shape[1] // 2)
    held = ~(episodes.ended | tripped)[:, burn_in:]
    per_seed = costs.mean(axis=1)
    untripped = untripped_costs(episodes)
    errors = np.abs(np.asarray(episodes.errors, float))[:, burn_in:][held]
    return {
        "episodes": len(costs),
        "episode_cost": _mean(per_seed),
        "episode_cost_ci": interval(per_seed),
        "trips": int(tripped.sum()),
        "tripped_episodes": len(costs) - len(untripped),
        "untripped_cost": _mean(untripped),
        "untripped_cost_ci": interval(untripped),
        "hold": _mean(costs[:, burn_in:][held]),
        "gain": _mean(costs[:, burn_in:]),
        "transient": _mean(costs[:, :burn_in].sum(axis=1)),
        "errors": {name: _mean(errors[:, index]) for index, name in enumerate(tracked_names)},
    }


def returns(episodes: Episodes) -> np.ndarray:
    return -np.sum(np.asarray(episodes.costs), axis=1, dtype=float)


def describe_returns(episodes: Episodes, counted_names: Sequence[str]) -> dict[str, Any]:
    """The mean return, and the mean of each count, for an episode."""
    return {
        "return": _mean(returns(episodes)),
        "return_ci": interval(returns(episodes)),
        "counts": mean_counts(episodes, counted_names),
    }


def mean_counts(episodes: Episodes, counted_names: Sequence[str]) -> dict[str, float]:
    counts = np.sum(episodes.counts, axis=1, dtype=float)
    return {name: _mean(counts[:, index]) for index, name in enumerate(counted_names)}


def compare_returns(policy: Episodes, expert: Episodes) -> dict[str, Any]:
    """How much more than the expert a policy earns, seed by seed."""
    lead = returns(policy) - returns(expert)
    return {"lead": _mean(lead), "lead_ci": interval(lead)}


def untripped_costs(episodes: Episodes) -> np.ndarray:
    """The episode cost of each seed that never trips."""
    return np.mean(episodes.costs, axis=1, dtype=float)[~np.any(episodes.tripped, axis=1)]


def count_terminated(episodes: Episodes) -> int:
    return int(episodes.ended[:, -1].sum())


def compare(policy: Episodes, expert: Episodes) -> dict[str, Any]:
    """How many times less than the expert a policy costs, seed by seed."""
    own, theirs = (np.mean(episodes.costs, axis=1, dtype=float) for episodes in (policy, expert))
    wins = {"win_rate": _mean(own < theirs)}
    if min(own.min(), theirs.min()) < 0:  # a ratio of rewards would point the other way
        return {"ratio": math.nan, "ratio_ci": (math.nan, math.nan)} | wins
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.where(own == theirs, 0.0, np.log(theirs / own))
    interquartile_mean = partial(stats.trim_mean, proportiontocut=0.25)
    return {
        "ratio": float(np.exp(interquartile_mean(logs))),
        "ratio_ci": tuple(np.exp(interval(logs, interquartile_mean)).tolist()),
        **wins,
    }


def against_ceiling(policy_hold: float, expert_hold: float, ceiling: float) -> dict[str, float]:
    """Holds on a log scale from the expert's down to what the instruments can resolve."""
    with np.errstate(divide="ignore", invalid="ignore"):
        above = np.maximum(np.log10(np.divide([expert_hold, policy_hold], ceiling)), 0.0)
    headroom, room_left = above.tolist()
    return {"headroom": headroom, "room_left": room_left}


def interval(values: np.ndarray, statistic: Callable[..., Any] = np.mean) -> Interval:
    """The 95% percentile bootstrap interval over seeds. It is the same on every call."""
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan, math.nan
    low, high = stats.bootstrap(
        [values], statistic, n_resamples=_RESAMPLES, batch=100, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)


def share_interval(flags: np.ndarray) -> Interval:
    """Wilson's 95% interval, which unlike a bootstrap has a width at 0% and at 100%."""
    low, high = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return float(low), float(high)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else math.nan


def rounded(value: float | None, interval: Sequence[float | None] = ()) -> str:
    """A measure for people to read, with its interval if it has one."""
    if value is None or math.isnan(value):
        return "n/a"
    if abs(value) >= 1e6 or 0 < abs(value) < 1e-3:
        text = f"{value:.1e}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    else:
        text = f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:#.3g}".rstrip(".")
    ends = [rounded(end) for end in interval]
    return f"{text} ({ends[0]} to {ends[1]})" if ends and "n/a" not in ends else text


def as_json(measures: Any) -> str:
    """Strict JSON, in which NaN is null."""
    return pydantic_core.to_json(measures, indent=1, inf_nan_mode="null").decode() + "\n"
