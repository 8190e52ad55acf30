"""`target-gym bench`: every work asked for, on every task, at every batch size."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from target_gym import registry
from target_gym.bench.case import (
    HAVE_NO_MAX,
    NEED_A_NAME,
    SWEEPABLE,
    TAKE_NO_SETTINGS,
    WORKS,
    Case,
    described,
)
from target_gym.bench.turns import measure
from target_gym.cli.output import Report, print_table, progress_bar
from target_gym.cli.paths import naming


def bench(
    is_file: dict[str, bool], works: Sequence[str] | None, sizes: Sequence[Any], model: Case
) -> Report:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # a GPU's memory is for the workers
    from target_gym.core.machine import describe_machine, is_cpu_default, usable_cores

    if model.cores > usable_cores():
        raise ValueError(f"--cores is {model.cores}, and only {usable_cores()} can be used here.")
    cases: list[Case] = []
    for task, file in is_file.items():
        env = _checked_env(task, file, model)
        cases += dict.fromkeys(_cases(model._replace(task=task), env, works, sizes))
    with progress_bar() as progress:
        results = measure([(case, None) for case in cases], is_cpu_default())
        timed = progress.track(results, len(cases), description="Timing")
        rows = [case._asdict() | figures for case, figures in zip(cases, timed, strict=True)]
    if all("error" in row for row in rows):
        raise ValueError(rows[0]["error"])
    data = {"machine": describe_machine(), "rows": rows}
    cores = f"; each case on {model.cores} core{'s' * (model.cores > 1)}" * is_cpu_default()
    return Report(data, lambda: _print_report(f"{data['machine']}{cores}", rows))


def _checked_env(task: str, is_file: bool, model: Case) -> Any:
    """The task's env, or None for a file. A mistake should not wait for other cases to compile."""
    if not is_file:
        return registry.make(task, **dict(model.settings))[0]
    from target_gym.blade import load_arrays
    from target_gym.blade.tasks.from_file import make_scenario

    with naming(Path(task)):
        load_arrays(Path(task))
        if model.settings:
            make_scenario(Path(task), **dict(model.settings))
    return None


def _cases(
    model: Case, env: Any, works: Sequence[str] | None, sizes: Sequence[Any]
) -> Iterator[Case]:
    def sized(name: str) -> list[Case]:
        batches = dict.fromkeys(sizes) if WORKS[name].is_batched else [1]
        return [model._replace(work=name, envs=envs) for envs in batches]

    for name in works or ["ticks" if env is None else "scan"]:
        if name == "all":
            names = [name for name, work in WORKS.items() if work.needs_file == (env is None)]
            cases = [case for name in names for case in sized(name)]
            cases = [case for case in cases if not _objection(case, env)] or cases
        else:
            cases = sized(name)
        for case in cases:
            if objection := _objection(case, env):
                raise ValueError(objection)
            yield case


def _objection(case: Case, env: Any) -> str | None:
    from target_gym.civ.env import Civ
    from target_gym.flight.task import FlightTask

    name, needs_file = case.work, WORKS[case.work].needs_file
    if needs_file and env is not None:
        return f"--work {name} needs a scenario file, and {case.task} is a task."
    if name in NEED_A_NAME and env is None:
        return f"--work {name} needs a task, and {case.task} is a file."
    if name == "bare-ticks" and not (env is None or hasattr(env, "ordered")):
        return f"--work {name} needs a scenario, and {case.task} is none."
    if name == "oracle" and not isinstance(env, FlightTask):
        return f"--work {name} needs a flight task, and {case.task} is none."
    if name in ("civrealm", "tensors") and not isinstance(env, Civ):
        return f"--work {name} needs an empire game, and {case.task} is none."
    if name in ("gradient", "apg") and not getattr(env, "supports_transition_gradients", False):
        return f"--work {name} needs gradients, and {case.task} has none."
    if case.settings and (needs_file or name in TAKE_NO_SETTINGS):
        return f"--set is not for --work {name}."
    if case.swept and name not in SWEEPABLE:
        return f"--swept is for {', '.join(SWEEPABLE)}, and not for {name}."
    if case.envs == "max" and name in HAVE_NO_MAX:
        return f"--envs max is not for --work {name}. Give a number."
    return None


def _print_report(title: str, rows: list[dict[str, Any]]) -> None:
    print(title)
    table = [["task", "work", "envs", "speed", "compile", "memory", ""]]
    for row in rows:
        start = [row["task"], row["work"], str(row["envs"])]
        if "error" in row:
            table.append([*start, "", "", "", row["error"]])
            continue
        memory = row.get("device_mb", row["process_mb"])
        speed = described(row["rate"], WORKS[row["work"]].unit)
        table.append([*start, speed, f"{row['compile_s']:.1f} s", f"{memory:,} MB", ""])
    print_table(table)
