"""Policies that act by chance, and yet play a seed the same way every time."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, UInt32

from target_gym.core import random
from target_gym.core.env import Action, Observation
from target_gym.core.policy import Policy

Draw = Callable[[Any, Observation, PRNGKeyArray], Action]
KeyData = UInt32[Array, " 2"]


def drawing(draw: Draw, params: Any, observation_size: int) -> Policy:
    """A policy from `draw(params, obs, key)`. It makes its keys from all that it has seen."""
    first = jnp.zeros(2, jnp.uint32)
    return Policy(
        params=params, init_state=first, apply_fn=_Law(draw), observation_size=observation_size
    )


@dataclasses.dataclass(frozen=True)
class _Law:
    draw: Draw

    def __call__(self, params: Any, memory: KeyData, obs: Observation) -> tuple[Action, KeyData]:
        # Only each value's rough size counts, which rounding seldom changes.
        sizes = jnp.floor(2 * jnp.arcsinh(obs) + 0.3).astype(jnp.int32).view(jnp.uint32)
        weights = jnp.arange(1, 2 * len(obs), 2, dtype=jnp.uint32) ** 3
        key = jax.random.wrap_key_data(memory, impl="threefry2x32")
        key = random.child(key, jnp.sum(sizes * weights, dtype=jnp.uint32))
        return self.draw(params, obs, random.child(key, 0)), jax.random.key_data(key)
