"""Works that use the baselines: experts from Python, scoring and training."""

from typing import Any

import jax
import numpy as np

from target_gym import registry
from target_gym.bench.case import Case
from target_gym.bench.loops import episodes_job
from target_gym.bench.subjects import subject_of
from target_gym.bench.worker import Job
from target_gym.core.policy import HostPolicy
from target_gym.views.gym import make_gymnasium
from target_gym_baselines.learning.algorithms import make_trainer
from target_gym_baselines.oracle import make_oracle
from target_gym_baselines.scoring import score_policy


def host_expert(case: Case) -> Job:
    env, params, _, steps, _ = subject_of(case)
    expert = registry.make_expert(case.task, **dict(case.settings)).host()
    return _from_reset(expert, episodes_job(make_gymnasium(env, params), expert, steps))


def oracle(case: Case) -> Job:
    env, params, _, steps, _ = subject_of(case)
    view, planner = make_gymnasium(env, params), make_oracle(case.task, **dict(case.settings))
    return _from_reset(planner, episodes_job(view, lambda obs: planner(obs, view.state), steps))


def score(case: Case) -> Job:
    """The expert is scored beside itself, so each seed is flown twice."""
    _, _, seeds, steps, _ = subject_of(case)
    settings: dict[str, Any] = dict(case.settings) | {"max_steps_in_episode": steps}
    expert = registry.make_expert(case.task, **settings)
    return Job(lambda: score_policy(case.task, expert, seeds, **settings), 2 * seeds * steps)


def ppo(case: Case) -> Job:
    return _iteration(case, "mappo" if len(subject_of(case).env.seats) > 1 else "ppo")


def apg(case: Case) -> Job:
    return _iteration(case, "apg")


def _from_reset(policy: HostPolicy, job: Job) -> Job:
    def run() -> None:
        policy.reset()
        job.run()

    return job._replace(run=run)


def _iteration(case: Case, algorithm: str) -> Job:
    env, params, envs, _, _ = subject_of(case)
    settings = {"envs": envs} | ({"horizon": case.steps} if case.steps else {})
    trainer, seed = make_trainer(env, algorithm, settings, params), np.uint32(0)
    learner = trainer.begin(seed)
    return Job(
        lambda: jax.block_until_ready(trainer.run(learner, seed, 0, 1, params)),
        trainer.settings.samples,
    )
