"""A worker for the works of `case.WORKS`."""

from importlib import import_module

import target_gym as tg
from target_gym.bench.case import WORKS, Case
from target_gym.bench.worker import Job, serve


def prepare(case: Case) -> Job:
    if case.cores > 1:
        tg.use_all_cores()
    module = import_module(f"target_gym.bench.{WORKS[case.work].home}")
    return getattr(module, case.work.replace("-", "_"))(case)


if __name__ == "__main__":
    serve(prepare)
