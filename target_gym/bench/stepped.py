"""Works that step a task from Python. The policy runs in NumPy, and is timed too."""

import random
from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from target_gym.bench.case import Case
from target_gym.bench.loops import Subject, episodes_job, untrained_in_numpy
from target_gym.bench.subjects import subject_of
from target_gym.bench.worker import Job
from target_gym.views.extras import make_pettingzoo, make_sb3
from target_gym.views.gym import make_gymnasium, make_vector


def gymnasium(case: Case) -> Job:
    env, params, _, steps, _ = subject_of(case)
    return episodes_job(make_gymnasium(env, params), _policy_of(env), steps)


def vector(case: Case, mode: str = "NextStep") -> Job:
    subject = subject_of(case)
    view = make_vector(subject.env, subject.envs, subject.params, autoreset_mode=mode)
    return _batch_job(subject, lambda: view.reset(seed=0)[0], view.step)


def same_step_vector(case: Case) -> Job:
    return vector(case, "SameStep")


def sb3(case: Case) -> Job:
    subject = subject_of(case)
    view = make_sb3(subject.env, subject.envs, subject.params)
    view.seed(0)
    return _batch_job(subject, view.reset, view.step)


def pettingzoo(case: Case) -> Job:
    env, params, _, steps, _ = subject_of(case)
    view, policy = make_pettingzoo(env, params), _policy_of(env)

    def run() -> None:
        obs, _ = view.reset(seed=0)
        for _ in range(steps):
            own = [x["observation"] if isinstance(x, dict) else x for x in obs.values()]
            action = policy(np.concatenate(own))
            obs, *_ = view.step({seat.name: action[seat.action] for seat in env.seats})
            if not view.agents:
                obs, _ = view.reset()

    return Job(run, steps)


def civrealm(case: Case) -> Job:
    from target_gym.views.civrealm import make_civrealm

    game, steps = make_civrealm(case.task, **dict(case.settings)), case.steps or 1000

    def run() -> None:
        draws, (_, info) = random.Random(0), game.reset(seed=0)
        for _ in range(steps):
            actors = info["available_actions"]
            kind = draws.choice([name for name in ("unit", "city", "gov") if name in actors])
            actor, keys = draws.choice(list(actors[kind].items()))
            legal = list(compress(keys, keys.values()))
            action = (kind, actor, draws.choice(legal)) if legal and draws.random() > 0.1 else None
            *_, terminated, truncated, info = game.step(action)
            if terminated or truncated:
                _, info = game.reset()

    return Job(run, steps)


def tensors(case: Case) -> Job:
    from target_gym.views.civrealm import make_civrealm

    game, steps = make_civrealm(case.task, view="tensor", **dict(case.settings)), case.steps or 1000
    kinds = ("city", "unit", "gov")

    def run() -> None:
        draws, (obs, _) = random.Random(0), game.reset(seed=0)

        def any_of(mask: np.ndarray) -> int:
            return draws.choice(np.flatnonzero(mask).tolist())

        for _ in range(steps):
            action, is_open = {"actor_type": 5}, obs["actor_type_mask"][: len(kinds)]
            if is_open.any() and draws.random() > 0.1:
                action["actor_type"] = any_of(is_open)
                kind = kinds[action["actor_type"]]
                legal = obs[f"{kind}_action_type_mask"]
                if kind != "gov":
                    action[f"{kind}_id"] = any_of(obs[f"{kind}_id_mask"])
                    legal = legal[action[f"{kind}_id"]]
                action[f"{kind}_action_type"] = any_of(legal)
            obs, _, terminated, truncated, _ = game.step(action)
            if terminated or truncated:
                obs, _ = game.reset()

    return Job(run, steps)


def _batch_job(subject: Subject, reset: Callable[[], Any], step: Callable[..., Any]) -> Job:
    policy = _policy_of(subject.env)

    def run() -> None:
        obs = reset()
        for _ in range(subject.steps):
            obs, *_ = step(policy(obs))

    return Job(run, subject.envs * subject.steps, lambda: {"envs": subject.envs})


def _policy_of(env: Any) -> Callable[[np.ndarray], np.ndarray]:
    if not env.is_discrete:
        return untrained_in_numpy(env.num_actions)
    draws, ends = np.random.default_rng(0), np.cumsum(env.action_space().counts[:-1])

    def guess(obs: np.ndarray) -> np.ndarray:
        mask = env.action_mask(obs)
        scores = np.split(draws.random(mask.shape, np.float32) * mask, ends, axis=-1)
        return np.stack([each.argmax(axis=-1) for each in scores], axis=-1)

    return guess
