"""A worker that times TargetGym 0.6.1 by our harness. It runs in the peer's virtualenv."""

from importlib import import_module
from pathlib import Path
from typing import Any

import jax

import target_gym

# The peer has our import name and no `bench`, so ours is found after its own modules.
target_gym.__path__.append(str(Path(__file__).parent.parent / "target_gym"))

from target_gym.bench import loops  # noqa: E402
from target_gym.bench.case import Case  # noqa: E402
from target_gym.bench.worker import Job, serve  # noqa: E402

_STEPS = {"formation": 200, "patrol": 200, "plane3d_heading": 300}


def prepare(case: Case) -> Job:
    job = _job(case, target_gym)
    return job._replace(facts=lambda: {**job.facts(), "jax": jax.__version__})


def _job(case: Case, peer: Any) -> Job:
    steps = case.steps or _STEPS[case.task]
    if case.task == "formation":
        env = import_module("target_gym.patrol.marl").PlanePatrolMARL(2)
        loop, actions = loops.multi_agent_loop, 3 * len(env.agents)
    else:
        task = peer.PlanePatrol if case.task == "patrol" else peer.Plane3DHeading
        if case.work == "peer-gymnasium":
            view = peer.gym_wrapper_factory(task)()
            return loops.episodes_job(view, loops.untrained_in_numpy(3), steps)
        env, loop, actions = task(), loops.joint_loop, 3
    params = env.default_params.replace(turbulence_sigma=1.2)
    subject = loops.Subject(env, params, int(case.envs), steps)
    return loops.compiled_job(subject, loop(subject, loops.untrained(actions)))


if __name__ == "__main__":
    serve(prepare)
