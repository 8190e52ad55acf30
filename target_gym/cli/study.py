"""`target-gym run FILE.json`: a Monte Carlo study of a scenario."""

import time
from pathlib import Path

from target_gym.blade.json_text import Json
from target_gym.blade.odds import LOST
from target_gym.blade.study import run_study
from target_gym.blade.timed_orders import read_orders
from target_gym.cli.frames import FrameSpool
from target_gym.cli.output import Report, catch_write_error, print_table, progress_bar
from target_gym.cli.paths import naming, validate_output_path


def study(
    file: Path,
    seed: int,
    runs: int = 1000,
    ticks: int | None = None,
    orders: Path | None = None,
    out: Path | None = None,
    watch: int = 0,
    every: int = 10,
) -> Report:
    if out:
        if out.suffix.lower() not in (".json", ".jsonl"):
            raise ValueError(
                f"--out must be FILE.json for an end state or FILE.jsonl for a recording: {out}. "
                "`target-gym replay` writes other formats."
            )
        validate_output_path(out, inputs=[file, orders])
    with naming(orders):
        timed = read_orders(orders) if orders else []

    began = time.perf_counter()
    frames = FrameSpool(out) if out else None
    with naming(file), progress_bar() as progress:
        bar = progress.add_task("Compiling", total=None)
        result = run_study(
            file,
            runs,
            ticks,
            seed=seed,
            orders=timed,
            watch=watch,
            on_frame=frames.append_frame if frames else None,
            frame_every=every if out and out.suffix.lower() == ".jsonl" else None,
            on_progress=lambda done: progress.update(
                bar, description="Running", total=1, completed=done
            ),
        )
    error = catch_write_error(frames.save_frames) if frames else None

    def show() -> None:
        _report(result, time.perf_counter() - began)
        if out and not error:
            print(f"\nRun {watch} (seed {seed + watch}) is in {out}")

    return Report(result, show, error)


def _report(result: Json, seconds: float) -> None:
    def odds(share: Json) -> str:
        return "{mean:.1%} ({low:.1%} to {high:.1%})".format(**share)

    def named(record: Json) -> str:
        return record["name"] or record["id"]

    title = f"{result['scenario']}: {result['runs']:,} runs of {result['ticks']:,} ticks"
    print_table([[f"{title} in {seconds:.0f} s, with 95% intervals"]])
    sides = {side["id"]: side for side in result["sides"]}
    rows = [["Side", "Units", "Losses", "Survival", "No loss"]]
    for side in sides.values():
        losses = "{mean:.2f} ({low:.2f} to {high:.2f})".format(**side["losses"])
        rows.append(
            [named(side), str(side["units"]), losses, odds(side["survival"]), odds(side["no_loss"])]
        )
    print()
    print_table(rows)

    rows = [
        ["Side", "Unit", "Kind", "Survival", "Destroyed", "No fuel", "With base", "Shots", "Kills"]
    ]
    for unit in sorted(result["units"], key=lambda unit: list(sides).index(unit["side"])):
        causes = [f"{unit[status.name.lower()]:.1%}" for status in LOST]
        means = [f"{unit['launches']:.1f}", f"{unit['kills']:.2f}"]
        rows.append(
            [
                named(sides[unit["side"]]),
                named(unit),
                unit["kind"],
                odds(unit["survival"]),
                *causes,
                *means,
            ]
        )
    print()
    print_table(rows)

    if result["ended_missions"]:
        rows = [["Side", "Mission that ended", "Runs", "Mean tick", "Why"]]
        for mission in result["ended_missions"]:
            figures = [f"{mission['runs']:,}", f"{mission['mean_tick']:,.0f}"]
            rows.append([named(sides[mission["side"]]), named(mission), *figures, mission["why"]])
        print()
        print_table(rows)

    if result["failed_orders"]:
        rows = [["Tick", "Order that did nothing", "Runs", "Why"]]
        for order in result["failed_orders"]:
            rows.append(
                [str(order["tick"]), order["action"][:80], f"{order['runs']:,}", order["why"]]
            )
        print()
        print_table(rows)
