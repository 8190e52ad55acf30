"""The commands and options of `target-gym`, and their help."""

import argparse
import re
import textwrap
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from target_gym.bench.case import WORKS
from target_gym.cli import values
from target_gym.cli.output import print_error

TASK_OPTIONS = ("envs", "steps", "set")
FILE_OPTIONS = ("ticks", "every", "orders")

_MOST_ENVS = 10**7  # about 20 GB of formations
_COUNT = values.whole_number(1, 10**9)
_TASK = "a name from `target-gym list`"
_SET = "change a size or a parameter, as in num_wingmen=4 or slot_up_range=0,20"
_SEEDS = "a count from 0, or a range such as 1000-1999"
_POLICY = (
    "zero, random, expert (or pid), oracle, trained, an algorithm's name, a checkpoint as "
    "FILE.npz, or your own function as FILE.py:NAME or MODULE:NAME"
)
_FORMATS = """formats, by the extension of --out:
  .html           a page that plays offline, with up to 4 episodes side by side
  .gif .mp4 .png  a video or the last frame, of up to 4 episodes
  .acmi           one episode for Tacview
  .jsonl          one episode for the Panopticon web app
  .csv .npz       a table of any number of episodes

"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # or -33.9,151.2 is an option

    def error(self, message: str) -> NoReturn:
        print_error(f"{message} (see `{self.prog} --help`)")
        self.exit(2)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="target-gym",
        description="JAX simulations for reinforcement learning and control.",
        epilog=_examples("run formation", "replay formation --policy pid --out run.html")
        + "\n\nEach command has its own --help, and --json for scripts.",
    )
    parser.add_argument("--version", action="version", version=version("target-gym-suite"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def command(name: str, about: str, *examples: str, notes: str = "") -> argparse.ArgumentParser:
        description = textwrap.fill(f"{about[0].upper()}{about[1:]}.", 78)
        epilog = notes + _examples(*(f"{name} {example}" for example in examples))
        own = commands.add_parser(name, help=about, description=description, epilog=epilog)
        own.add_argument("--json", action="store_true", help="print the results as JSON")
        return own

    command("list", "list the tasks", "--json")
    _add_run(
        command(
            "run",
            "fly a batch with a task's expert, or find a scenario's odds",
            "formation --envs 1000 --set num_wingmen=4",
            "raid.json --runs 1000 --orders orders.json",
        )
    )
    _add_replay(
        command(
            "replay",
            "write episodes as a page, a video or an export",
            "formation --policy pid --policy mine.py:act --out run.html",
            "formation --origin 43.6,1.4 --out flight.acmi",
            "patrol --seeds 500 --out demonstrations.npz",
            "raid.json --seed 17 --out raid.gif",
            notes=_FORMATS,
        )
    )
    _add_score(
        command(
            "score",
            "score a policy beside the task's expert",
            "formation --policy mine.py:act --seeds 1000-1999",
        )
    )
    _add_train(command("train", "train a policy, or resume training it", "formation --algo mappo"))
    _add_results(command("results", "measure every baseline and write the page", "--out docs"))
    _add_bench(
        command(
            "bench",
            "time tasks and scenarios on this machine",
            "formation patrol --envs 256 4096",
            "formation --work scan rollout vector --set num_wingmen=4",
            "raid.json --work ticks game --envs 64",
            notes=_works(),
        )
    )
    _add_check(
        command("check", "verify this device against recorded episodes", "formation strike --json")
    )
    return parser


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK_OR_FILE", help=f"{_TASK}, or a scenario as FILE.json")
    _add_seed(parser)
    task = parser.add_argument_group("for a task")
    task.add_argument(
        "--envs",
        type=values.whole_number(1, _MOST_ENVS),
        help="envs to run (default: 4096, or 256 empire games)",
    )
    task.add_argument("--steps", type=_COUNT, help="steps of each env (default: one episode)")
    _add_settings(task, "--set", _SET)

    file = parser.add_argument_group("for a scenario")
    file.add_argument(
        "--runs",
        type=values.whole_number(1, 10**6),
        help="runs, with seeds from --seed up (default: 1000)",
    )
    _add_file_options(file, usual_every="10")
    file.add_argument(
        "--out",
        type=values.path,
        help="one run's end state as FILE.json, or its recording as FILE.jsonl",
    )
    file.add_argument(
        "--watch", type=values.whole_number(0, 10**9), help="the run for --out (default: 0)"
    )


def _add_replay(parser: argparse.ArgumentParser) -> None:
    about = f"{_TASK}, a scenario as FILE.json, or a recording as FILE.jsonl"
    parser.add_argument("task", metavar="TASK_OR_FILE", help=about)
    parser.add_argument(
        "--policy",
        action="append",
        help=f"{_POLICY}; give it twice to compare two (default: expert, which for a file is its "
        "own doctrine and missions)",
    )
    parser.add_argument("--out", type=values.path, help="the file to write (default: NAME.html)")
    seeds = parser.add_mutually_exclusive_group()
    _add_seed(seeds)
    seeds.add_argument("--seeds", type=values.seeds, help=f"an episode for each: {_SEEDS}")
    parser.add_argument("--fps", type=float, help="frames in a second of video (default: 20)")

    task = parser.add_argument_group("for a task, or a file that a policy plays")
    task.add_argument("--steps", type=_COUNT, help="the episode's length (default: the task's)")
    _add_settings(task, "--set", f"{_SET}; for a file, as in side=Blue")
    task.add_argument(
        "--origin",
        type=values.position,
        metavar="LAT,LON",
        help="where a flight starts in .acmi and .jsonl (default: 45,-5)",
    )
    file = parser.add_argument_group("for a scenario that plays itself")
    _add_file_options(file, usual_every="10, or more if it is long or large")


def _add_score(parser: argparse.ArgumentParser) -> None:
    _add_task(parser)
    parser.add_argument("--policy", default="trained", help=f"{_POLICY} (default: trained)")
    parser.add_argument(
        "--seeds", type=values.seeds, default=range(10), help=f"{_SEEDS} (default: 10)"
    )


def _add_train(parser: argparse.ArgumentParser) -> None:
    _add_task(parser)
    _add_seed(parser)
    parser.add_argument("--algo", type=str.lower, required=True, help="ppo, ippo, mappo or apg")
    parser.add_argument(
        "--steps", type=float, help="env steps to train for, such as 5e6 (default: the algorithm's)"
    )
    parser.add_argument(
        "--out",
        type=values.path,
        default=Path("runs"),
        help="the checkpoint as FILE.npz, or a folder for TASK-ALGO-SEED.npz (default: runs)",
    )
    _add_settings(parser, "--option", "change a setting of the trainer, as in envs=1024")


def _add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=values.path, required=True, help="the folder for baselines.md"
    )
    parser.add_argument("--quick", action="store_true", help="fly seeds 0-9 only")
    parser.add_argument(
        "--only", nargs="+", metavar="TASK", help="measure these, and keep the rest from --out"
    )


def _add_bench(parser: argparse.ArgumentParser) -> None:
    about = f"{_TASK}, or a scenario as FILE.json (default: formation)"
    parser.add_argument("tasks", nargs="*", metavar="TASK_OR_FILE", help=about)
    parser.add_argument(
        "--work",
        nargs="+",
        choices=[*WORKS, "all"],
        metavar="WORK",
        help="what to time, from the list below (default: scan, or ticks for a file)",
    )
    parser.add_argument(
        "--envs",
        nargs="+",
        type=lambda text: text if text == "max" else values.whole_number(1, 10**8)(text),
        default=[1, 256, 4096],
        help="batch sizes, or max for the largest that fits (default: 1 256 4096)",
    )
    parser.add_argument("--steps", type=_COUNT, help="steps of one run (default: one episode)")
    _add_settings(parser, "--set", _SET)
    parser.add_argument("--swept", action="store_true", help="give each env its own parameters")
    parser.add_argument(
        "--cores", type=values.whole_number(1, 4096), default=1, help="of a CPU (default: 1)"
    )


def _add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tasks", nargs="*", metavar="TASK", help="flight or scenario tasks (default: all six)"
    )
    parser.add_argument(
        "--envs",
        type=values.whole_number(1, 2**18),
        help="the batch size (default: one that suits the device and the task)",
    )


def _works() -> str:
    lines = (f"  {name:17} {work.about}\n" for name, work in WORKS.items())
    return f"works:\n{''.join(lines)}  {'all':17} each of them that suits the task or file\n\n"


def _add_task(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help=_TASK)
    _add_settings(parser, "--set", _SET)


def _add_file_options(group: Any, usual_every: str) -> None:
    group.add_argument(
        "--ticks",
        type=values.whole_number(1, 10**7),
        help="seconds to run (default: the rest of its duration)",
    )
    group.add_argument("--orders", type=values.path, help="a JSON file of timed orders")
    group.add_argument(
        "--every", type=_COUNT, help=f"seconds between recorded frames (default: {usual_every})"
    )


def _add_settings(group: Any, flag: str, about: str) -> None:
    group.add_argument(flag, type=values.setting, action="append", metavar="NAME=VALUE", help=about)


def _add_seed(group: Any) -> None:
    group.add_argument(
        "--seed", type=values.whole_number(0, 2**32 - 1), default=0, help="random seed (default: 0)"
    )


def _examples(*commands: str) -> str:
    return "examples:" + "".join(f"\n  target-gym {command}" for command in commands)
