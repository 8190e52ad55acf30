"""One small network per role, shared by the seats of that role."""

import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from target_gym.core.env import Env, Seat

Inputs = Float[Array, "*batch features"]

MASKED = -1e9  # a score; finite, so that a probability of 0 times its logarithm is 0


def one_seat(env: Env) -> tuple[Seat, ...]:
    """The joint view: a single agent that sees and does everything."""
    whole = slice(0, len(env.observation_columns))
    return (Seat("team", "team", whole, slice(0, env.num_actions)),)


class Mlp(nn.Module):
    width: int
    outputs: int
    first_size: float  # of the outputs, before any training

    @nn.compact
    def __call__(self, x: Inputs) -> Float[Array, "*batch outputs"]:
        for _ in range(2):
            x = nn.tanh(nn.Dense(self.width, kernel_init=nn.initializers.orthogonal())(x))
        small = nn.initializers.normal(self.first_size / math.sqrt(self.width))
        return nn.Dense(self.outputs, kernel_init=small)(x)


class Network(nn.Module):
    seats: tuple[Seat, ...]
    width: int

    def of(self, weights: Any, obs: Inputs) -> Array:
        return jnp.asarray(self.apply(weights, obs))

    @nn.nowrap
    def by_role(self, obs: Inputs, outputs: Callable[[Seat], int]) -> Array:
        """Every seat's outputs in turn, each from its own observation alone."""
        sizes = {seat.role: outputs(seat) for seat in self.seats}
        nets = {role: Mlp(self.width, size, 0.01, name=role) for role, size in sizes.items()}
        parts = [nets[seat.role](obs[..., seat.observation]) for seat in self.seats]
        return jnp.concatenate(parts, axis=-1)


class Actor(Network):
    """The joint action, where that is continuous."""

    @nn.compact
    def __call__(self, obs: Inputs) -> Float[Array, "*batch action"]:
        return nn.tanh(self.by_role(obs, lambda seat: seat.action.stop - seat.action.start))


class PlainScores(Network):
    """A score for every choice of a discrete action."""

    counts: tuple[int, ...]

    @nn.compact
    def __call__(self, obs: Inputs) -> Float[Array, "*batch choices"]:
        return self.by_role(obs, lambda seat: sum(self.counts[seat.action]))


class Critic(Network):
    """Each seat's value. A `central` critic also sees what the other seats observe."""

    central: bool

    @nn.compact
    def __call__(self, obs: Inputs) -> Float[Array, "*batch seats"]:
        roles = dict.fromkeys(seat.role for seat in self.seats)
        nets = {role: Mlp(self.width, 1, 0.1, name=role) for role in roles}

        def value(seat: Seat) -> Float[Array, "*batch 1"]:
            others = [other for other in self.seats if self.central and other != seat]
            seen = [obs[..., one.observation] for one in (seat, *others)]
            return nets[seat.role](jnp.concatenate(seen, axis=-1))

        return jnp.concatenate([value(seat) for seat in self.seats], axis=-1)
