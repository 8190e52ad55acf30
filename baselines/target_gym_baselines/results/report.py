"""Measuring every task, and writing the page, its plots and its JSON."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from target_gym import registry
from target_gym.core.machine import describe_machine
from target_gym.errors import unknown_name
from target_gym.files import write_text
from target_gym_baselines.learning.curves import save_figure
from target_gym_baselines.measures import as_json
from target_gym_baselines.results import empire_tasks, plots, scenario_tasks
from target_gym_baselines.results.measure import measure_task
from target_gym_baselines.results.page import page
from target_gym_baselines.results.published import PUBLISHED, PUBLISHED_VERSION

FORMAT = "target-gym-results"
FORMAT_VERSION = 1
TASKS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(PUBLISHED, measure_task),
    **dict.fromkeys(scenario_tasks.NAMES, scenario_tasks.measure_task),
    **dict.fromkeys(empire_tasks.NAMES, empire_tasks.measure_task),
}
EARLIER_TASKS = {
    f"{name}-v{PUBLISHED_VERSION}": name
    for name in PUBLISHED
    if registry.find_task(name).version != PUBLISHED_VERSION
}
"""By key in the results, the tasks that are also measured under their published rules."""
KEYS = (*TASKS, *EARLIER_TASKS)


def measure_all(
    quick: bool, announce: Callable[[str], None], kept: dict[str, Any]
) -> dict[str, Any]:
    """The results of every task, measured unless they are among `kept`."""

    def measure_entry(key: str) -> dict[str, Any]:
        if key in EARLIER_TASKS:
            version = PUBLISHED_VERSION
            rows = measure_task(EARLIER_TASKS[key], quick, announce, version)
        else:
            version, rows = registry.find_task(key).version, TASKS[key](key, quick, announce)
        return {"version": version, "machine": describe_machine(), "rows": rows}

    tasks = {key: kept.get(key) or measure_entry(key) for key in KEYS}
    results = {"format": FORMAT, "format_version": FORMAT_VERSION, "quick": quick, "tasks": tasks}
    return json.loads(as_json(results))  # just what the file will hold


def tasks_besides(names: list[str], folder: Path, quick: bool) -> dict[str, Any]:
    """What an earlier run in `folder` found for all other tasks."""
    for name in set(names) - set(KEYS):
        raise unknown_name("task", name, KEYS)
    path = folder / "baselines.json"
    expected = {"format": FORMAT, "format_version": FORMAT_VERSION, "quick": quick}
    try:
        earlier = json.loads(path.read_bytes())
        if all(earlier[key] == value for key, value in expected.items()):
            tasks = {key: earlier["tasks"][key] for key in TASKS}
            # A file from before a task's version rose holds the published rules under its name.
            for key, name in EARLIER_TASKS.items():
                is_published = tasks[name]["version"] == PUBLISHED_VERSION
                tasks[key] = tasks[name] if is_published else earlier["tasks"].get(key)
            return {key: task for key, task in tasks.items() if task and key not in names}
    except (ValueError, LookupError, TypeError):
        pass
    raise ValueError(f"{path} does not hold {'quick' if quick else 'full'} results for the rest.")


def write_report(results: dict[str, Any], folder: Path) -> None:
    write_text(folder / "baselines.json", as_json(results))
    save_figure(folder / "baselines-ratios.png", plots.ratios(results))
    save_figure(folder / "baselines-learning.png", plots.learning(results))
    write_text(folder / "baselines.md", page(results))
