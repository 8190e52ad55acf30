"""What every trainer shares: the wrapped task, the actor, the optimiser and the compiled loop."""

import abc
import dataclasses
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray

from target_gym.core import sharding
from target_gym.core.env import Action, Env, Observation, Seat
from target_gym.core.params import Params
from target_gym.core.policy import Policy
from target_gym.errors import check_count
from target_gym_baselines.chance import drawing
from target_gym_baselines.learning.actors import Chooser, Weights
from target_gym_baselines.learning.learners import make_learner
from target_gym_baselines.learning.networks import Actor
from target_gym_baselines.learning.settings import Settings
from target_gym_baselines.learning.wrappers import CompressRewards

OwnSettings = TypeVar("OwnSettings", bound=Settings)

MAX_SAMPLES = 10**8  # in one iteration

_TRAINING_STREAM = 0x5452414E  # "TRAN": keeps training episodes apart from the scored ones
_WARM_UP_SHARE = 0.02
# Seats that see the same would all make the likeliest choice, and so never split up.
_TEMPERATURE = 0.5


class Learner(NamedTuple):
    """All that changes during training. `weights["actor"]` is the policy."""

    weights: Weights
    optimiser: optax.OptState


@dataclasses.dataclass(frozen=True)
class Trainer(abc.ABC, Generic[OwnSettings]):
    """A learner depends only on the seed and the iterations done, however they were split up."""

    task: Env
    settings: OwnSettings

    def __post_init__(self) -> None:
        check_count("envs times horizon", self.settings.samples, 1, MAX_SAMPLES)
        check_count("The number of updates", self._updates, 1, 2**31 - 1)

    @abc.abstractmethod
    def iterate(self, learner: Learner, key: PRNGKeyArray, params: Params) -> Learner:
        """Fly a batch of fresh episodes and learn from them."""

    @cached_property
    def env(self) -> Env:
        knee, trip_penalty = self.settings.knee, self.settings.trip_penalty
        return CompressRewards(make_learner(self.task).features, knee, trip_penalty)

    @property
    def seats(self) -> tuple[Seat, ...]:
        return self.env.seats

    @property
    def actor(self) -> Any:
        return make_learner(self.task).make_actor(self.seats, self.settings.width)

    @property
    def blank_obs(self) -> Observation:
        return jnp.zeros(len(self.env.observation_columns))

    @property
    def updates_per_iteration(self) -> int:
        return 1

    def policy(self, actor_weights: Any) -> Policy:
        """The actor as it is scored, on the task's own observations."""
        scaling, size = make_learner(self.task).features, len(self.task.observation_columns)
        if self.task.is_discrete:
            return drawing(_Draw(scaling, self.actor), actor_weights, size)
        law = _Law(scaling, self.actor)
        return Policy(params=actor_weights, init_state=(), apply_fn=law, observation_size=size)

    def first_weights(self, key: PRNGKeyArray) -> Weights:
        return {"actor": self.actor.init(key, self.blank_obs)}

    @partial(jax.jit, static_argnums=0)
    def begin(self, seed: int) -> Learner:
        weights = self.first_weights(_key(seed, 0))
        return Learner(weights, self._optimiser.init(weights))

    @partial(jax.jit, static_argnums=0)
    def run(self, learner: Learner, seed: int, first: int, last: int, params: Params) -> Learner:
        """The iterations from `first` up to `last`, as one compiled loop."""

        def iterate(index: int, learner: Learner) -> Learner:
            return self.iterate(learner, _key(seed, index + 1), params)

        learner = jax.lax.fori_loop(first, last, iterate, learner)
        return sharding.replicated(learner, self.settings.envs)

    def descend(self, learner: Learner, gradient: Weights) -> Learner:
        change, optimiser = self._optimiser.update(gradient, learner.optimiser)
        return Learner(optax.apply_updates(learner.weights, change), optimiser)

    @property
    def _updates(self) -> int:
        return self.settings.iterations * self.updates_per_iteration

    @property
    def _optimiser(self) -> optax.GradientTransformation:
        updates = self._updates
        rate = optax.warmup_cosine_decay_schedule(
            0.0, self.settings.learning_rate, int(_WARM_UP_SHARE * updates), updates
        )
        return optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate, b2=0.99))


@dataclasses.dataclass(frozen=True)
class _Law:
    """Equal by value, so that all policies of one shape share compiled code."""

    scaling: Any
    actor: Actor

    def __call__(self, weights: Any, memory: Any, obs: Observation) -> tuple[Action, Any]:
        with jax.default_matmul_precision("highest"):  # a score must not depend on the device
            return self.actor.of(weights, self.scaling.scale(obs)), memory


@dataclasses.dataclass(frozen=True)
class _Draw:
    scaling: Any
    actor: Chooser

    def __call__(self, weights: Any, obs: Observation, key: PRNGKeyArray) -> Action:
        with jax.default_matmul_precision("highest"):
            return self.actor.draw(weights, self.scaling.scale(obs), key, _TEMPERATURE)


def _key(seed: int, index: int) -> PRNGKeyArray:
    stream = jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), _TRAINING_STREAM)
    return jax.random.fold_in(stream, index)
