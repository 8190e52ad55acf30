"""What can be timed."""

from typing import Any, Literal, NamedTuple


class Case(NamedTuple):
    """One cell of the matrix. `task` is a task's name or a scenario's path."""

    work: str
    task: str
    envs: int | Literal["max"] = 1
    steps: int | None = None  # by default, the work's own choice
    settings: tuple[tuple[str, Any], ...] = ()
    swept: bool = False  # every env has parameters of its own
    cores: int = 1


class Work(NamedTuple):
    home: str  # the module that has a function of the work's name
    about: str
    is_batched: bool = False
    unit: str = "steps"
    needs_file: bool = False


WORKS = {
    "scan": Work("compiled", "your own jit(scan(vmap(step)))", True),
    "staggered": Work("compiled", "the same, with each env's clock at another time", True),
    "bootstrapping": Work("compiled", "the same, reading final_observation", True),
    "expert": Work("compiled", "the same, played by the task's expert", True),
    "gradient": Work("compiled", "the gradient of that loop's reward", True),
    "jaxmarl": Work("compiled", "that loop through tg.make_marl", True),
    "rollout": Work("compiled", "tg.rollout", True),
    "recording": Work("compiled", "tg.rollout, keeping observations, actions and rewards", True),
    "bare-ticks": Work("compiled", "the ticks alone of a scenario task's scan", True),
    "vector": Work("stepped", "tg.make_vector", True),
    "same-step-vector": Work("stepped", "tg.make_vector with same-step resets", True),
    "sb3": Work("stepped", "tg.make_sb3", True),
    "gymnasium": Work("stepped", "tg.make_gymnasium"),
    "pettingzoo": Work("stepped", "tg.make_pettingzoo"),
    "civrealm": Work("stepped", "tg.make_civrealm, ending a turn after about ten actions"),
    "tensors": Work("stepped", "the same, with its tensor view"),
    "host-expert": Work("baselines", "the expert's NumPy form, in tg.make_gymnasium"),
    "oracle": Work("baselines", "the oracle, in tg.make_gymnasium"),
    "score": Work("baselines", "tg.score_policy, with a seed for each env", True),
    "ppo": Work("baselines", "an iteration of PPO, or of MAPPO for a team", True),
    "apg": Work("baselines", "an iteration of APG", True),
    "ticks": Work("scenarios", "your own jit(scan(vmap(tick)))", True, "ticks", needs_file=True),
    "study": Work(
        "scenarios", "run_study, with a run for each env", True, "ticks", needs_file=True
    ),
    "game": Work("scenarios", "Game.step", False, "ticks", needs_file=True),
    "game-env": Work("scenarios", "the same, through Gymnasium", False, "ticks", needs_file=True),
    "game-order": Work("scenarios", "the same, with an order", False, "ticks", needs_file=True),
    "game-read": Work(
        "scenarios", "the same, reading every aircraft", False, "ticks", needs_file=True
    ),
    "game-export": Work(
        "scenarios", "the same, and export_scenario", False, "ticks", needs_file=True
    ),
    "load": Work("scenarios", "Game.load_scenario", False, "loads", needs_file=True),
    "start": Work("commands", "a new Python that imports us and makes the task", unit="runs"),
    "command": Work("commands", "target-gym run, from start to end", True, "runs"),
}
SWEEPABLE = ("scan", "staggered", "bootstrapping", "expert", "gradient", "jaxmarl", "rollout")
NEED_A_NAME = (
    "civrealm",
    "tensors",
    "expert",
    "host-expert",
    "oracle",
    "score",
    "start",
    "command",
)
TAKE_NO_SETTINGS = ("start", "command")
# A batch's size follows from its state, and these also keep every step or run in another process.
HAVE_NO_MAX = ("gradient", "recording", "bare-ticks", "score", "ppo", "apg", "command")


def described(rate: float, unit: str) -> str:
    """Steps and ticks in a second, or the time that one load or run takes."""
    if unit in ("steps", "ticks"):
        return f"{rounded(rate)} {unit}/s"
    return f"{rounded(1000 / rate)} ms" if rate > 1 else f"{rounded(1 / rate)} s"


def rounded(number: float) -> str:
    """To three figures."""
    return f"{float(format(number, '.3g')):,.10g}"
