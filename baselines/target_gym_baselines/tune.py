"""Tune the PID gains by gradient descent through the simulator, and write them to gains.json.

python -m target_gym_baselines.tune
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import serialization
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from target_gym import registry
from target_gym.core.types import Scalar
from target_gym.files import write_text
from target_gym_baselines.episodes import Episodes, fly_episodes
from target_gym_baselines.gains import FIRST_GUESS, GAINS_FILE

# Seeds 0-9 and 1000-1999 are scored, and nothing here may see them.
TUNING_SEEDS = np.r_[100:110, 10_000:10_246]
CHECK_SEEDS = np.r_[200:210]

# Half the seeds fly the scored setup. The rest fly a light, twitchy airframe and a heavy one, in
# wind, because gains tuned on one airframe alone end up at the edge of stability.
_CONDITIONS = {
    "initial_mass": (73500.0, 73500.0, 60000.0, 80000.0),
    "I": (9e6, 9e6, 7.5e6, 10.5e6),
    "I_x": (2.5e6, 2.5e6, 2e6, 3e6),
    "wind_x": (0.0, 0.0, 20.0, 20.0),
}
_LEARNING_RATE = 0.02
_HOLD_WEIGHT = 0.2
_TOLERATED_RISE = 0.03


def objective(episodes: Episodes) -> Scalar:
    """The log of the mean cost, with some weight on the second half, which the start would hide.

    Episodes that trip are left out: the charge for a trip has no gradient.
    """
    costs, kept = episodes.costs, ~episodes.tripped.any(axis=-1, keepdims=True)
    hold = costs[..., costs.shape[-1] // 2 :]
    return jnp.log(costs.mean(where=kept)) + _HOLD_WEIGHT * jnp.log(hold.mean(where=kept))


def minimise(loss: Callable[[Array], Scalar], start: Array, iterations: int) -> Array:
    """Adam, which goes back to its best point with shorter steps whenever the loss jumps.

    A jump means that a loop has gone unstable, and there gradients point nowhere useful.
    """
    slope = jax.jit(jax.value_and_grad(loss))
    adam = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())
    point = best = start
    state, least, rate = adam.init(start), jnp.inf, _LEARNING_RATE
    for iteration in range(iterations):
        value, gradient = slope(point)
        if value < least:
            best, least = point, value
        if value < least + _TOLERATED_RISE:
            direction, state = adam.update(gradient, state)
            point, rate = point - rate * direction, min(1.02 * rate, _LEARNING_RATE)
        else:
            point, state, rate = best, adam.init(best), rate / 2
        if iteration % 50 == 0:
            print(f"  objective {least:.4f} after {iteration} iterations", flush=True)
    return best


def tune(name: str, iterations: int) -> Any:
    """The gains that descent reaches from the first guess."""
    print(name, flush=True)
    env, params = registry.make(name)
    expert = registry.make_expert(name)
    guess, unravel = ravel_pytree(FIRST_GUESS[name])

    def loss(log_scales: Float[Array, " gains"]) -> Scalar:
        # Scaling keeps each gain's sign, and lets one learning rate suit them all.
        policy = expert.replace(params=unravel(guess * jnp.exp(log_scales)))

        def fly(condition: dict[str, Array], seeds: Array) -> Episodes:
            return fly_episodes(env, params.replace(**condition), policy, seeds)

        conditions = {field: jnp.array(values) for field, values in _CONDITIONS.items()}
        return objective(jax.vmap(fly)(conditions, jnp.reshape(TUNING_SEEDS, (4, -1))))

    tuned = unravel(guess * jnp.exp(minimise(loss, jnp.zeros_like(guess), iterations)))
    gains = jax.tree.map(lambda gain: float(f"{gain:.4g}"), tuned)
    checked = fly_episodes(env, params, expert.replace(params=gains), CHECK_SEEDS)
    print(f"  episode cost {checked.costs.mean():.1f} on the check seeds")
    return gains


def main() -> None:
    parser = argparse.ArgumentParser(description="Tune the PID gains.")
    parser.add_argument("--iterations", type=int, default=300)
    parser.add_argument("--out", type=Path, default=GAINS_FILE)
    args = parser.parse_args()
    gains = {name: tune(name, args.iterations) for name in FIRST_GUESS}
    write_text(args.out, json.dumps(serialization.to_state_dict(gains), indent=2) + "\n")


if __name__ == "__main__":
    main()
