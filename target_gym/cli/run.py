"""`target-gym run`: fly a batch with the expert, and report how well and how fast it went."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from target_gym import registry
from target_gym.cli.output import Report, print_rows, progress_bar
from target_gym.core.batching import rows_of
from target_gym.core.closure import Closure
from target_gym.core.rollout import Rollout, Step, rollout

_STEPS_PER_UPDATE = 20


def run(
    name: str,
    overrides: dict[str, Any],
    num_envs: int | None,
    num_steps: int | None,
    seed: int,
) -> Report:
    env, params = registry.make(name, **overrides)
    expert = registry.make_expert(name, **overrides)
    num_envs = num_envs or getattr(env, "usual_envs", 4096)
    num_steps = num_steps or int(params.max_steps_in_episode)
    # Env i depends on the seed and i alone, so spare envs let every device take an equal part.
    padded_count = num_envs + -num_envs % min(jax.device_count(), num_envs)

    def measure(step: Step) -> dict[str, Any]:
        if env.counted_names:
            return {name: step.info[name] for name in env.counted_names}
        flown = ~jnp.asarray(step.info.get("tripped", False))
        settled = step.state.time >= params.max_steps_in_episode // 2
        error = env.tracking_errors(step.obs)
        return {
            "flown": flown,
            "cost": jnp.where(flown, -step.reward, 0.0),
            "settled": settled,
            "squared_error": jnp.where(settled, error**2, 0.0),
        }

    def fly(steps: int, resume: Rollout | None) -> Rollout:
        key = jax.random.key(seed)
        result = rollout(
            env,
            params,
            expert,
            key,
            num_envs=padded_count,
            num_steps=steps,
            total=Closure(function=measure),  # pure, so no chunk traces it again
            resume=resume,
        )
        return jax.block_until_ready(result)

    # Equal chunks share one compiled loop.
    chunk = max(n for n in range(1, _STEPS_PER_UPDATE + 1) if num_steps % n == 0)
    with progress_bar() as progress:
        bar = progress.add_task("Compiling", total=None)
        began = time.perf_counter()
        fly(chunk, None)
        compiled = time.perf_counter()
        progress.update(bar, description="Flying", total=num_steps)
        result = fly(chunk, None)
        for flown in range(chunk, num_steps, chunk):
            progress.update(bar, completed=flown)
            result = fly(chunk, result)
        flying_s = time.perf_counter() - compiled

    result = rows_of(jax.device_get(result), slice(num_envs))
    report = {
        "task": name,
        "envs": num_envs,
        "steps": num_steps,
        "seed": seed,
        "device": jax.devices()[0].device_kind,
        "steps_per_s": num_envs * num_steps / flying_s,
        "compile_s": compiled - began,
        **(_counts(result) if env.counted_names else _quality(result, env.tracked_names)),
    }
    return Report(report, lambda: _print_report(report))


def _counts(result: Rollout) -> dict[str, Any]:
    steps, sums = result.steps.sum(), {"reward": result.total_reward} | result.totals
    means = {name: float(np.sum(each) / steps) for name, each in sums.items()}
    return {"episodes": int(result.episodes.sum()), "per_step": means}


def _quality(result: Rollout, tracked_names: tuple[str, ...]) -> dict[str, Any]:
    totals = {name: np.sum(sums, axis=0, dtype=float) for name, sums in result.totals.items()}
    errors = np.sqrt(totals["squared_error"] / max(totals["settled"], 1)).tolist()
    return {
        "cost_per_step": float(totals["cost"] / totals["flown"]) if totals["flown"] else None,
        "trips": int(np.sum(result.trips)),
        "rms_errors": dict(zip(tracked_names, errors, strict=True)) if totals["settled"] else {},
    }


def _print_report(report: dict[str, Any]) -> None:
    title = "{task}: {envs:,} envs x {steps:,} steps, played by the expert on {device}"
    print(title.format(**report))
    if "per_step" in report:
        rows = {"episodes finished": f"{report['episodes']:,}"}
        rows |= {name: f"{100 * x:,.2f} in 100 steps" for name, x in report["per_step"].items()}
    else:
        rows = {"cost per step": "none: every step tripped", "trips": f"{report['trips']:,}"}
        if (cost := report["cost_per_step"]) is not None:
            rows["cost per step"] = f"{cost:,.1f}, leaving out the charge for trips"
        for name, error in report["rms_errors"].items():
            rows[name] = f"{error:,.2f} m RMS in the second half of an episode"
    speed = "{steps_per_s:,.0f} env steps per second, after {compile_s:.1f} s of compiling"
    print_rows(rows | {"speed": speed.format(**report)})
