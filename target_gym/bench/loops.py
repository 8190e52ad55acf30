"""The loops that time us and our peer alike.

Each env and step has a fresh key, the action depends on the whole observation, and the reward is
kept. Without those, XLA would delete the work.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from target_gym.bench.worker import Job

Policy = Callable[[Any, PRNGKeyArray], Array]


class Subject(NamedTuple):
    """A task, and how much of it to play."""

    env: Any
    params: Any
    envs: int
    steps: int
    swept: bool = False


class Loop(NamedTuple):
    """`program(key, start)` gives the last carry, and each step's sum of rewards."""

    program: Callable[[PRNGKeyArray, Any], Any]
    start: Any


def untrained(size: int) -> Policy:
    """Like a new network, it trips a formation about seven times an episode."""
    weights = _weights(size)
    return lambda obs, key: weights * jnp.tanh(1e-4 * sum(x.sum() for x in jax.tree.leaves(obs)))


def untrained_in_numpy(size: int) -> Callable[[np.ndarray], np.ndarray]:
    weights = np.asarray(_weights(size))
    return lambda obs: weights * np.tanh(1e-4 * np.einsum("...i->...", obs))[..., None]


def joint_loop(subject: Subject, policy: Policy) -> Loop:
    def step(key: PRNGKeyArray, carry: Any, params: Any) -> tuple[Any, Array]:
        obs, state, reward, *_ = subject.env.step(key, carry[1], policy(carry[0], key), params)
        return (obs, state), reward

    return looped(subject, subject.env.reset, step)


def multi_agent_loop(subject: Subject, policy: Policy) -> Loop:
    agents = subject.env.agents

    def step(key: PRNGKeyArray, carry: Any, params: Any) -> tuple[Any, Array]:
        actions = dict(zip(agents, policy(carry[0], key).reshape(len(agents), -1), strict=True))
        obs, state, rewards, *_ = subject.env.step(key, carry[1], actions, params)
        return (obs, state), rewards[agents[0]]

    return looped(subject, subject.env.reset, step)


def looped(subject: Subject, reset: Callable[..., Any], step: Callable[..., Any]) -> Loop:
    """`jit(scan(vmap(step)))`. Its carry is `reset`'s result, and then any swept parameters."""

    def begin(key: PRNGKeyArray) -> Any:
        return reset(key, subject.params), subject.params if subject.swept else None

    def step_env(key: PRNGKeyArray, carry: Any, own_params: Any) -> Any:
        carry, reward = step(key, carry, own_params if subject.swept else subject.params)
        return (carry, own_params), reward

    def step_batch(carry: Any, key: PRNGKeyArray) -> tuple[Any, Array]:
        carry, rewards = jax.vmap(step_env)(jax.random.split(key, subject.envs), *carry)
        return carry, rewards.sum()

    def program(key: PRNGKeyArray, carry: Any) -> Any:
        return jax.lax.scan(step_batch, carry, jax.random.split(key, subject.steps))

    keys = jax.random.split(jax.random.PRNGKey(1), subject.envs)
    return Loop(program, jax.jit(jax.vmap(begin))(keys))


def compiled_job(subject: Subject, loop: Loop) -> Job:
    arguments = jax.random.PRNGKey(2), loop.start
    jax.clear_caches()  # so that all tracing is timed
    began = time.process_time(), time.perf_counter()
    program = jax.jit(loop.program).lower(*arguments).compile()
    # On one core the CPU's time is the lesser, and on several the wall's.
    compile_s = min(time.process_time() - began[0], time.perf_counter() - began[1])
    sizes: Any = program.memory_analysis()
    buffers = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    facts = {"envs": subject.envs, "compile_s": compile_s, "buffers_mb": buffers / 1e6}
    return Job(
        lambda: jax.block_until_ready(program(*arguments)),
        subject.envs * subject.steps,
        lambda: facts,
    )


def episodes_job(view: Any, policy: Callable[[Any], Any], steps: int) -> Job:
    """One env with Gymnasium's interface, stepped from Python."""

    def run() -> None:
        obs, _ = view.reset(seed=0)
        for _ in range(steps):
            obs, _, terminated, truncated, _ = view.step(policy(obs))
            if terminated or truncated:
                obs, _ = view.reset()

    return Job(run, steps)


def _weights(size: int) -> Array:
    return 0.1 * jax.random.normal(jax.random.PRNGKey(0), (size,))
