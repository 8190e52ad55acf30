"""Learning curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogFormatter

from target_gym.files import replacing
from target_gym_baselines.learning.algorithms import ALGORITHMS
from target_gym_baselines.learning.checkpoint import Header


def colour(algo: str) -> str:
    return f"C{list(ALGORITHMS).index(algo)}"


def draw_curves(axes: Axes, runs: Sequence[Header]) -> None:
    """The true cost or return on the check seeds against steps, for runs of one task."""
    lines, by_return = {}, runs[0].curve[0].mean_return is not None
    for header in runs:
        steps = np.array([report.steps for report in header.curve])
        costs = np.array(
            [r.mean_return if by_return else r.untripped_cost for r in header.curve], float
        )
        algo = header.run.algo
        [lines[algo.upper()]] = axes.plot(steps, costs, ".-", color=colour(algo), lw=1, ms=3)
    costs = np.concatenate([line.get_ydata() for line in axes.lines])
    measure = "return" if by_return else "episode cost, without trips"
    axes.set(title=runs[0].run.task, xlabel="env steps", ylabel=measure)
    if not by_return and np.any(costs > 0) and not np.any(costs <= 0):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.grid(alpha=0.3, which="both")
    axes.legend(lines.values(), lines.keys())


def save_curve(path: Path, header: Header) -> None:
    """One run's return, or its cost over the number of check episodes that trip."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    if header.curve[0].mean_return is not None:
        draw_curves(figure.subplots(), [header])
        save_figure(path, figure)
        return
    cost, trips = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    draw_curves(cost, [header])
    counts = [report.tripped_episodes for report in header.curve]
    trips.plot([report.steps for report in header.curve], counts, ".-", color="grey")
    trips.set(xlabel=cost.get_xlabel(), ylabel="episodes that trip")
    trips.set_yscale("symlog")
    trips.yaxis.set_major_formatter("{x:g}")
    trips.set_ylim(-0.2, 2 * max(*counts, 5))
    cost.set_xlabel("")
    save_figure(path, figure)


def save_figure(path: Path, figure: Figure) -> None:
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110, metadata={"Software": None})
