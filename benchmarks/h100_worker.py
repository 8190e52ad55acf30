"""Compile one case of `h100_suite` for an H100, and print its counts as JSON. No GPU is used."""

import json
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import topologies

from hlo_counts import count_hlo
from target_gym import registry
from target_gym.bench.case import Case
from target_gym.bench.loops import joint_loop
from target_gym.bench.subjects import policy_of, subject_of
from target_gym_baselines.learning.algorithms import make_trainer


class Program(NamedTuple):
    """A jitted function, arrays or shapes for its arguments, and env steps per call."""

    function: Any
    arguments: tuple[Any, ...]
    step_count: int


def make_step_program(case: Case) -> Program:
    env, params = registry.make(case.task)

    def make_arguments() -> tuple[Any, ...]:
        keys = jax.random.split(jax.random.PRNGKey(0), int(case.envs))
        _, state = jax.vmap(env.reset, (0, None))(keys, params)
        return keys, state, jax.vmap(env.action_space(params).sample)(keys)

    def step_env(key: Any, state: Any, action: Any) -> Any:
        obs, state, reward, *_ = env.step(key, state, action, params)
        return obs, state, reward

    # The state is donated, as a loop's carry is.
    function = jax.jit(jax.vmap(step_env), donate_argnames="state")
    return Program(function, jax.eval_shape(make_arguments), 1)


def make_gradient_program(case: Case) -> Program:
    subject = subject_of(case)
    forward, ((obs, state), _) = joint_loop(subject, policy_of(subject.env))

    def sum_rewards(obs: Any, state: Any, key: Any) -> Any:
        return forward(key, ((obs, state), None))[1].sum()

    arguments = obs, state, jax.random.PRNGKey(0)
    return Program(jax.jit(jax.grad(sum_rewards)), arguments, subject.steps)


def make_ppo_program(case: Case) -> Program:
    env, params = registry.make(case.task)
    trainer, seed = make_trainer(env, "mappo", {"envs": case.envs}, params), np.uint32(0)
    arguments = jax.eval_shape(trainer.begin, seed), seed, 0, 1, params
    return Program(jax.jit(trainer.run), arguments, trainer.settings.horizon)


PROGRAMS = {"step": make_step_program, "gradient": make_gradient_program, "ppo": make_ppo_program}


def lower_for_h100(program: Program) -> jax.stages.Lowered:
    jax.devices()  # plugins are registered when the first backend starts
    target_config = Path(__file__).with_name("h100.textproto").read_text(encoding="utf-8")
    topology = topologies.get_topology_desc(
        platform="cuda", topology="1x1x1", target_config=target_config
    )
    sharding = jax.sharding.SingleDeviceSharding(topology.devices[0])
    shapes = jax.eval_shape(lambda arguments: arguments, program.arguments)
    return program.function.lower(*jax.tree.map(lambda x: x.update(sharding=sharding), shapes))


def measure_case(case: Case) -> dict[str, float]:
    program = PROGRAMS[case.work](case)
    jax.clear_caches()  # so that all tracing is timed
    start = _get_cpu_seconds()
    compiled = lower_for_h100(program).compile()
    seconds = _get_cpu_seconds() - start
    counts = count_hlo(compiled.as_text() or "")
    return {"steps": program.step_count, **counts._asdict(), "compile_cpu_s": round(seconds, 1)}


def _get_cpu_seconds() -> float:
    """User and system time of this process and its children, since ptxas is a subprocess."""
    return sum(os.times()[:4])


if __name__ == "__main__":
    print(json.dumps(measure_case(Case(*json.loads(sys.argv[1])))))
