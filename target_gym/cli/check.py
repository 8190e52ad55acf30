"""`target-gym check`: verify the device against recorded episodes."""

from collections.abc import Sequence
from typing import Any

from target_gym.bench.case import rounded
from target_gym.cli.output import Report, print_table, progress_bar
from target_gym.core.machine import describe_machine
from target_gym.verification.recording import list_recorded_tasks, load_recording
from target_gym.verification.replay import Replay, check_replay, compile_replays


def check_device(tasks: Sequence[str], env_count: int | None) -> Report:
    recordings = [load_recording(task) for task in dict.fromkeys(tasks or list_recorded_tasks())]
    with progress_bar() as progress:
        progress.add_task("Compiling and replaying", total=None)
        rows = [_check_task(replay) for replay in compile_replays(recordings, env_count)]
    passed = all(row["passed"] for row in rows)
    data = {"device": describe_machine(), "passed": passed, "tasks": rows}
    return Report(data, lambda: _print_results(data))


def _check_task(replay: Replay) -> dict[str, Any]:
    result = check_replay(replay)
    step_count, env_count, _ = replay.inputs.actions.shape
    return {
        "task": replay.recording.task,
        "version": replay.recording.version,
        "passed": result.passed,
        "envs": env_count,
        "steps": step_count,
        "steps_per_second": result.steps_per_second,
        "compile_seconds": replay.compile_seconds,
        "errors": {name: e._asdict() | {"passed": e.passed} for name, e in result.errors.items()},
    }


def _print_results(data: dict[str, Any]) -> None:
    def format_error(error: dict[str, Any]) -> str:
        return f"{error['error']:.1e} ({error['tolerance']:.1e})"

    header = ["task", "result", "observation error", "reward error", "envs", "steps/s", "compile"]
    rows = [
        [
            f"{row['task']} v{row['version']}",
            "pass" if row["passed"] else "FAIL",
            format_error(row["errors"]["observation"]),
            format_error(row["errors"]["reward"]),
            f"{row['envs']:,}",
            rounded(row["steps_per_second"]),
            f"{row['compile_seconds']:.1f} s",
        ]
        for row in data["tasks"]
    ]
    print(data["device"], end="\n\n")
    print_table([header, *rows])
    print("\nTolerances are in parentheses. Flags and counts must match exactly.")
    for row in data["tasks"]:
        for error in row["errors"].values():
            if not error["passed"]:
                location = f"{error['name']} at step {error['step_index']}"
                print(f"{row['task']}: error {format_error(error)} in {location}")
    print("The device matches the recordings." if data["passed"] else "The check FAILED.")
