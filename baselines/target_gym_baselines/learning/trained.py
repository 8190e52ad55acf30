"""Trained policies: those that ship with the package, and those in a checkpoint of your own."""

import dataclasses
import math
import shlex
from pathlib import Path
from typing import Any

import jax

from target_gym import registry
from target_gym.core.policy import Policy
from target_gym.errors import unknown_name
from target_gym_baselines.learning.algorithms import default_settings, make_trainer
from target_gym_baselines.learning.checkpoint import Checkpoint, Run, load
from target_gym_baselines.learning.runs import list_observers

SHIPPED = Path(__file__).parent.parent / "checkpoints"


def make_policy(
    name: Any,
    algo: str | None = None,
    *,
    seed: int | None = None,
    checkpoint: str | Path | None = None,
    **overrides: Any,
) -> Policy:
    """A trained policy for `make(name, **overrides)`. It reads observations only.

    Args:
        name: A task's name, or an env built on `tg.Env`.
        algo: The algorithm; by default, the one that did best on the check seeds.
        seed: The training seed; by default, the one that did best on the check seeds.
        checkpoint: A file from `target-gym train`, in place of the shipped ones.
        overrides: Sizes and parameters, as for `make`.
    """
    task_name = name if isinstance(name, str) else registry.resolve_task(name, None, {})[0].name
    if checkpoint is None:
        saved = _choose(task_name, algo, seed)
    elif algo is not None or seed is not None:
        raise ValueError("Give a checkpoint, or an algo and a seed, but not both.")
    else:
        saved = load_for_task(task_name, Path(checkpoint).expanduser())

    run = saved.header.run
    stored = restore_overrides(run) if isinstance(name, str) else {}
    env, _ = registry.resolve_task(name, None, stored | overrides)
    for missing in sorted(set(run.observers or []) - set(list_observers(env))):
        raise ValueError(
            f"{saved.path} was trained on the observations of {missing}, and {env!r} does not use "
            "that class. Pass tg.make_policy the env that was trained on."
        )
    trainer = make_trainer(env, run.algo, run.settings)
    actor = jax.eval_shape(trainer.begin, 0).weights["actor"]
    return trainer.policy(saved.restore({"weights": {"actor": actor}})["weights"]["actor"])


def load_for_task(name: str, path: Path) -> Checkpoint:
    """Return the checkpoint at `path`, if it is of a compatible version of the task `name`."""
    saved = load(path)
    run, expected = saved.header.run, name
    is_compatible = run.task == name
    if name in registry.list_envs():
        task = registry.find_task(name)
        is_compatible &= run.task_version in (task.version, *task.earlier_versions)
        expected = f"{name} v{task.version}"
    if not is_compatible:
        raise ValueError(f"{path} was trained on {run.task} v{run.task_version}, not {expected}.")
    return saved


def restore_overrides(run: Run) -> dict[str, Any]:
    """Return `run.overrides`. The first release stored NumPy integers and booleans as floats."""
    if not any(isinstance(value, float) for value in run.overrides.values()):
        return dict(run.overrides)
    env, params = registry.make(run.task)

    def restore_value(name: str, value: Any) -> Any:
        default: Any = getattr(params, name, getattr(env, name, None))
        is_integral = isinstance(value, float) and value.is_integer() and isinstance(default, int)
        return type(default)(value) if is_integral else value

    return {name: restore_value(name, value) for name, value in run.overrides.items()}


def shipped(name: str) -> list[Checkpoint]:
    """The package's checkpoints for a task, from the best on the check seeds to the worst."""
    registry.find_task(name)

    def rank(saved: Checkpoint) -> tuple[int, float]:
        last = saved.header.curve[-1]
        cost = math.inf if last.untripped_cost is None else last.untripped_cost
        return last.tripped_episodes, cost

    paths = [path for path in sorted(SHIPPED.glob("*.npz")) if path.name.startswith(f"{name}-")]
    return sorted(map(load, paths), key=rank)


def file_name(name: str, algo: str, seed: int) -> str:
    return f"{name}-{algo}-{seed}.npz"


def command(run: Run) -> str:
    """The command that trains `run` again."""
    words = ["target-gym", "train", run.task, "--algo", run.algo, "--seed", str(run.seed)]
    env, params = registry.make(run.task, **restore_overrides(run))
    defaults = dataclasses.asdict(default_settings(env, run.algo, params))
    for name, value in run.settings.items():
        flag = ["--steps", f"{value:.0f}"] if name == "steps" else ["--option", f"{name}={value}"]
        words += flag if value != defaults[name] else []
    for name, value in restore_overrides(run).items():
        words += ["--set", f"{name}={value}"]
    return shlex.join(words + list_version_flags(run))


def list_version_flags(run: Run) -> list[str]:
    """Return the options that select the rules of `run`, if those are an earlier version."""
    task = registry.find_task(run.task)
    is_earlier = run.task_version != task.version and run.task_version in task.available_versions
    return ["--set", f"version={run.task_version}"] * is_earlier


def _choose(name: str, algo: str | None, seed: int | None) -> Checkpoint:
    found = shipped(name)
    if not found:
        raise ValueError(f"No policy ships for {name!r}. Train one, and pass it as checkpoint=.")
    for field, wanted in {"algo": algo, "seed": seed}.items():
        values = [getattr(saved.header.run, field) for saved in found]
        if wanted is not None and wanted not in values:
            raise unknown_name(f"{name} {field}", wanted, sorted(set(map(str, values))))
        found = [one for one, value in zip(found, values, strict=True) if wanted in (None, value)]
    return found[0]
