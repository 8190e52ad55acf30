"""Replaying recordings on JAX's default device, through `jit(scan(vmap(env.step)))`."""

import statistics
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from target_gym import registry
from target_gym.core.env import Env
from target_gym.core.machine import is_cpu_default, usable_cores
from target_gym.verification.comparison import OutputError, compare_outputs
from target_gym.verification.recording import Inputs, Recording

_TIMED_RUN_COUNT = 3

wrap_keys = partial(jax.random.wrap_key_data, impl="threefry2x32")


class Replay(NamedTuple):
    """A compiled program and the arguments with which it replays `recording`."""

    recording: Recording
    env: Env
    params: Any
    inputs: Inputs
    program: jax.stages.Compiled
    compile_seconds: float


class CheckResult(NamedTuple):
    errors: dict[str, OutputError]
    steps_per_second: float

    @property
    def passed(self) -> bool:
        return all(error.passed for error in self.errors.values())


def step_batch(
    env: Env, info_names: Iterable[str], params: Any, state: Any, inputs: tuple[Any, Any]
) -> tuple[Any, dict[str, jax.Array]]:
    """Return the next state and the outputs of one step. `inputs` is `(key_data, actions)`."""
    step = jax.vmap(env.step, (0, 0, 0, None))
    obs, state, reward, terminated, truncated, info = step(
        wrap_keys(inputs[0]), state, inputs[1], params
    )
    outputs = {
        "observation": obs,
        "reward": reward,
        "terminated": terminated,
        "truncated": truncated,
    }
    return state, {name: info[name] for name in info_names if name not in outputs} | outputs


def reset_batch(env: Env, params: Any, key_data: Any) -> tuple[jax.Array, Any]:
    return jax.vmap(env.reset, (0, None))(wrap_keys(key_data), params)


def compile_replays(recordings: Sequence[Recording], env_count: int | None = None) -> list[Replay]:
    """Compile one program for each recording, with its envs repeated to fill `env_count`."""
    for recording in recordings:
        if env_count is not None and env_count < (minimum := len(recording.inputs.reset_keys)):
            raise ValueError(f"{recording.task} needs at least {minimum} envs, got {env_count}.")
    # XLA releases the GIL, so earlier programs compile while this thread traces the next.
    with ThreadPoolExecutor(usable_cores()) as executor:

        def submit_compile(recording: Recording) -> Any:
            start = time.perf_counter()
            env, params = registry.make(recording.task, **recording.overrides)
            indices = np.arange(env_count or _get_default_env_count(env))
            inputs = recording.inputs.take_envs(indices % len(recording.inputs.reset_keys))
            program = jax.jit(partial(_run_episodes, env, tuple(recording.expected)))
            lowered = program.lower(params, inputs)
            trace_seconds = time.perf_counter() - start

            def compile_program() -> Replay:
                start = time.perf_counter()
                compiled = lowered.compile()
                seconds = trace_seconds + time.perf_counter() - start
                return Replay(recording, env, params, inputs, compiled, seconds)

            return executor.submit(compile_program)

        # The scenario tasks compile longest, and are listed last.
        futures = [submit_compile(recording) for recording in reversed(recordings)]
        return [future.result() for future in reversed(futures)]


def check_replay(replay: Replay) -> CheckResult:
    """Compare every env of one run with the recording, then time the same program."""
    arguments = jax.device_put((replay.params, replay.inputs))
    actual = jax.device_get(replay.program(*arguments))
    errors = compare_outputs(actual, replay.recording, replay.env.observation_columns)
    durations = []
    for _ in range(_TIMED_RUN_COUNT):
        start = time.perf_counter()
        jax.block_until_ready(replay.program(*arguments))
        durations.append(time.perf_counter() - start)
    return CheckResult(errors, actual["reward"].size / statistics.median(durations))


def _run_episodes(env: Env, info_names: Iterable[str], params: Any, inputs: Inputs) -> Any:
    _, state = reset_batch(env, params, inputs.reset_keys)
    step = partial(step_batch, env, info_names, params)
    return jax.lax.scan(step, state, (inputs.step_keys, inputs.actions))[1]


def _get_default_env_count(env: Env) -> int:
    """On an accelerator, these counts keep each task's outputs under 400 MB."""
    if is_cpu_default():
        return 64 if env.is_discrete else 1024
    return 2048 if env.is_discrete else 32_768
