"""A Monte Carlo study: many runs of one scenario, in batches, with the same timed orders."""

import dataclasses
import logging
import math
import operator
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any

import jax
import numpy as np

from target_gym.blade import odds
from target_gym.blade.arrays import ScenarioArrays, Source, load_arrays
from target_gym.blade.commands import Commands
from target_gym.blade.endings import MissionEnding, find_endings
from target_gym.blade.json_text import Json
from target_gym.blade.playback import MOST_TICKS, Orders, ticks_to_run, timetable_of
from target_gym.blade.simulation import MOST_SEED, Simulation
from target_gym.core.batching import rows_of
from target_gym.core.machine import is_cpu_default, usable_cores
from target_gym.errors import check_count
from target_gym.scenario.state import Capacities

MOST_RUNS = 1_000_000

_CPU_BATCH_BYTES = 4 * 2**20  # stays in cache
_DEVICE_BATCH_BYTES = 2**30
_TICKS_PER_UPDATE = 100

_log = logging.getLogger("target_gym.blade")


def run_study(
    source: Source,
    runs: int = 1000,
    ticks: int | None = None,
    *,
    seed: int = 0,
    orders: Orders = (),
    watch: int = 0,
    on_frame: Callable[[Json], Any] | None = None,
    frame_every: int | None = None,
    on_progress: Callable[[float], Any] | None = None,
    capacities: Capacities | None = None,
) -> Json:
    """Losses and survival odds, as JSON data. Run `n` is the run of `Game(seed=seed + n)`.

    `ticks` is by default what is left of the scenario's duration. An order is `(tick, text)`, and
    is given just before that tick, counting from 1. `on_frame` is given run `watch` as the contents
    of a file: at the end, and with `frame_every` also from the start at that interval.
    """
    arrays = load_arrays(source, capacities)
    ticks = ticks_to_run(arrays.catalogue.body, ticks)
    check_count("runs", runs, 1, MOST_RUNS)
    check_count("seed", seed, 0, MOST_SEED + 1 - runs)
    check_count("the run to watch", watch, 0, runs - 1)
    if frame_every is not None:
        check_count("frame_every", frame_every, 1, MOST_TICKS)
    timetable = timetable_of(orders)

    frames = set(range(0, ticks, frame_every) if frame_every else ()) | {ticks}
    pauses = {ticks, *range(0, ticks, _TICKS_PER_UPDATE), *(t for t in timetable if t < ticks)}
    workers = _workers()
    size = _batch_size(arrays, runs, workers)
    progress = _Progress(runs * ticks, on_progress)

    def play(first: int) -> tuple[Any, ...]:
        # The last batch is filled up with further seeds, so that one size is compiled.
        batch = _Batch(arrays, (seed + first + np.arange(size)) % 2**32, min(size, runs - first))
        watched = frames if on_frame and first <= watch < first + size else set()
        for pause in sorted(pauses | watched):
            progress.add(batch.advance_to(pause))
            if on_frame and pause in watched:
                on_frame(batch.export(watch - first))
            for text in timetable.get(pause, ()) if pause < ticks else ():
                batch.give(text)
        return batch.totals(), batch.failures, batch.ending_counts, batch.ending_tick_sums

    pool = ThreadPoolExecutor(workers)
    try:
        results = pool.map(play, range(0, runs, size))
        totals, failures, ending_counts, ending_tick_sums = reduce(
            lambda left, right: tuple(map(operator.add, left, right)), results
        )
    finally:
        progress.stopped.set()
        pool.shutdown(cancel_futures=True)

    for pause in timetable.keys() - range(ticks):
        failures.update(
            {(pause + 1, text, "it comes after the last tick"): runs for text in timetable[pause]}
        )
    ended_missions = [
        ending.to_json() | {"runs": count, "mean_tick": ending_tick_sums[ending] / count}
        for ending, count in sorted(ending_counts.items())
    ]
    for mission in ended_missions:
        _log.info("Mission %(id)r (%(name)s) ended in %(runs)d runs: %(why)s.", mission)
    return {
        "format": 1,
        "scenario": arrays.catalogue.body["name"],
        "runs": runs,
        "ticks": ticks,
        "seed": seed,
        **odds.summary(totals, arrays.catalogue),
        "ended_missions": ended_missions,
        "failed_orders": [
            {"tick": tick, "action": text, "why": why, "runs": count}
            for (tick, text, why), count in sorted(failures.items())
        ],
    }


class _Batch(Commands):
    """Runs that are all given the same orders. Only the first `counted` are part of the study."""

    def __init__(self, arrays: ScenarioArrays, seeds: np.ndarray, counted: int) -> None:
        simulation = Simulation.start(arrays.state, arrays.params, seeds)
        super().__init__(arrays.catalogue, simulation, arrays.catalogue.document["currentSideId"])
        self.failures: Counter[tuple[int, str, str]] = Counter()  # runs, by tick, order and reason
        self.ending_counts: Counter[MissionEnding] = Counter()
        self.ending_tick_sums: Counter[MissionEnding] = Counter()
        self._arrays, self._counted, self._text = arrays, counted, ""

    def advance_to(self, tick: int) -> int:
        """Gives the ticks taken, over all runs."""
        ticks = tick - self._simulation.ticks
        self._update_simulation(self._simulation.advanced(ticks))
        return ticks * self._counted

    def give(self, text: str) -> None:
        self._text = text
        for _, error in self._apply(text):
            self._fail(str(error), self._counted)

    def export(self, run: int) -> Json:
        state = rows_of(self._simulation.state, run)
        return dataclasses.replace(self._arrays, catalogue=self._catalogue).export(state)

    def totals(self) -> odds.Totals:
        counted = rows_of(self._simulation.state, slice(self._counted))
        return odds.Totals.of(counted, self._arrays.params)

    def _update_simulation(self, simulation: Simulation) -> None:
        endings = find_endings(self._catalogue, self._simulation, simulation, self._counted)
        self._simulation = simulation
        for ending, ticks in endings.items():
            self.ending_counts[ending] += len(ticks)
            self.ending_tick_sums[ending] += sum(ticks)

    def _declined(self, reasons: list[str]) -> None:
        """An order may fail in some runs and not in others."""
        for why, count in Counter(filter(None, reasons[: self._counted])).items():
            self._fail(why, count)

    def _fail(self, why: str, runs: int) -> None:
        self.failures[self._simulation.ticks + 1, self._text, why] += runs


class _Progress:
    """Shared by the threads, and how they learn that the study was interrupted."""

    def __init__(self, total: int, report: Callable[[float], Any] | None) -> None:
        self.stopped = threading.Event()
        self._done, self._total, self._report, self._lock = 0, total, report, threading.Lock()

    def add(self, ticks: int) -> None:
        if self.stopped.is_set():
            raise KeyboardInterrupt
        with self._lock:
            self._done += ticks
            if self._report:
                self._report(self._done / self._total)


def _workers() -> int:
    """One program uses one core of a CPU well, so each core takes its own batches."""
    return usable_cores() if is_cpu_default() else 1


def _batch_size(arrays: ScenarioArrays, runs: int, workers: int) -> int:
    env_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(arrays.state))
    most = max(1, (_CPU_BATCH_BYTES if is_cpu_default() else _DEVICE_BATCH_BYTES) // env_bytes)
    return math.ceil(runs / (workers * math.ceil(runs / (workers * most))))
