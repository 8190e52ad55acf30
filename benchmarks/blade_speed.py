"""BLADE's speed on this machine, estimated, since it cannot be installed as a package.

BLADE is pure Python. It was timed in turns with a fixed pure-Python loop, in one process, and its
speed is stated in calls of that loop. Use CPython 3.11 to 3.13, on which the ratios hold.
"""

import math
from typing import NamedTuple

from target_gym.bench.case import Case
from target_gym.bench.worker import Job


class Baseline(NamedTuple):
    ticks: int  # timed from the loaded state, with no orders
    ticks_per_yardstick: float


BASELINES = {
    "small": Baseline(1000, 46.1),
    "medium": Baseline(200, 1.36),
    "large": Baseline(10, 0.01395),
    "SCS": Baseline(2000, 21.0),
    "simple_demo": Baseline(2000, 831.0),
}


def yardstick() -> float:
    """The calibration loop that came with the baselines, operation for operation."""
    angles = 0.0
    for step in range(200_000):
        north, east = math.radians(step % 160 - 80), math.radians(step % 359)
        haversine = math.sin(north / 2) ** 2 + math.cos(north) * math.sin(east / 2) ** 2
        angles += math.atan2(math.sqrt(haversine), math.sqrt(abs(1 - haversine)))
    return angles


def blade(case: Case) -> Job:
    return Job(yardstick, BASELINES[case.task].ticks_per_yardstick)
