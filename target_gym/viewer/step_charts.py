"""Time plots of what a policy did, and what that cost."""

from collections import defaultdict

import jax
import numpy as np

from target_gym.core.env import Env
from target_gym.core.rollout import Step
from target_gym.flight.patrol import PlanePatrol
from target_gym.flight.task import FlightTask
from target_gym.viewer.scene import RED, Chart, Series, colour_of

_MOST_CHOICES = 1000  # more cannot be read from plots


def step_charts(env: Env, steps: Step) -> list[Chart]:
    """An action stands at the frame where it was chosen, and its results at the next."""
    return [*_errors(env, steps), *_costs(env, steps), *_actions(env, steps)]


def _errors(env: Env, steps: Step) -> list[Chart]:
    if not env.tracked_names or isinstance(env.unwrapped, FlightTask):  # whose scene has more
        return []
    errors = np.asarray(jax.vmap(env.tracking_errors)(steps.next_obs)).T
    series = [Series(name, colour_of(n), errors[n]) for n, name in enumerate(env.tracked_names)]
    return [Chart("Errors (m)", series, first=1)]


def _costs(env: Env, steps: Step) -> list[Chart]:
    if "tripped" not in steps.info and "costs" not in steps.info:
        signs = {seat.sign for seat in env.seats}
        names = {1: "first team", -1: "second team"} if -1 in signs else {1: "return"}
        earned = np.cumsum(steps.reward, dtype=float)
        series = [
            Series(name, RED if sign < 0 else colour_of(0), sign * earned)
            for sign, name in names.items()
        ]
        return [Chart("Return so far", series, first=1, stepped=True)]

    # A trip's charge would flatten every other step, and has a mark instead.
    tripped, costs = steps.info.get("tripped", False), steps.info.get("costs", {})
    by_seat = {s.name: costs[s.name] for s in env.seats if s.name in costs} or {
        "cost": -steps.reward
    }
    series = [
        Series(name, _seat_colour(env, index), np.where(tripped, np.nan, values))
        for index, (name, values) in enumerate(by_seat.items())
    ]
    is_positive = not any(np.any(one.values <= 0) for one in series)
    return [Chart("Cost of each step", series, first=1, log=is_positive)]


def _actions(env: Env, steps: Step) -> list[Chart]:
    charts: dict[tuple[str, tuple[str, ...]], list[Series]] = defaultdict(list)
    for index, seat in enumerate(env.seats):
        given = zip(env.action_columns[seat.action], steps.action.T[seat.action], strict=True)
        for column, values in given:
            name = column.name.removeprefix(f"{seat.name}.")
            charts[name, column.choices].append(Series(seat.name, _seat_colour(env, index), values))
    if sum(len(choices) for _, choices in charts) > _MOST_CHOICES:
        return []
    return [
        Chart(f"Action: {name}", series, stepped=True, choices=choices)
        for (name, choices), series in charts.items()
    ]


def _seat_colour(env: Env, index: int) -> str:
    """In `patrol` the first colour is that of the lead, which has no seat."""
    return colour_of(index + isinstance(env.unwrapped, PlanePatrol))
