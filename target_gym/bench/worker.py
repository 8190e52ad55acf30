"""The process that times one case. It answers each line on its input with a line of JSON."""

import json
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from target_gym.bench.case import Case

_TURN_SECONDS = 0.4
_GRACE_SECONDS = 1.0
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Job(NamedTuple):
    """Work that can be done again and again. Its first run may compile."""

    run: Callable[[], Any]
    amount: float  # of steps, ticks or whatever else one run makes
    facts: Callable[[], Mapping[str, Any]] = dict  # asked for once, after the first run


def serve(prepare: Callable[[Case], Job]) -> None:
    """The first line is the case. Each line, the first too, names the cores to run on, if any."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints is no reply
    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=[lines], daemon=True).start()
    request = json.loads(lines.get())
    _pin(request["cores"])  # before JAX sizes its thread pools
    # CPU time ignores other load, but on several cores it would count the pool's spinning.
    clock = _cpu_time if len(request["cores"]) == 1 else time.perf_counter
    try:
        job = prepare(Case(*_frozen(request["case"])))
        first = {"first_s": _seconds_per_run(job, clock, 0), "amount": job.amount}
        print(json.dumps(first | dict(job.facts())), file=replies)
        while line := lines.get():
            _pin(json.loads(line)["cores"])
            seconds = _seconds_per_run(job, clock, _TURN_SECONDS)
            print(json.dumps({"seconds": seconds} | _peaks()), file=replies)
    except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
        print(json.dumps({"error": str(error)}), file=replies)
    except Exception as error:  # JAX ends a traceback with a note, and not with its cause
        print(json.dumps({"error": f"{type(error).__name__}: {error}"}), file=replies)


def _listen(lines: SimpleQueue[bytes]) -> None:
    """Once the input ends nobody waits for a reply, so work that may take hours stops too."""
    with open(0, "rb", buffering=0, closefd=False) as requests:  # a buffer's lock would block exit
        for line in requests:
            lines.put(line)
    lines.put(b"")
    time.sleep(_GRACE_SECONDS)
    os.kill(os.getpid(), signal.SIGINT)  # which ends a child process, but cannot stop XLA
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


def _seconds_per_run(job: Job, clock: Callable[[], float], least_s: float) -> float:
    runs, began = 0, clock()
    while not runs or clock() - began < least_s:
        job.run()
        runs += 1
    return (clock() - began) / runs


def _cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _peaks() -> dict[str, int]:
    processes = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    peaks = {"process_mb": max(each.ru_maxrss for each in processes) * _RSS_UNIT}
    if "jax" in sys.modules and (device := sys.modules["jax"].devices()[0].memory_stats()):
        peaks["device_mb"] = device["peak_bytes_in_use"]
    return {name: round(peak / 1e6) for name, peak in peaks.items()}


def _pin(cores: list[int]) -> None:
    if cores:
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):  # it has ended since
                os.sched_setaffinity(int(thread.name), cores)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
