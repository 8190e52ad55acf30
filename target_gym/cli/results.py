"""`target-gym results`: the baselines page, from nothing but the installed package."""

from functools import partial
from pathlib import Path

from target_gym.cli.output import Report, progress_bar
from target_gym.cli.paths import check_out
from target_gym.files import write_or_rescue
from target_gym_baselines.results.report import measure_all, tasks_besides, write_report


def results(folder: Path, quick: bool, only: list[str] | None) -> Report:
    check_out(folder / "baselines.md")
    kept = {} if only is None else tasks_besides(only, folder, quick)
    with progress_bar() as progress:
        bar = progress.add_task("Starting", total=None)
        measured = measure_all(quick, lambda doing: progress.update(bar, description=doing), kept)
    write_or_rescue(folder, partial(write_report, measured))
    page = folder / "baselines.md"
    return Report(measured, lambda: print(f"Wrote {page}, with its plots and JSON."))
