"""The pictures of the results page."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, ScalarFormatter

from target_gym.civ.minigames import MINI_GAMES
from target_gym_baselines.learning import trained
from target_gym_baselines.learning.curves import colour, draw_curves
from target_gym_baselines.results.measure import PATIENT_ORACLE, ZERO
from target_gym_baselines.results.published import PUBLISHED
from target_gym_baselines.results.scenario_tasks import NAMES, SCRIPT

_CURVE_RANGE = 3.5  # times the best final cost: the first reports would flatten the rest


def ratios(results: dict[str, Any]) -> Figure:
    """Each policy against the PID, on the most seeds that it flew."""
    tasks = {
        name: [
            row
            for row in task["rows"]
            if row["headline"] and row["policy"] not in (ZERO, PATIENT_ORACLE)
        ]
        for name, task in results["tasks"].items()
        if name in PUBLISHED
    }
    figure = Figure(figsize=(8, 6), layout="constrained")
    heights = [len(rows) for rows in tasks.values()]
    panels = figure.subplots(len(tasks), sharex=True, height_ratios=heights)
    for axes, (name, rows) in zip(panels, tasks.items(), strict=True):
        for place, row in enumerate(rows):
            part = row.get("more", row["scored"])
            shade = colour(row["checkpoint"].split("-")[1]) if row["checkpoint"] else "dimgrey"
            axes.plot(part["ratio_ci"], [place, place], "|-", color=shade)
            axes.plot(part["ratio"], place, "o", color=shade, ms=4)
        axes.set_yticks(np.arange(len(rows)), [row["policy"].replace("`", "") for row in rows])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.set_title(name, loc="left")
        axes.axvline(1, color="grey", lw=0.8)
        axes.grid(alpha=0.3)
    panels[-1].set_xlabel("PID's cost over the policy's, with 95% interval (higher is better)")
    return figure


def learning(results: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(12, 11), layout="constrained")
    panels = figure.subplot_mosaic([[*PUBLISHED], [*NAMES], ["mini-games"] * len(NAMES)])
    _draw_successes(panels.pop("mini-games"))
    for name, axes in panels.items():
        runs = [saved.header for saved in trained.shipped(name)]
        draw_curves(axes, runs)
        if name not in PUBLISHED:
            [script] = [row for row in results["tasks"][name]["rows"] if row["policy"] == SCRIPT]
            level = script.get("more", script["scored"])["return"]
            axes.legend(
                [axes.lines[0], axes.axhline(level, color="dimgrey", ls="--")], ["MAPPO", SCRIPT]
            )
            continue
        best = min(run.curve[-1].untripped_cost or np.inf for run in runs)
        axes.set_ylim(0.9 * best, _CURVE_RANGE * best)
        axes.yaxis.set_major_formatter(ScalarFormatter())
        axes.yaxis.set_minor_formatter(ScalarFormatter())
    return figure


def _draw_successes(axes: Axes) -> None:
    axes.set_prop_cycle(color=colormaps["tab20"](np.r_[0:20:2, 1:20:2]))
    for header in (saved.header for name in MINI_GAMES for saved in trained.shipped(name)):
        points = [(report.steps, 100 * report.counts["success"]) for report in header.curve]
        axes.plot(*zip(*points, strict=True), ".-", lw=1, ms=3, label=header.run.task)
    axes.set(title="mini-games", xlabel="env steps", ylabel="per cent won", ylim=(0, 102))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
