"""A worker for what only the benchmarks time, and for our own works on scenarios given by name."""

import pkgutil

from scenario_files import path_of
from target_gym import list_envs
from target_gym.bench.__main__ import prepare as prepare_own
from target_gym.bench.case import Case
from target_gym.bench.worker import Job, serve

_WORKS = {
    "blade": "blade_speed:blade",
    "copying": "limits:copying",
    "freeciv": "freeciv:freeciv",
    "multiplying": "limits:multiplying",
    "replay": "replays:replay",
}


def prepare(case: Case) -> Job:
    if case.work in _WORKS:
        return pkgutil.resolve_name(_WORKS[case.work])(case)
    is_task = case.task in list_envs()
    return prepare_own(case if is_task else case._replace(task=str(path_of(case.task))))


if __name__ == "__main__":
    serve(prepare)
