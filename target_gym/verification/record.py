"""Regenerate the recordings of `target-gym check`, on a CPU.

The task's expert plays candidate episodes, with noise. One is kept only if float64 and large
perturbations change no flag or count, so it is far from every threshold. The tolerances are a
multiple of the errors that float64 and perturbations the size of rounding cause in those kept.

A flight task's state is perturbed at each step. A scenario stores each coordinate as two floats, so
its rounding is relative to the distance moved; its parameters are perturbed instead.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import numpy as np

from target_gym import registry
from target_gym.core.env import Column, Env
from target_gym.verification.comparison import compute_errors
from target_gym.verification.recording import Inputs, Outputs, Recording, save_recording
from target_gym.verification.replay import reset_batch, step_batch


class RecordingConfig(NamedTuple):
    overrides: dict[str, Any]
    event: str  # the entry of `info` that must be nonzero in each recorded env
    env_count: int  # a prime, so that an indexing error by a power of two reads another env
    state_ulps: int = 0  # the size of a perturbation, in units in the last place
    parameter_ulps: int = 0


# Short episodes end before an aircraft can stall, and narrow limits cause trips.
_FLIGHT = {"max_steps_in_episode": 24, "min_alt": 3500, "max_alt": 7500}
_TEAM = _FLIGHT | {"max_slot_error": 100.0, "lead_leg_seconds": 10.0}
# A leg's duration is rounded down to seconds, and the default is exactly 600 s at 600 kt.
_SCENARIO = {"leg_nm": 100.08}
CONFIGS = {
    "plane3d_heading": RecordingConfig(_FLIGHT, "tripped", 7, state_ulps=2),
    "patrol": RecordingConfig(_TEAM, "tripped", 7, state_ulps=2),
    "formation": RecordingConfig(_TEAM, "tripped", 7, state_ulps=2),
    "strike": RecordingConfig(_SCENARIO, "kills", 5, parameter_ulps=8),
    "air_battle": RecordingConfig(_SCENARIO, "kills", 5, parameter_ulps=8),
    "fleet_defence": RecordingConfig(_SCENARIO, "kills", 5, parameter_ulps=8),
}

_CANDIDATE_COUNT = 128
_STEPS_AFTER_TIME_LIMIT = 8
_ACTION_NOISE = 0.1
_NO_OP_PROBABILITY = 0.4
_PERTURBED_RUN_COUNT = 8
_SCREENING_FACTOR = 16
_MAX_REWARD_SCREENING_ERROR = 0.05
# A larger error is a jump, such as a wrapped angle or two table rows whose ranges tie. Such an
# observation is ambiguous, and is checked only for being finite.
_MAX_OBSERVATION_SCREENING_ERROR = 0.01
_AMBIGUOUS_TOLERANCE = 1e6
_MAX_AMBIGUOUS_FRACTION = 0.15
_TOLERANCE_FACTOR = 10
_MIN_TOLERANCE = 1e-5


def perturb_floats(tree: Any, max_ulps: int, rng: np.random.Generator) -> Any:
    """Move each float32 by up to `max_ulps` representable values.

    Zeros stay zero and equal values stay equal, as they do under rounding.
    """
    multiplier = rng.integers(2**32, dtype=np.uint32) | np.uint32(1)

    def perturb_leaf(leaf: np.ndarray) -> np.ndarray:
        if np.asarray(leaf).dtype != np.float32:
            return leaf
        hashes = (leaf.view(np.uint32) * multiplier) >> 16
        offsets = (hashes % (2 * max_ulps + 1)).astype(np.int32) - max_ulps
        perturbed = (leaf.view(np.int32) + offsets).view(np.float32)
        return np.where(np.isfinite(leaf) & (leaf != 0), perturbed, leaf)

    return jax.tree.map(perturb_leaf, jax.device_get(tree))


def record_task(task: str) -> Recording:
    config, rng = CONFIGS[task], np.random.default_rng(0)
    env, params = registry.make(task, **config.overrides)
    params = jax.tree.map(lambda x: np.float32(x) if isinstance(x, float) else x, params)
    info_names = {config.event, *env.counted_names}
    reset, step = jax.jit(partial(reset_batch, env)), jax.jit(partial(step_batch, env, info_names))
    shape = (params.max_steps_in_episode + _STEPS_AFTER_TIME_LIMIT, _CANDIDATE_COUNT, 2)
    reset_keys, step_keys = (
        rng.integers(2**32, size=s, dtype=np.uint32) for s in (shape[1:], shape)
    )

    def run_episodes(
        params: Any, get_actions: Callable[[int, Any], Any], factor: int = 0
    ) -> tuple[Outputs, np.ndarray]:
        params = perturb_floats(params, factor * config.parameter_ulps, rng)
        obs, state = reset(params, reset_keys)
        history = []
        for index, keys in enumerate(step_keys):
            actions = get_actions(index, obs)
            state = perturb_floats(state, factor * config.state_ulps, rng)
            state, outputs = step(params, state, (keys, actions))
            obs = outputs["observation"]
            history.append((outputs, actions))
        return jax.tree.map(lambda *leaves: np.stack(leaves), *history)

    expected, actions = run_episodes(params, _make_expert_policy(task, env, rng))

    def measure_errors(params: Any, factor: int) -> Outputs:
        actual, _ = run_episodes(params, lambda index, _: actions[index], factor)
        return compute_errors(actual, expected, env.observation_columns)

    rounding, screening = (
        jax.tree.map(
            lambda *errors: reduce(np.maximum, errors),
            *(measure_errors(params, factor) for _ in range(_PERTURBED_RUN_COUNT)),
        )
        for factor in (1, _SCREENING_FACTOR)
    )
    jax.clear_caches()  # JAX would reuse its float32 conversions of NumPy constants
    with jax.enable_x64():
        float64 = measure_errors(registry.make(task, **config.overrides)[1], 0)
    jax.clear_caches()
    rounding = jax.tree.map(np.maximum, rounding, float64)
    screening = jax.tree.map(np.maximum, rounding, screening)
    is_ambiguous = screening.pop("observation").max(axis=2) > _MAX_OBSERVATION_SCREENING_ERROR
    indices = _select_envs(config, expected, screening, is_ambiguous)
    is_ambiguous = is_ambiguous[:, indices]
    errors = rounding["observation"][:, indices][~is_ambiguous]
    by_column = _compute_tolerances(_pool_by_field(errors, env.observation_columns))
    return Recording(
        task,
        registry.find_task(task).version,
        config.overrides,
        Inputs(reset_keys, step_keys, actions).take_envs(indices),
        {name: values[:, indices] for name, values in expected.items()},
        {
            "observation": np.where(is_ambiguous[..., None], _AMBIGUOUS_TOLERANCE, by_column),
            "reward": _compute_tolerances(rounding["reward"][:, indices]),
        },
    )


def _compute_tolerances(errors: np.ndarray) -> np.ndarray:
    return np.maximum(_TOLERANCE_FACTOR * errors, _MIN_TOLERANCE)


def _make_expert_policy(
    task: str, env: Env, rng: np.random.Generator
) -> Callable[[int, Any], np.ndarray]:
    expert = registry.make_expert(task)
    policies = [expert.host() for _ in range(_CANDIDATE_COUNT)]

    def get_actions(_: int, obs: Any) -> np.ndarray:
        actions = np.stack([act(row) for act, row in zip(policies, np.asarray(obs), strict=True)])
        if env.is_discrete:
            # The script's symmetric formations make distances tie. No-ops break the symmetry.
            is_skipped = rng.random(actions.shape) < _NO_OP_PROBABILITY
            return np.where(is_skipped, 0, actions).astype(np.int32)
        noise = rng.normal(0, _ACTION_NOISE, actions.shape)
        return np.clip(actions + noise, -1, 1).astype(np.float32)

    return get_actions


def _select_envs(
    config: RecordingConfig, expected: Outputs, errors: Outputs, is_ambiguous: np.ndarray
) -> np.ndarray:
    """Return the indices of the stable envs with `config.event` and the fewest ambiguous steps."""
    is_usable = expected[config.event].any(axis=0)
    for name, error in errors.items():
        is_usable &= error.max(axis=0) <= (_MAX_REWARD_SCREENING_ERROR if name == "reward" else 0)
    fractions = np.where(is_usable, is_ambiguous.mean(axis=0), np.inf)
    indices = np.argsort(fractions, kind="stable")[: config.env_count]
    summary = f"{is_usable.sum()} stable envs, ambiguous fractions {fractions[indices].round(2)}"
    if fractions[indices].max() > _MAX_AMBIGUOUS_FRACTION:
        raise RuntimeError(f"Too few candidates are far from thresholds: {summary}.")
    print(f"  {summary}")
    return indices


def _pool_by_field(errors: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """Return for each column the largest error of its field in any step, env, seat or table row."""
    fields = np.array([column.name.rpartition(".")[2] for column in columns])
    return np.array([errors[..., fields == field].max() for field in fields])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="default: all")
    tasks = parser.parse_args().tasks or list(CONFIGS)
    if unknown := [task for task in tasks if task not in CONFIGS]:
        parser.error(f"unknown task {unknown[0]!r}; choose from {', '.join(CONFIGS)}")
    jax.config.update("jax_platforms", "cpu")
    for task in tasks:
        print(task, flush=True)
        save_recording(record_task(task))


if __name__ == "__main__":
    main()
