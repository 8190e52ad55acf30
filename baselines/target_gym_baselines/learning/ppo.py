"""PPO (Schulman et al., 2017), for one agent or a team (IPPO and MAPPO; Yu et al., 2022).

The three differ only in how seats divide the task and in what the critic sees.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from target_gym.core import sharding
from target_gym.core.env import Action, Observation, Seat
from target_gym.core.params import Params
from target_gym.core.policy import Policy
from target_gym.core.rollout import Step, rollout
from target_gym.errors import check_count
from target_gym_baselines.learning.actors import Lottery, Noise, Weights
from target_gym_baselines.learning.learners import make_learner
from target_gym_baselines.learning.networks import Network, one_seat
from target_gym_baselines.learning.settings import ChoiceSettings, ClippedSettings, PpoSettings
from target_gym_baselines.learning.trainer import Learner, Trainer

PerSeat = Float[Array, "*batch seats"]


class Samples(NamedTuple):
    obs: Float[Array, "*batch observation"]
    action: Float[Array, "*batch action"]
    log_density: PerSeat
    advantage: PerSeat
    value_target: PerSeat


class Ippo(Trainer[PpoSettings | ChoiceSettings]):
    """Each seat acts on its own observation, and is judged on it."""

    central_critic = False

    def __post_init__(self) -> None:
        check_count("minibatches", self.settings.minibatches, 1, self.settings.samples)
        super().__post_init__()

    @property
    def critic(self) -> Network:
        learner = make_learner(self.task)
        return learner.make_critic(self.seats, self.settings.width, self.central_critic)

    @property
    def exploration(self) -> Noise | Lottery:
        if isinstance(self.settings, ChoiceSettings):
            return Lottery(self.actor, self.settings)
        return Noise(self.actor, self.settings)

    @property
    def updates_per_iteration(self) -> int:
        return self.settings.epochs * self.settings.minibatches

    def first_weights(self, key: PRNGKeyArray) -> Weights:
        actor_key, critic_key = jax.random.split(key)
        critic = {"critic": self.critic.init(critic_key, self.blank_obs)}
        return super().first_weights(actor_key) | critic | self.exploration.first_weights()

    def iterate(self, learner: Learner, key: PRNGKeyArray, params: Params) -> Learner:
        flight_key, order_key = jax.random.split(key)
        samples = self.collect(learner.weights, flight_key, params)
        samples = sharding.replicated(samples, self.settings.envs)  # a minibatch draws on all envs
        samples = jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2), samples)
        count, parts = len(samples.obs), self.settings.minibatches

        def shuffled(key: PRNGKeyArray) -> Array:
            return jax.random.permutation(key, count)[: count - count % parts].reshape(parts, -1)

        def update(learner: Learner, rows: Array) -> tuple[Learner, None]:
            gradient = sharding.differentiate_mean(
                self.compute_losses, learner.weights, samples, rows, self.settings.envs
            )
            return self.descend(learner, gradient), None

        orders = jax.vmap(shuffled)(jax.random.split(order_key, self.settings.epochs))
        return lax.scan(update, learner, lax.collapse(orders, 0, 2))[0]

    def collect(self, weights: Weights, key: PRNGKeyArray, params: Params) -> Samples:
        settings = self.settings
        policy = Policy(apply_fn=_Explorer(self.exploration), params=weights)
        fields = [field for field in Step._fields if field != "state"]
        run = rollout(
            self.env,
            params,
            policy,
            key,
            num_envs=settings.envs,
            num_steps=settings.horizon,
            record=fields,
        )
        steps = Step(state=None, **run.record)
        value, next_value = (
            self.critic.of(weights["critic"], obs) for obs in (steps.obs, steps.next_obs)
        )
        reward = settings.reward_scale * self.credit(steps.info["seat_rewards"])
        final = steps.terminated | (steps.truncated & self.task.has_deadline)
        advantage = jax.vmap(advantages, (0, 0, 0, 0, 0, None))(
            reward, value, next_value, final, steps.truncated, settings
        )
        spread = advantage.std(axis=(0, 1)) + 1e-8
        return Samples(
            steps.obs,
            steps.action,
            self._judge(weights, steps.obs, steps.action)[0],
            (advantage - advantage.mean(axis=(0, 1))) / spread,
            advantage + value,
        )

    def credit(self, rewards: PerSeat) -> PerSeat:
        """Mostly a seat's own reward, since the others' exploration is noise to it."""
        share = self.settings.team_share
        signs = np.array([seat.sign for seat in self.seats])
        ours, theirs = (rewards.mean(-1, keepdims=True, where=signs == sign) for sign in (1, -1))
        return (1 - share) * rewards + share * jnp.where(signs > 0, ours, theirs)

    def compute_losses(self, weights: Weights, batch: Samples) -> Float[Array, " rows"]:
        log_density, cost = self._judge(weights, batch.obs, batch.action)
        ratio = jnp.exp(log_density - batch.log_density)
        clipped = jnp.clip(ratio, 1 - self.settings.clip, 1 + self.settings.clip)
        gain = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage)
        value = self.critic.of(weights["critic"], batch.obs)
        per_seat = optax.huber_loss(value, batch.value_target) - gain
        return per_seat.sum(axis=-1) + cost

    def _judge(self, weights: Weights, obs: Array, action: Array) -> tuple[PerSeat, Array]:
        each, cost = self.exploration.judge(weights, obs, action)
        return jnp.stack([each[..., seat.action].sum(axis=-1) for seat in self.seats], -1), cost


class Mappo(Ippo):
    """Each seat acts on its own observation, and is judged on the whole team's."""

    central_critic = True


class Ppo(Ippo):
    """One agent flies the joint task."""

    central_critic = True

    @property
    def seats(self) -> tuple[Seat, ...]:
        return one_seat(self.env)

    def credit(self, rewards: PerSeat) -> PerSeat:
        return rewards.mean(axis=-1, keepdims=True)


def advantages(
    reward: Float[Array, "steps seats"],
    value: Float[Array, "steps seats"],
    next_value: Float[Array, "steps seats"],
    terminated: Bool[Array, " steps"],
    truncated: Bool[Array, " steps"],
    settings: ClippedSettings,
) -> Float[Array, "steps seats"]:
    """Generalised advantages. A time limit ends the sum, but keeps the last state's value."""
    surprise = reward + settings.discount * ~terminated[:, None] * next_value - value
    carried = settings.discount * settings.gae_lambda * ~(terminated | truncated)

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = step[0] + step[1] * later
        return advantage, advantage

    return lax.scan(back, jnp.zeros_like(value[0]), (surprise, carried), reverse=True)[1]


@dataclasses.dataclass(frozen=True)
class _Explorer:
    exploration: Noise | Lottery

    def __call__(
        self, weights: Weights, memory: Any, obs: Observation, key: PRNGKeyArray
    ) -> tuple[Action, Any]:
        return self.exploration.sample(weights, obs, key), memory
