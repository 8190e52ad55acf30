"""`target-gym score`: a policy beside the task's expert."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from target_gym.cli.output import Report, print_rows, progress_bar
from target_gym.cli.policies import add_checkpoint_overrides, find_policy
from target_gym_baselines.measures import rounded
from target_gym_baselines.scoring import score_policy


def score(name: str, policy: str, seeds: Sequence[int], overrides: dict[str, Any]) -> Report:
    overrides = add_checkpoint_overrides(name, [policy], overrides)
    found = find_policy(name, policy, overrides)
    with progress_bar() as progress:
        bar = progress.add_task("Flying", total=len(seeds))
        advance = partial(progress.advance, bar)
        result = score_policy(name, found, seeds, on_progress=advance, **overrides)

    def show() -> None:
        settings = "".join(f", {field}={value}" for field, value in overrides.items())
        print(f"{name}{settings}: {policy} on {len(seeds):,} seeds, with 95% intervals")
        print_rows(_return_rows(result) if result["counts"] else _cost_rows(result))

    return Report(result, show)


def _return_rows(result: dict[str, Any]) -> dict[str, str]:
    rows = {"return": rounded(result["return"], result["return_ci"])}
    rows |= {name: f"{rounded(mean)} an episode" for name, mean in result["counts"].items()}
    if "lead" in result:
        rows["expert's return"] = rounded(result["expert_return"])
        rows["lead over the expert"] = rounded(result["lead"], result["lead_ci"])
    return rows


def _cost_rows(result: dict[str, Any]) -> dict[str, str]:
    def expert(key: str) -> str:
        value = result.get(f"expert_{key}")
        return "" if value is None else f"; expert {value if key == 'trips' else rounded(value)}"

    def cost(key: str) -> str:
        return rounded(result[key], result[f"{key}_ci"]) + expert(key)

    rows = {"episode cost": cost("episode_cost"), "trips": f"{result['trips']}{expert('trips')}"}
    if result["trips"] or result.get("expert_trips"):
        rows["cost without trips"] = cost("untripped_cost")
    if result["terminated_episodes"]:
        rows["terminations"] = f"{result['terminated_episodes']}, after which steps cost nothing"
    rows["hold"] = rounded(result["policy_hold"]) + expert("hold")
    rows |= {name: f"{rounded(error)} m once settled" for name, error in result["errors"].items()}
    if "ratio" in result:
        rows["expert's cost over this"] = rounded(result["ratio"], result["ratio_ci"])
        rows["wins"] = f"{result['win_rate']:.1%} of seeds"
    if "score" in result:
        rows["score"] = f"{result['score']:z.2f}, where the expert is 0 and the oracle 1"
    return rows
