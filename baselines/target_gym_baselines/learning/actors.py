"""How a network's outputs become actions, and how a learner explores with them."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from target_gym.core.choices import Choice
from target_gym.core.env import Env
from target_gym_baselines.learning.civ_networks import CivChooser
from target_gym_baselines.learning.networks import (
    MASKED,
    Actor,
    Inputs,
    Network,
)
from target_gym_baselines.learning.settings import ChoiceSettings, PpoSettings

Weights = dict[str, Any]
PerValue = Float[Array, "*batch action"]
PerSample = Float[Array, "*batch"]


@dataclasses.dataclass(frozen=True)
class Chooser:
    """An actor for discrete actions. It never picks what the task's mask forbids."""

    env: Env
    scores: Network

    def init(self, key: PRNGKeyArray, obs: Inputs) -> Any:
        return self.scores.init(key, obs)

    def draw(self, weights: Any, obs: Inputs, key: PRNGKeyArray, temperature: float = 1) -> Choice:
        return jax.random.categorical(key, self.log_odds(weights, obs) / temperature).astype(
            jnp.int32
        )

    def log_odds(self, weights: Any, obs: Inputs) -> Float[Array, "*batch action widest"]:
        scores, mask = self.scores.of(weights, obs), self.env.action_mask(obs)
        return jax.nn.log_softmax(self.env.action_space().by_value(scores, mask, MASKED))

    def tables(self, weights: Any, obs: Inputs, action: Choice) -> list[tuple[Array, Choice]]:
        """Log odds, each with the values of the action that were drawn from it."""
        return [(self.log_odds(weights, obs), action)]


@dataclasses.dataclass(frozen=True)
class Noise:
    """Explores with Gaussian noise, whose size is learned for each role."""

    actor: Actor
    settings: PpoSettings

    def first_weights(self) -> Weights:
        size = jnp.log(self.settings.first_noise)
        counts = {seat.role: seat.action.stop - seat.action.start for seat in self.actor.seats}
        return {"log_noise": {role: jnp.full(count, size, float) for role, count in counts.items()}}

    def sample(self, weights: Weights, obs: Inputs, key: PRNGKeyArray) -> PerValue:
        mean = self.actor.of(weights["actor"], obs)
        return mean + self._size(weights) * jax.random.normal(key, mean.shape)

    def judge(self, weights: Weights, obs: Inputs, action: Array) -> tuple[PerValue, PerSample]:
        """The log density of each value of an action, and a cost that keeps exploration alive."""
        mean = self.actor.of(weights["actor"], obs)
        log_density = jax.scipy.stats.norm.logpdf(action, mean, self._size(weights))
        return log_density, self.settings.saturation_penalty * saturation(mean)

    def _size(self, weights: Weights) -> PerValue:
        sizes = [weights["log_noise"][seat.role] for seat in self.actor.seats]
        return jnp.exp(jnp.concatenate(sizes))


@dataclasses.dataclass(frozen=True)
class Lottery:
    """Explores by drawing each choice at its odds. Its methods are those of `Noise`."""

    actor: Chooser | CivChooser
    settings: ChoiceSettings

    def first_weights(self) -> Weights:
        return {}

    def sample(self, weights: Weights, obs: Inputs, key: PRNGKeyArray) -> Choice:
        return self.actor.draw(weights["actor"], obs, key)

    def judge(self, weights: Weights, obs: Inputs, action: Array) -> tuple[PerValue, PerSample]:
        tables = self.actor.tables(weights["actor"], obs, action)
        chosen = [
            jnp.take_along_axis(x, values[..., None], axis=-1)[..., 0] for x, values in tables
        ]
        entropy = -sum(jnp.sum(jnp.exp(x) * x, axis=(-2, -1)) for x, _ in tables)
        return jnp.concatenate(chosen, -1), -self.settings.entropy_bonus * jnp.asarray(entropy)


def saturation(action: PerValue) -> PerSample:
    """Grows towards the bounds, where the actor's tanh leaves no slope to return by."""
    return -jnp.log1p(-0.9999 * action**2).sum(axis=-1)
