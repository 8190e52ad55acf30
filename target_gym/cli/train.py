"""`target-gym train`: a policy into a checkpoint, with its learning curve beside it."""

import shlex
from functools import partial
from pathlib import Path
from typing import Any

from target_gym import registry
from target_gym.cli.output import Report, catch_write_error, print_rows, progress_bar
from target_gym.cli.paths import check_out
from target_gym_baselines.learning import trained, training
from target_gym_baselines.learning.checkpoint import Header
from target_gym_baselines.learning.curves import save_curve
from target_gym_baselines.measures import rounded

_SECONDS_PER_PLOT = 60


def train(
    name: str,
    algo: str,
    seed: int,
    out: Path,
    settings: dict[str, Any],
    overrides: dict[str, Any],
) -> Report:
    registry.make(name, **overrides)  # so that no --set is taken for an argument of `train`
    file_name = trained.file_name(name, algo, seed)
    out = out if out.suffix.lower() == ".npz" else out / file_name
    check_out(out, is_checkpoint=True)
    plot, drawn_at = out.with_name(f"{out.stem}-curve.png"), 0.0
    with progress_bar() as progress:
        bar = progress.add_task("Compiling", total=None)

        def show(header: Header, total: int) -> None:
            nonlocal drawn_at
            done = header.iterations_done
            progress.update(bar, description=_standing(header), completed=done, total=total)
            if header.curve[-1].seconds > drawn_at + _SECONDS_PER_PLOT:
                catch_write_error(partial(save_curve, plot, header))  # reported at the end
                drawn_at = header.curve[-1].seconds

        header = training.train(
            name, algo, out, seed=seed, settings=settings, on_report=show, **overrides
        )
    error = catch_write_error(partial(save_curve, plot, header))
    data = {"run": header.run, "last": header.curve[-1], "checkpoint": out, "learning_curve": plot}
    return Report(data, lambda: _print_report(header, out, plot), error)


def _print_report(header: Header, out: Path, plot: Path) -> None:
    run, last = header.run, header.curve[-1]
    print(f"{run.task}: {run.algo}, seed {run.seed}, {last.steps:,} steps in {last.seconds:.0f} s")
    words = shlex.join([run.task, "--policy", str(out), *trained.list_version_flags(run)])
    print_rows(
        {
            "check seeds": _standing(header),
            "checkpoint": str(out),
            "learning curve": str(plot),
            "to score it": f"target-gym score {words}",
            "to watch it": f"target-gym replay {words}",
        }
    )


def _standing(header: Header) -> str:
    last, count = header.curve[-1], len(training.CHECK_SEEDS)
    if last.mean_return is not None:
        return f"return {rounded(last.mean_return)}"
    text = f"cost {rounded(last.untripped_cost)}, {last.tripped_episodes} of {count} episodes trip"
    return text + f", {last.terminated_episodes} terminate" * (last.terminated_episodes > 0)
