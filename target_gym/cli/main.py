"""`target-gym`. JAX is imported only by the commands that need it."""

import contextlib
import gc
import io
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from target_gym import registry
from target_gym.bench.case import Case
from target_gym.cli import cache, process
from target_gym.cli.arguments import FILE_OPTIONS, TASK_OPTIONS, make_parser
from target_gym.cli.output import Report, print_error, print_json, print_table


def entry() -> None:
    """`main`, as a process of its own."""
    cache.keep_compiled_code()
    process.exit_promptly()
    gc.set_threshold(100_000)  # importing and tracing make millions of objects, and few cycles
    if sys.argv[1:2] in (["run"], ["score"], ["train"]):
        from target_gym.core.machine import use_all_cores

        use_all_cores()
    sys.exit(main())


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 0, 1 if `check` fails, 2 for bad input, or 130 if interrupted."""
    args = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # A user's policy may print, and that must not spoil the JSON.
        with contextlib.redirect_stdout(sys.stderr if args.json else sys.stdout):
            report = _COMMANDS[args.command](args)
        print_json(report.data) if args.json else report.show()
        if report.error:
            raise report.error
    except OSError as error:
        print_error(f"{error.strerror}: {error.filename}" if error.filename else str(error))
        return 2
    except (ValueError, TypeError, ModuleNotFoundError, MemoryError) as error:
        print_error((str(error) or type(error).__name__) + _where_in_policy(error, args))
        return 2
    except KeyboardInterrupt:
        return process.INTERRUPTED
    return 1 if args.command == "check" and not report.data["passed"] else 0


def _list(args: Namespace) -> Report:
    tasks = {name: registry.find_task(name) for name in registry.list_envs()}
    data = [{"name": n, "version": t.version, "summary": t.summary} for n, t in tasks.items()]
    rows = [[name, f"v{task.version}", task.summary] for name, task in tasks.items()]
    return Report(data, lambda: print_table(rows))


def _run(args: Namespace) -> Report:
    if _is_file(args.task):
        from target_gym.cli.study import study

        _refuse(args, TASK_OPTIONS, "a scenario file")
        options = _given(args, (*FILE_OPTIONS, "runs", "out", "watch"))
        return study(Path(args.task), args.seed, **options)
    from target_gym.cli.run import run

    _refuse(args, (*FILE_OPTIONS, "runs", "watch"), "a task")
    if args.out:
        raise ValueError("--out is not for a task. `target-gym replay` writes its episodes.")
    return run(args.task, dict(args.set or ()), args.envs, args.steps, args.seed)


def _replay(args: Namespace) -> Report:
    from target_gym.cli import replay
    from target_gym.cli.policies import is_expert

    seeds, policies = args.seeds or [args.seed], args.policy or ["expert"]
    file = Path(args.task) if _is_file(args.task) else None
    out = args.out or Path(f"{file.stem if file else args.task}.html")
    writer = replay.Writer(out, _given(args, ["origin", "fps"]))
    writer.check(len(seeds) * len(policies), inputs=[file, args.orders, *policies])
    overrides = dict(args.set or ()) | ({"max_steps_in_episode": args.steps} if args.steps else {})
    plays_itself = not overrides and len(policies) == 1 and is_expert(policies[0])
    if file:
        _refuse(args, ["origin"], "a scenario, which has its own place")
        if file.suffix.lower() == ".jsonl" and not plays_itself:
            raise ValueError("A recording is shown as it is, and takes no policy or settings.")
        if plays_itself:
            return writer.write(replay.of_file(file, seeds, **_given(args, FILE_OPTIONS)))
    _refuse(args, FILE_OPTIONS, "a task, or a file that a policy plays")
    task = file or args.task
    return writer.write(replay.of_task(task, policies, seeds, overrides, writer.is_table))


def _score(args: Namespace) -> Report:
    from target_gym.cli.score import score

    return score(args.task, args.policy, args.seeds, dict(args.set or ()))


def _train(args: Namespace) -> Report:
    from target_gym.cli.train import train

    settings = dict(args.option or ()) | _given(args, ["steps"])
    return train(args.task, args.algo, args.seed, args.out, settings, dict(args.set or ()))


def _results(args: Namespace) -> Report:
    from target_gym.cli.results import results

    return results(args.out, args.quick, args.only)


def _bench(args: Namespace) -> Report:
    from target_gym.cli.bench import bench

    subjects = {task: _is_file(task) for task in args.tasks or ["formation"]}
    model = Case("", "", 1, args.steps, tuple(args.set or ()), args.swept, args.cores)
    return bench(subjects, args.work, args.envs, model)


def _check_device(args: Namespace) -> Report:
    from target_gym.cli.check import check_device

    return check_device(args.tasks, args.envs)


_COMMANDS = {
    "list": _list,
    "run": _run,
    "replay": _replay,
    "score": _score,
    "train": _train,
    "results": _results,
    "bench": _bench,
    "check": _check_device,
}


def _where_in_policy(error: Exception, args: Namespace) -> str:
    given = getattr(args, "policy", None) or []
    sources = {one.rpartition(":")[0] for one in ([given] if isinstance(given, str) else given)}
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if sources & {frame.f_code.co_filename, frame.f_globals.get("__name__")}:
            return f" (in {frame.f_code.co_filename}, line {line})"
    return ""


def _is_file(task: str) -> bool:
    suffix = "" if task in registry.list_envs() else Path(task).suffix.lower()
    if suffix in (".npz", ".csv", ".html", ".acmi"):
        raise ValueError(f"Expected a task, FILE.json or FILE.jsonl, got {task}.")
    return bool(suffix)


def _given(args: Namespace, options: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in options if getattr(args, name) is not None}


def _refuse(args: Namespace, options: Sequence[str], subject: str) -> None:
    for name in _given(args, options):
        raise ValueError(f"--{name} is not for {subject}.")
