"""The tables of the docs, made from the recorded JSON."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from target_gym.bench.case import WORKS, Case, described, rounded

Row = dict[str, Any]

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parent.parent / "docs"
PAGES = [DOCS / f"{name}.md" for name in ("performance", "scenario_performance", "replays", "civ")]

_TABLE = re.compile(r"(<!-- (table|limits|counts) of ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_FACTS = {
    "units": "Units",
    "state_kb": "State (kB)",
    "buffers_mb": "Buffers (MB)",
    "process_mb": "Process (MB)",
    "device_mb": "Card (MB)",
    "file_mb": "File (MB)",
    "load_s": "Opens (s)",
    "scrub_ms": "Scrub (ms)",
}


def updated(page: Path) -> str:
    """The page, with its tables up to date."""

    def table(match: re.Match[str]) -> str:
        make = {"table": _results, "limits": _limits, "counts": _format_counts}[match[2]]
        lines = make(read(match[3])) if is_recorded(match[3]) else ["Unmeasured."]
        return "\n".join([match[1], *lines, "", match[4]])

    return _TABLE.sub(table, page.read_text(encoding="utf-8"))


def is_recorded(suite: str) -> bool:
    return (RESULTS / f"{suite}.json").exists()


def read(suite: str) -> Row:
    run = json.loads((RESULTS / f"{suite}.json").read_bytes())
    for row in run["rows"]:
        row["case"], row["compared"] = (
            Case(*row["case"]),
            row["compared"] and Case(*row["compared"]),
        )
    return run


def _results(run: Row) -> list[str]:
    rows = [row for row in run["rows"] if row["case"].task and "error" not in row]
    columns: dict[str, Callable[[Row], str]] = {
        "Work": lambda row: _work(row["case"]),
        "Task": lambda row: _task(row["case"]),
        "Envs": lambda row: (
            f"{row.get('envs', row['case'].envs):,}" * (row["case"].work != "replay")
        ),
        "Speed": lambda row: _speed(row["case"], row),
        "Beside": lambda row: rounded(row["beside"]["rate"]) if "beside" in row else "",
        "Ratio": _ratio,
        "Target": _target,
        "Compile (s)": lambda row: _paired(row, "compile_s"),
    }
    for name, title in _FACTS.items():
        columns[title] = lambda row, name=name: _paired(row, name)  # type: ignore[misc]
    return _format_run(run, columns, rows)


def _format_counts(run: Row) -> list[str]:
    """Return the table of `h100_suite`. Its kernels and host syncs are those of a whole call."""
    columns: dict[str, Callable[[Row], str]] = {
        "Work": lambda row: _work(row["case"]),
        "Task": lambda row: _task(row["case"]),
        "Envs": lambda row: f"{row['case'].envs:,}",
        "Steps": lambda row: f"{row['steps']:,}",
        "Kernels": lambda row: f"{row['kernels']:,}",
        "Bytes per env step": lambda row: f"{row['bytes'] // (row['case'].envs * row['steps']):,}",
        "Host syncs": lambda row: f"{row['host_syncs']:,}",
        "Compile (CPU s)": lambda row: f"{row['compile_cpu_s']:.0f}",
    }
    return _format_run(run, columns, [row for row in run["rows"] if "error" not in row])


def _format_run(run: Row, columns: dict[str, Callable[[Row], str]], rows: list[Row]) -> list[str]:
    """Return the caption, the table of `rows`, and a line for each case that failed."""
    command = f'`make bench BENCH_ARGS="--suite {run["suite"]}"`'
    caption = f"{run['hardware']}; Python {run['python']}, jax {run['jax']}; {command}"
    failed = [
        f"\n{_work(row['case'])} on {_task(row['case'])} was not timed."
        for row in run["rows"]
        if "error" in row
    ]
    return [caption, "", *_table(columns, rows), *failed]


def _limits(run: Row) -> list[str]:
    peak = {row["case"].work: row["rate"] for row in run["rows"] if not row["case"].task}
    best: dict[str, Row] = {}
    for row in sorted(run["rows"], key=lambda row: row.get("rate", 0)):
        if "operations" in row and row["case"].cores == 1:
            best[row["case"].task] = row

    def share(row: Row, need: str, ceiling: str) -> str:
        return f"{row['rate'] * row[need] / peak[ceiling]:.0%}"

    columns: dict[str, Callable[[Row], str]] = {
        "Device": lambda _: run["hardware"],
        "Task": lambda row: _task(row["case"]),
        "Best speed": lambda row: _speed(row["case"], row),
        "Operations": lambda row: f"{row['operations']:,}",
        f"Of {rounded(peak['multiplying'] / 1e9)} GFLOP/s": lambda row: share(
            row, "operations", "multiplying"
        ),
        "Bytes": lambda row: f"{row['bytes']:,}",
        f"Of {rounded(peak['copying'] / 1e9)} GB/s": lambda row: share(row, "bytes", "copying"),
    }
    return _table(columns, [best[task] for task in sorted(best)])


def _table(columns: dict[str, Callable[[Row], str]], rows: list[Row]) -> list[str]:
    """Without its empty columns. The first two hold words, and the rest numbers."""
    cells = [[title, *map(cell, rows)] for title, cell in columns.items()]
    head, *body = zip(*(column for column in cells if any(column[1:])), strict=True)
    rule = "|---|---|" + "--:|" * (len(head) - 2)
    return [f"| {' | '.join(head)} |", rule, *(f"| {' | '.join(line)} |" for line in body)]


def _work(case: Case) -> str:
    return f"`{case.work}`" + ", swept" * case.swept + f", {case.cores} cores" * (case.cores > 1)


def _task(case: Case) -> str:
    changes = [f"{name}={value}" for name, value in case.settings]
    is_usual = case.steps is None or (case.work in WORKS and WORKS[case.work].needs_file)
    return ", ".join([f"`{case.task}`", *changes, *([] if is_usual else [f"{case.steps:,} steps"])])


def _speed(case: Case, figures: Row) -> str:
    return described(figures["rate"], WORKS[case.work].unit if case.work in WORKS else "runs")


def _is_peer(row: Row) -> bool:
    return bool(row["compared"]) and row["compared"].work.startswith(("peer-", "blade", "freeciv"))


def _times(row: Row, ratio: float) -> str:
    return f"{rounded(ratio)}x" if _is_peer(row) else f"{ratio:.0%}"


def _ratio(row: Row) -> str:
    return f"**{_times(row, row['ratio'][1])}**" if "ratio" in row else ""


def _target(row: Row) -> str:
    if row["target"] is None:
        return ""
    return _times(row, row["target"]) + ", missed" * (row["ratio"][1] < row["target"])


def _is_resized(row: Row) -> bool:
    own, other = row["case"], row["compared"]
    return own._replace(envs=other.envs, steps=other.steps) == other


def _paired(row: Row, name: str) -> str:
    """Our figure, and in brackets that of the peer or of the same work at another size."""
    if name not in row:
        return ""
    own, other = (
        rounded(round(each[name], 1) if name == "compile_s" else each[name]) if name in each else ""
        for each in (row, row.get("beside", {}))
    )
    is_shown = other and (row["compared"].work.startswith("peer-") or _is_resized(row))
    return f"{own} ({other})" if is_shown else own
