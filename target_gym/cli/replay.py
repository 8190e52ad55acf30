"""`target-gym replay`: episodes as a page, a video or an export."""

import dataclasses
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from target_gym import registry
from target_gym.blade.tasks.base import ScenarioTask
from target_gym.blade.tasks.from_file import make_scenario
from target_gym.blade.timed_orders import read_orders
from target_gym.cli.output import Report, print_table, progress_bar
from target_gym.cli.paths import check_out, naming
from target_gym.cli.policies import add_checkpoint_overrides, find_file_policy, find_policy
from target_gym.files import write_or_rescue
from target_gym.viewer.episode import Episode
from target_gym.viewer.page import readable
from target_gym.viewer.saving import TABLES, checked_format, save_replay
from target_gym.viewer.scenario_episode import record_scenario
from target_gym_baselines.recording import record

_MOST_RUNS = 1000
_FORMATS_WITH = {"origin": (".acmi", ".jsonl"), "fps": (".gif", ".mp4")}


@dataclasses.dataclass(frozen=True)
class Writer:
    out: Path
    options: dict[str, Any]  # of `save_replay`

    @property
    def is_table(self) -> bool:
        return self.out.suffix.lower() in TABLES

    def check(self, episodes: int, inputs: Iterable[str | Path | None]) -> None:
        checked_format(self.out, episodes, **self.options)
        for option in self.options:
            if self.out.suffix.lower() not in (formats := _FORMATS_WITH[option]):
                raise ValueError(f"--{option} is only for {' and '.join(formats)}.")
        check_out(self.out, inputs)

    def write(self, episodes: list[Episode]) -> Report:
        with progress_bar() as progress:
            options: dict[str, Any] = self.options | {"track": progress.track}
            write_or_rescue(self.out, lambda path: save_replay(path, episodes, **options))
        size = self.out.stat().st_size
        outcomes = [(episode, episode.outcome()) for episode in episodes]
        each = [{"policy": e.label, "seed": e.seed, **outcome} for e, outcome in outcomes]

        def show() -> None:
            count = f"{len(episodes):,} episode{'s' * (len(episodes) > 1)}"
            print_table([[f"Wrote {count} to {self.out} ({size / 1e6:,.2f} MB)"]])
            _print_means(outcomes)

        return Report({"out": self.out, "bytes": size, "episodes": each}, show)


def of_file(
    file: Path, seeds: Sequence[int], orders: Path | None = None, **times: Any
) -> list[Episode]:
    if len(seeds) > _MOST_RUNS:
        raise ValueError(f"A file takes up to {_MOST_RUNS:,} seeds. `target-gym run` takes more.")
    with naming(orders):
        timed = read_orders(orders) if orders else []
    with naming(file):
        return [record_scenario(file, seed, orders=timed, **times) for seed in seeds]


def of_task(
    task: str | Path,
    policies: list[str],
    seeds: Sequence[int],
    overrides: dict[str, Any],
    for_table: bool,
) -> list[Episode]:
    """Seed by seed, so that policies stand side by side."""
    if isinstance(task, Path):
        with naming(task):
            env, params = make_scenario(task, **overrides)
        found = [find_file_policy(env, policy) for policy in policies]
    else:
        overrides = add_checkpoint_overrides(task, policies, overrides)
        env, params = registry.make(task, **overrides)
        found = [find_policy(task, policy, overrides) for policy in policies]
    states = not (for_table and isinstance(env, ScenarioTask))
    with progress_bar() as progress:
        total = len(seeds) * len(policies)
        advance = partial(progress.advance, progress.add_task("Flying", total=total))
        flown = [
            record(env, policy, seeds, params, label=label, states=states, on_progress=advance)
            for label, policy in zip(policies, found, strict=True)
        ]
    return [episode for of_seed in zip(*flown, strict=True) for episode in of_seed]


def _print_means(outcomes: list[tuple[Episode, dict[str, float]]]) -> None:
    by_policy: dict[str, list[dict[str, float]]] = {}
    for episode, outcome in outcomes:
        by_policy.setdefault(episode.label, []).append(outcome)
    if names := list(outcomes[0][1]):
        rows = [
            ["", policy, *(readable(fmean(one[name] for one in own)) for name in names)]
            for policy, own in by_policy.items()
        ]
        print_table([["", "means of" if len(outcomes) > len(rows) else "policy", *names], *rows])
