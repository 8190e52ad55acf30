"""Analytic policy gradients: descend the cost by differentiating through the simulator."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import PRNGKeyArray

from target_gym.core import random, sharding
from target_gym.core.env import Action
from target_gym.core.params import Params
from target_gym.core.types import Scalar
from target_gym_baselines.learning.actors import Weights, saturation
from target_gym_baselines.learning.settings import GradientSettings
from target_gym_baselines.learning.trainer import Learner, Trainer


class Apg(Trainer[GradientSettings]):
    """Each seat acts on its own observation, and all descend the team's cost.

    The gradient of a long flight explodes wherever the loop is unstable. So it is discounted on
    its way back through each state, and limited on its way through each action.
    """

    def iterate(self, learner: Learner, key: PRNGKeyArray, params: Params) -> Learner:
        def loss(weights: Weights) -> Scalar:
            keys = jax.random.split(key, self.settings.envs)
            returns = sharding.map_envs(self.episode_return, (None, None, 0), len(keys))
            return -returns(weights, params, keys).sum()

        # Averaged afterwards, so that the limit on an action's gradient suits any batch.
        summed = jax.grad(loss)(learner.weights)
        return self.descend(learner, jax.tree.map(lambda g: g / self.settings.samples, summed))

    def episode_return(self, weights: Weights, params: Params, key: PRNGKeyArray) -> Scalar:
        """The reward up to the first trip or ending, after which no action has any effect."""

        def step(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Scalar]:
            state, ended = carry
            state = jax.tree.map(partial(_discounted, self.settings.discount), state)
            action = self.actor.of(weights["actor"], self.env.view(state, params))
            action = _limited(self.settings.max_action_gradient, action)
            outcome = self.env.transition(key, state, action, params)
            cost = self.settings.saturation_penalty * saturation(action)
            reward = jnp.where(ended, 0.0, outcome.reward - cost)
            ended |= (
                outcome.terminated | outcome.restart | self.env.is_truncated(outcome.state, params)
            )
            return (outcome.state, ended), reward

        start = self.env.start(random.child(key, 0), params), jnp.array(False)
        step_keys = random.split(random.child(key, 1), self.settings.horizon)
        return lax.scan(jax.checkpoint(step), start, step_keys)[1].sum()


def _discounted(discount: float, value: Any) -> Any:
    """`value`, with its gradient multiplied by `discount`."""
    if not jnp.issubdtype(value.dtype, jnp.floating):
        return value
    fixed = lax.stop_gradient(value)
    return fixed + discount * (value - fixed)


@partial(jax.custom_vjp, nondiff_argnums=[0])
def _limited(limit: float, action: Action) -> Action:
    """`action`, with its gradient shortened to at most `limit`, and zero if it is not finite."""
    return action


def _shorten(limit: float, _: None, gradient: Action) -> tuple[Action]:
    size = jnp.linalg.norm(gradient)
    return (jnp.where(jnp.isfinite(size), gradient * limit / jnp.maximum(size, limit), 0.0),)


_limited.defvjp(lambda _, action: (action, None), _shorten)
