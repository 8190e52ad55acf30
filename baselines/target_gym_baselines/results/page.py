"""The text of the results page, made from the results and the shipped checkpoints."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any

from target_gym.civ.env import SKILLS
from target_gym.civ.minigames import MINI_GAMES
from target_gym_baselines.learning import trained
from target_gym_baselines.learning.checkpoint import Checkpoint
from target_gym_baselines.measures import rounded
from target_gym_baselines.results import empire_tasks, scenario_tasks
from target_gym_baselines.results.measure import ORACLE, PATIENT_ORACLE, PID
from target_gym_baselines.results.published import PUBLISHED, PUBLISHED_VERSION, RECORDING_SECONDS

Row = dict[str, Any]

_TEMPLATE = Path(__file__).with_name("page.md")


def page(results: dict[str, Any]) -> str:
    tasks = results["tasks"]
    machines: dict[str, dict[str, None]] = {}
    for name, task in tasks.items():
        machines.setdefault(task["machine"], {})[_called(name)] = None
    return Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        command="target-gym results --out docs" + " --quick" * results["quick"],
        machines="\n".join(f"- {', '.join(names)}: {on}." for on, names in machines.items()),
        flight="\n".join(_describe_flight_task(name, tasks) for name in PUBLISHED),
        scenarios="\n".join(_scenario_section(name, tasks[name]) for name in scenario_tasks.NAMES),
        empire=_empire_section(tasks),
    )


def _called(name: str) -> str:
    return "the mini-games" if name in MINI_GAMES else f"`{name}`"


def _describe_flight_task(name: str, tasks: dict[str, Any]) -> str:
    earlier = tasks.get(f"{name}-v{PUBLISHED_VERSION}")
    parts = [_section(name, tasks[name])]
    if earlier and tasks[name]["version"] != PUBLISHED_VERSION:
        title = f"### Version {PUBLISHED_VERSION}, the published rules, on seeds 0-9\n"
        parts += [title, _tabulate_scored_seeds(name, earlier)]
    return "\n".join(parts)


def _list_headline_rows(task: dict[str, Any]) -> list[Row]:
    rows = (row for row in task["rows"] if row["headline"])
    return sorted(rows, key=lambda row: -row["scored"]["episode_cost"])


def _tabulate_scored_seeds(name: str, task: dict[str, Any]) -> str:
    columns = ["Policy", "Episode cost", "Hold", "Errors", "Trips", "Time (s)"]
    cells = list(map(_scored, _list_headline_rows(task)))
    if task["version"] != PUBLISHED_VERSION:
        return _table(columns, cells)
    rows = {row["policy"]: row for row in task["rows"]}
    return f"{_table(columns, cells + _published(name))}\n{_about_the_oracle(name, rows)}"


def _section(name: str, task: dict[str, Any]) -> str:
    shown = _list_headline_rows(task)
    errors = " / ".join(n.removesuffix(" error") for n in shown[0]["scored"]["errors"])
    parts = [
        f"## `{name}`, version {task['version']}\n",
        f"Errors are in metres: {errors}.\n",
        "### Seeds 0-9\n",
        _tabulate_scored_seeds(name, task),
    ]
    if more := [_more(row) for row in shown if "more" in row]:
        columns = ["Policy", "Seeds", "Cost without trips", "Episodes that trip", "Ratio"]
        columns += ["Wins", "Hold", "Errors", "Time (ms each)"]
        parts += ["### From seed 1000\n", _table(columns, more)]
    columns = [
        "Command",
        "Steps",
        "Time (s)",
        "Seeds 0-9",
        "Seeds 1000-1999, without trips",
        "Trips",
    ]
    parts += ["### Training\n", _table(columns, _training(name, task["rows"]))]
    return "\n".join(parts)


def _scenario_section(name: str, task: dict[str, Any]) -> str:
    def cells(row: Row) -> list[str]:
        part = row.get("more") or row["scored"]
        is_script = row["policy"] == scenario_tasks.SCRIPT
        lead = "" if is_script else with_interval(part, "lead")
        means = part["counts"]["kills"], part["counts"]["losses"], row["scored"]["return"]
        return [row["policy"], with_interval(part, "return"), lead, *(f"{x:z.2f}" for x in means)]

    def with_interval(part: Row, key: str) -> str:
        return "{:z.2f} ({:z.2f} to {:z.2f})".format(part[key], *part[f"{key}_ci"])

    def trained_by(saved: Checkpoint) -> str:
        steps, command = saved.header.curve[-1].steps, trained.command(saved.header.run)
        return f"Trained for {steps / 1e6:.0f} M steps by `{command}`.\n"

    rows = sorted(task["rows"], key=lambda row: row.get("more", row["scored"])["return"])
    columns = ["Policy", "Return", "Lead", "Kills", "Losses", "Return on seeds 0-9"]
    title = f"### `{name}`, version {task['version']}\n"
    return "\n".join(
        [title, _table(columns, map(cells, rows)), *map(trained_by, trained.shipped(name))]
    )


def _empire_section(tasks: dict[str, Any]) -> str:
    policies = scenario_tasks.RANDOM, scenario_tasks.IDLE, scenario_tasks.SCRIPT
    policies_and_trained = *policies, empire_tasks.TRAINED

    def cells(name: str, level: str, key: str, shown: Sequence[str]) -> list[str]:
        rows = {row["policy"]: row for row in tasks[name]["rows"] if row["level"] == level}
        return [level, *(figure(rows[who], key) if who in rows else "" for who in shown)]

    def figure(row: Row, key: str) -> str:
        mean, low, high = ((100 if key == "won" else 1) * x for x in [row[key], *row[f"{key}_ci"]])
        return f"{mean:z.0f} ({low:z.0f} to {high:z.0f})"

    def trained_by(saved: Checkpoint) -> list[str]:
        last = saved.header.curve[-1]
        return [f"`{trained.command(saved.header.run)}`", f"{last.steps:,}", f"{last.seconds:.0f}"]

    measured = {"return": "Score", "won": "Per cent won"}
    whole = [[measured[x], *cells("civ", n, x, policies)] for x in measured for n in SKILLS]
    minis = [
        [f"`{name}`" * (level == "easy"), *cells(name, level, "won", policies_and_trained)]
        for name in MINI_GAMES
        for level in SKILLS
    ]
    runs = [saved for name in MINI_GAMES for saved in trained.shipped(name)]
    return "\n".join(
        [
            f"### `civ`, version {tasks['civ']['version']}\n",
            _table(["Measure", "Level", *policies], whole),
            "### Mini-games, per cent won\n",
            _table(["Game", "Level", *policies_and_trained], minis),
            _table(["Trained by", "Steps", "Time (s)"], map(trained_by, runs)),
        ]
    )


def _scored(row: Row) -> list[str]:
    part = row["scored"]
    costs = rounded(part["episode_cost"]), rounded(part["hold"]), _errors(part["errors"].values())
    return [row["policy"], *costs, str(part["trips"]), f"{part['seconds']:.0f}"]


def _published(name: str) -> list[list[str]]:
    return [
        [f"*Published {who}*", f"{cost:,g}", f"{hold:g}", _errors(errors), "", ""]
        for who, (cost, hold, errors) in PUBLISHED[name].items()
    ]


def _about_the_oracle(name: str, rows: dict[str, Row]) -> str:
    seconds = sum(rows[who]["scored"]["seconds"] for who in (PID, ORACLE))
    text = (
        f"The PID's and the oracle's episodes take {seconds:.0f} s together. The published ones "
        f"took {RECORDING_SECONDS[name]:,} s, on another machine.\n"
    )
    if PATIENT_ORACLE in rows:
        usual, patient = (rows[who]["scored"]["episode_cost"] for who in (ORACLE, PATIENT_ORACLE))
        text += f"The oracle's cost is {usual / patient:.3f} times that of its long-horizon form.\n"
    return text


def _more(row: Row) -> list[str]:
    part = row["more"]
    return [
        row["policy"],
        f"{part['episodes']:,}",
        rounded(part["untripped_cost"], part["untripped_cost_ci"]),
        str(part["tripped_episodes"]),
        *(["", ""] if row["policy"] == PID else _against_the_pid(part)),
        rounded(part["hold"]),
        _errors(part["errors"].values()),
        rounded(1e3 * part["seconds"] / part["episodes"]),
    ]


def _against_the_pid(part: Row) -> list[str]:
    return [rounded(part["ratio"], part["ratio_ci"]), f"{part['win_rate']:.1%}"]


def _training(name: str, rows: list[Row]) -> list[list[str]]:
    by_file = {row["checkpoint"]: row for row in rows}
    runs = trained.shipped(name)
    lines = []
    for saved in sorted(runs, key=lambda saved: saved.path):
        row, last = by_file[saved.path.name], saved.header.curve[-1]
        more = row.get("more")
        lines.append(
            [
                f"`{trained.command(saved.header.run)}`" + " ★" * (saved is runs[0]),
                f"{last.steps / 1e6:.0f} M",
                f"{last.seconds:.0f}",
                rounded(row["scored"]["episode_cost"]),
                rounded(more["untripped_cost"], more["untripped_cost_ci"]) if more else "",
                str(more["trips"]) if more else "",
            ]
        )
    return lines


def _errors(errors: Iterable[float]) -> str:
    return " / ".join(f"{error:,.2f}" if error < 100 else f"{error:,.0f}" for error in errors)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(columns) - 1)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [columns, rule, *rows])
