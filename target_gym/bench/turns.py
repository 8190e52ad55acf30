"""Timing cases, each in a fresh process. Two that are compared take turns on the same cores.

A shared machine's speed drifts, so only a ratio of neighbouring turns can be trusted.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from target_gym.bench.case import Case

Figures = dict[str, Any]
Pair = tuple[Case, Case | None]  # a case, and what it is timed beside

_LEAST_TURNS, _MOST_TURNS = 3, 9
_ENOUGH_SECONDS = 5.0


def own_worker(_: Case) -> list[str]:
    return [sys.executable, "-P", "-m", "target_gym.bench"]


def measure(
    pairs: Sequence[Pair],
    on_cpu: bool,
    at_once: int = 1,
    command: Callable[[Case], list[str]] = own_worker,
) -> Iterator[Figures]:
    """The figures of each pair. Up to `at_once` cases compile together, but none is timed then."""
    cores = sorted(os.sched_getaffinity(0)) if on_cpu and sys.platform == "linux" else []
    workers: dict[Case, _Worker] = {}
    try:
        for place, pair in enumerate(pairs):
            to_come = dict.fromkeys(case for later in pairs[place:] for case in later if case)
            for case in workers.keys() - to_come:
                workers.pop(case).close()
            if missing := {case for case in pair if case} - workers.keys():
                wave = [case for case in to_come if case not in workers]
                wave = wave[: max(at_once, len(missing))]
                workers |= {case: _Worker(case, command(case)) for case in wave}
                _prepare([workers[case] for case in wave], cores, at_once)
            yield _in_turns([workers[case] for case in pair if case], cores, on_cpu)
    finally:
        for worker in workers.values():
            worker.close()


class _Worker:
    def __init__(self, case: Case, command: list[str]) -> None:
        self.case = case
        self.first: Figures = {}
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115  # see `close`
        settings = {"JAX_ENABLE_COMPILATION_CACHE": "false", "XLA_PYTHON_CLIENT_PREALLOCATE": "0"}
        self._process: Any = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | settings,
            text=True,
            bufsize=1,
        )

    def ask(self, cores: list[int]) -> Figures:
        if self._process.poll() is None:
            print(json.dumps({"case": self.case, "cores": cores}), file=self._process.stdin)
        if reply := self._process.stdout.readline():
            return json.loads(reply)
        status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().strip().rpartition("\n")[2]
        return {"error": f"It stopped with status {status}. {last_words}".strip()}

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):  # a worker that is idle tidies up, and ends
            self._process.communicate(timeout=2)
        self._process.kill()
        self._process.wait()
        self._log.close()


def _prepare(workers: list[_Worker], cores: list[int], at_once: int) -> None:
    each = max(worker.case.cores for worker in workers)
    shares = min(at_once, max(len(cores) // each, 1)) if cores else at_once
    free: SimpleQueue[list[int]] = SimpleQueue()
    for share in range(shares):
        free.put(cores[share * each : (share + 1) * each])

    def prepare(worker: _Worker) -> None:
        own = free.get()
        worker.first = worker.ask(own[: worker.case.cores])
        free.put(own)

    with ThreadPoolExecutor(shares) as pool:
        list(pool.map(prepare, workers))


def _in_turns(workers: list[_Worker], cores: list[int], on_cpu: bool) -> Figures:
    turns, began = [[worker.first for worker in workers]], time.perf_counter()
    while not (errors := [reply for reply in turns[-1] if "error" in reply]):
        taken, is_long = len(turns) - 1, time.perf_counter() - began > _ENOUGH_SECONDS
        if taken >= (_LEAST_TURNS if is_long or not on_cpu else _MOST_TURNS):
            return _summary(*zip(*turns, strict=True))
        turns.append([worker.ask(cores[: worker.case.cores]) for worker in workers])
    return errors[0]


def _summary(own: Sequence[Figures], other: Sequence[Figures] = ()) -> Figures:
    if not other:
        return _figures(*own)
    ratios = [a / b for a, b in zip(_rates(*own), _rates(*other), strict=True)]
    quartiles = statistics.quantiles(ratios, method="inclusive")
    return _figures(*own) | {"beside": _figures(*other), "ratio": list(map(_round, quartiles))}


def _rates(first: Figures, *turns: Figures) -> list[float]:
    return [first["amount"] / turn["seconds"] for turn in turns]


def _figures(first: Figures, *turns: Figures) -> Figures:
    rate = statistics.median(_rates(first, *turns))
    # A job that compiles ahead states its own time. Any other pays for it in its first run.
    figures = {"rate": rate, "compile_s": max(first["first_s"] - first["amount"] / rate, 0.0)}
    figures |= first | turns[-1]
    return {name: _round(x) for name, x in figures.items() if name not in ("first_s", "seconds")}


def _round(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float) else value
