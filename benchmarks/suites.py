"""The cells of the matrix that are recorded, what each is timed beside, and the ratio aimed at."""

from typing import Any, NamedTuple

from blade_speed import BASELINES
from target_gym.bench.case import Case


class Row(NamedTuple):
    case: Case
    beside: Case | None = None
    target: float | None = None


def case(work: str, task: str = "formation", envs: Any = 1, **options: Any) -> Case:
    fields = {name: options.pop(name) for name in Case._fields if name in options}
    return Case(work, task, envs, settings=tuple(options.items()), **fields)


def beside_peer(own: Case, target: float | None = None) -> Row:
    return Row(own, own._replace(work=f"peer-{own.work}"), target)


def beside_scan(own: Case, target: float | None = None, envs: int = 4096) -> Row:
    return Row(own, case("scan", envs=envs), target)


def beside_blade(work: str, name: str, envs: int = 1, target: float | None = None) -> Row:
    """Over the ticks for which BLADE was timed."""
    return Row(case(work, name, envs, steps=BASELINES[name].ticks), case("blade", name), target)


def beside_ticks(own: Case, target: float | None = None) -> Row:
    return Row(own, own._replace(work="bare-ticks"), target)


def _whole_games(work: str, envs: int, **options: Any) -> Case:
    return case(work, "civ", envs, **options, level="hard", max_steps_in_episode=150)


def alone(*cases: Case) -> list[Row]:
    return list(map(Row, cases))


_HEADLINE = [beside_peer(case("scan", envs=n), x) for n, x in [(4096, 12), (256, 10), (1, 2)]]
_SMALL_TASKS = ("patrol", "plane3d_heading")
_SCENARIO_TASKS = ("strike", "air_battle", "fleet_defence")

CPU_SUITES = {
    "headline": _HEADLINE,
    "flight": [
        *_HEADLINE,
        beside_peer(case("scan", envs=16)),
        beside_peer(case("scan", envs=1000)),
        *(beside_peer(case("scan", task, 4096), 10) for task in _SMALL_TASKS),
        *(beside_peer(case("gymnasium", task), 100) for task in _SMALL_TASKS),
        beside_peer(case("scan", envs=4096, cores=2)),
    ],
    "interfaces": [
        *(beside_scan(case(work, envs=4096), 0.9) for work in ("jaxmarl", "rollout", "staggered")),
        beside_scan(case("vector", envs=4096), 0.8),
        *(
            beside_scan(case(work, envs=4096))
            for work in ("same-step-vector", "sb3", "bootstrapping", "expert")
        ),
        beside_scan(case("scan", envs=4096, swept=True)),
        beside_scan(case("scan", envs=4096, max_slot_error=100.0)),  # trips often
        *(beside_scan(case("scan", envs=1000, num_wingmen=count)) for count in (1, 3, 4)),
        beside_scan(case("gradient", envs=256)),
        beside_scan(case("gradient", envs=256, swept=True)),
        *alone(case("vector", envs=256), case("gymnasium"), case("pettingzoo")),
    ],
    "cores": [
        Row(one_core._replace(cores=2), one_core)
        for one_core in [
            case("rollout", envs=4096),
            case("score", envs=1000),
            case("ppo", envs=64),
            case("apg", envs=32),
        ]
    ],
    "scaling": [
        *(
            Row(tenfold, first)
            for first, tenfold in [
                (case("scan", envs=1000), case("scan", envs=10_000)),
                (case("rollout", envs=1000), case("rollout", envs=1000, steps=2000)),
                (case("recording", envs=1000), case("recording", envs=1000, steps=2000)),
            ]
        ),
        *alone(case("scan", envs=1_000_000, steps=5), case("scan", envs="max", steps=2)),
    ],
    "baselines": alone(
        case("host-expert"),
        case("oracle", steps=20),
        case("score", envs=1000),
        case("ppo", envs=64),
        case("apg", envs=32),
        case("ppo", "air_battle", 64),
        case("start"),
        case("start", "air_battle"),
        case("command", cores=2),
    ),
    "scenarios": [
        *(
            beside_blade("ticks", *row)
            for row in [("small", 128, 200), ("medium", 16, 1000), ("large", 8, 3000)]
        ),
        *(beside_blade("ticks", name, 64) for name in ("SCS", "simple_demo")),
        *(
            beside_blade("game", name, target=target)
            for name, target in [
                ("simple_demo", 1),
                ("small", 10),
                ("medium", 100),
                ("large", 1000),
            ]
        ),
        beside_blade("game", "SCS"),
        *(beside_blade(f"game-{how}", "small") for how in ("env", "order", "read", "export")),
        *(beside_blade(f"game-{how}", "large") for how in ("read", "export")),
    ],
    "growth": alone(
        *(case("game", name, steps=30) for name in ("small", "medium", "large", "huge")),
        *(case("load", name) for name in ("small", "medium", "large", "huge")),
        case("study", "example", 250, steps=2400, cores=2),
    ),
    "tasks": [
        *(beside_ticks(case("scan", task, 256), 0.7) for task in _SCENARIO_TASKS),
        *(beside_ticks(case(work, "air_battle", 256), 0.7) for work in ("rollout", "vector")),
        beside_ticks(case("scan", "air_battle", 64, team_size=16), 0.7),
        beside_ticks(case("scan", "example", 100), 0.7),
        beside_ticks(case("gymnasium", "air_battle"), 0.7),
    ],
    "civ": [
        Row(_whole_games("expert", 256), case("freeciv", "civ"), 100),
        Row(_whole_games("expert", 64, preset="full"), case("freeciv", "civ", preset="full"), 100),
    ],
    "civ-interfaces": alone(
        case("civrealm", "civ", steps=2000),
        case("tensors", "civ", steps=2000, preset="full"),
        case("expert", "civ", 4096, steps=3),
        _whole_games("scan", 256),
        case("scan", "civ", 256, form="action"),
        case("expert", "battle_ancient_era", 256),
    ),
    "replays": alone(
        *(
            case("replay", words, cores=2)
            for words in [
                "formation --out a.html",
                "formation --steps 2000 --out a.html",
                "formation --out a.gif",
                "air_battle --out a.html",
                "medium.json --ticks 14400 --out a.html",
            ]
        )
    ),
}

GPU_SUITES = {
    "gpu-flight": [
        *(beside_peer(case("scan", envs=envs), 4) for envs in (4096, 65_536)),
        *(beside_peer(case("scan", envs=envs)) for envs in (1, 256, 1_000_000)),
        *(beside_peer(case("scan", task, 65_536)) for task in _SMALL_TASKS),
        *alone(case("scan", envs="max", steps=20)),
    ],
    "gpu-interfaces": [
        *(
            beside_scan(own, envs=65_536)
            for own in [
                *(case(work, envs=65_536) for work in ("jaxmarl", "rollout", "staggered")),
                *(case(work, envs=65_536) for work in ("bootstrapping", "expert", "vector")),
                case("scan", envs=65_536, swept=True),
                case("scan", envs=65_536, num_wingmen=4),
                case("gradient", envs=4096),
            ]
        ),
        *alone(case("gymnasium"), case("score", envs=1000), case("ppo", envs=4096)),
    ],
    "gpu-scenarios": [
        beside_blade("ticks", "small", 16_384),
        beside_blade("ticks", "medium", 1024),
        beside_blade("ticks", "large", 256),
        *alone(*(case("scan", task, 16_384) for task in _SCENARIO_TASKS)),
        *alone(case("game", "small")),
    ],
    "gpu-civ": alone(
        _whole_games("expert", 4096),
        _whole_games("expert", 1024, preset="full"),
        case("expert", "battle_ancient_era", 16_384),
    ),
}

# The matrix product and the copy whose rates bound those of a suite's `scan` rows.
CEILINGS = {
    "flight": [case("multiplying", "", 1024), case("copying", "", 2**26)],
    "gpu-flight": [case("multiplying", "", 8192), case("copying", "", 2**29)],
}
