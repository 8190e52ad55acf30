"""Record the benchmarks beside TargetGym 0.6.1 and BLADE, and rewrite the docs' tables."""

import argparse
import json
import os
import platform
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

os.environ.pop("XLA_FLAGS", None)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # a GPU's memory is for the workers

import jax

import h100_suite
import limits
import plot
import tables
from suites import CEILINGS, CPU_SUITES, GPU_SUITES, Row
from target_gym.bench.case import Case
from target_gym.bench.turns import measure
from target_gym.core.machine import processor, usable_cores
from target_gym.files import write_text

HERE = Path(__file__).parent
PEER = "target-gym==0.6.1"
IS_CPU = jax.default_backend() == "cpu"


def main() -> None:
    suites = CPU_SUITES if IS_CPU else GPU_SUITES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--suite",
        choices=[*suites, h100_suite.NAME],
        nargs="+",
        help=f"default: all for this device, except headline and {h100_suite.NAME}",
    )
    parser.add_argument("--peer-python", type=Path, help="a Python that has TargetGym installed")
    args = parser.parse_args()

    def command(case: Case) -> list[str]:
        if case.work.startswith("peer-"):
            return [str(args.peer_python or install_peer()), "-P", str(HERE / "peer.py")]
        return [sys.executable, str(HERE / "extra.py")]

    chosen = args.suite or [name for name in suites if name != "headline"]
    if h100_suite.NAME in chosen:
        record(h100_suite.NAME, list(map(h100_suite.compile_case, h100_suite.CASES)))
    chosen = [name for name in chosen if name in suites]
    rows = {name: suites[name] + list(map(Row, CEILINGS.get(name, []))) for name in chosen}
    pairs = [row[:2] for name in chosen for row in rows[name]]
    results = measure(pairs, IS_CPU, usable_cores(), command)
    for name in chosen:
        record(name, [recorded(name, row, next(results)) for row in rows[name]])
    for page in tables.PAGES:
        write_text(page, tables.updated(page))
    plot.draw()


def recorded(suite: str, row: Row, figures: tables.Row) -> tables.Row:
    print(*row.case, figures, flush=True)
    if figures.get("beside", {}).get("jax", jax.__version__) != jax.__version__:
        raise SystemExit(f"The peer has jax {figures['beside']['jax']}, and we have another.")
    if suite in CEILINGS and row.case.work == "scan":
        figures |= limits.needs(row.case._replace(envs=1))
    return {"case": row.case, "compared": row.beside, "target": row.target} | figures


def record(suite: str, rows: list[tables.Row]) -> None:
    python = ".".join(platform.python_version_tuple()[:2])
    hardware = processor() if IS_CPU else jax.devices()[0].device_kind
    about = {"suite": suite, "hardware": hardware, "python": python, "jax": jax.__version__}
    lines = ",\n".join(map(json.dumps, rows))
    text = f'{json.dumps({"format": 2} | about)[:-1]}, "rows": [\n{lines}\n]}}\n'  # a row a line
    write_text(tables.RESULTS / f"{suite}.json", text)


@cache
def install_peer() -> Path:
    """The peer has our import name, so it gets a virtualenv of its own, with our JAX."""
    home = HERE.parent / f".venv-peer-{platform.python_version()}"
    python = home / "bin" / "python"
    ours = f"jax{'' if IS_CPU else '[cuda13]'}=={version('jax')}"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", PEER, ours, "jaxtyping"], check=True)
    return python


if __name__ == "__main__":
    main()
