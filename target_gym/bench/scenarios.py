"""Works on a scenario file. Each run starts from the loaded state."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np

from target_gym.bench.case import Case
from target_gym.bench.loops import Loop, Subject, compiled_job
from target_gym.bench.subjects import envs_of
from target_gym.bench.worker import Job
from target_gym.blade import Game, load_arrays, run_study
from target_gym.scenario import State, tick

_USUAL_TICKS = 200


def ticks(case: Case) -> Job:
    """With the default capacities."""
    arrays, envs, steps = load_arrays(Path(case.task)), _envs(case), case.steps or _USUAL_TICKS
    state = jax.tree.map(lambda x: np.broadcast_to(x, (envs, *x.shape)), arrays.state)

    def program(key: Any, start: tuple[State, Any]) -> State:
        keys, (state, params) = jax.random.split(key, envs), start

        def step(state: State, _: None) -> tuple[State, None]:
            return jax.vmap(tick, (0, 0, None))(keys, state, params), None

        return jax.lax.scan(step, state, length=steps)[0]

    loop = Loop(program, jax.device_put((state, arrays.params)))
    job = compiled_job(Subject(None, None, envs, steps), loop)

    def run() -> None:
        if np.any(jax.tree.leaves(jax.device_get(job.run().refused))):
            raise ValueError(f"{case.task} outgrows its default capacities in {steps} ticks.")

    return Job(run, job.amount, lambda: {**job.facts(), **_size(case)})


def study(case: Case) -> Job:
    runs, steps = _envs(case), case.steps or _USUAL_TICKS
    return Job(
        lambda: run_study(Path(case.task), runs, steps),
        runs * steps,
        lambda: {"envs": runs} | _size(case),
    )


def game(case: Case) -> Job:
    return _playing(case, lambda game: game.step(""))


def game_read(case: Case) -> Job:
    return _playing(case, lambda game: game.step("")[0].aircraft)


def game_export(case: Case) -> Job:
    return _playing(case, lambda game: (game.step(""), game.export_scenario()))


def game_order(case: Case) -> Job:
    """The first aircraft is sent back to where it started."""
    first = next(iter(Game(Path(case.task)).current_scenario.aircraft), None)
    if first is None:
        raise ValueError(f"{case.task} has no aircraft in the air to give an order to.")
    order = f"move_aircraft({first.id!r}, [[{first.latitude}, {first.longitude}]])"
    return _playing(case, lambda game: game.step(order))


def game_env(case: Case) -> Job:
    env = gymnasium.make("target_gym/BLADE-v0", game=Game(Path(case.task)))
    return _stepping(case, lambda: env.reset(seed=0), lambda: env.step(""))


def load(case: Case) -> Job:
    game, path = Game(), Path(case.task)
    return Job(lambda: game.load_scenario(path), 1, lambda: _size(case))


def _playing(case: Case, turn: Callable[[Game], Any]) -> Job:
    game = Game(Path(case.task))
    return _stepping(case, game.reset, lambda: turn(game))


def _stepping(case: Case, reset: Callable[[], Any], turn: Callable[[], Any]) -> Job:
    steps = case.steps or _USUAL_TICKS

    def run() -> None:
        reset()
        for _ in range(steps):
            turn()

    return Job(run, steps, lambda: _size(case))


def _envs(case: Case) -> int:
    return envs_of(case, lambda: load_arrays(Path(case.task)).state)


def _size(case: Case) -> dict[str, float]:
    arrays = load_arrays(Path(case.task))
    state_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(arrays.state))
    return {"units": len(arrays.catalogue.units), "state_kb": state_bytes / 1e3}
