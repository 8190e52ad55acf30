"""Tasks as a learner should see them. Each wrapper is a task too, and works wherever one does."""

import dataclasses
import math
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from target_gym.core.batching import vector
from target_gym.core.env import (
    Action,
    Column,
    Env,
    FeatureMap,
    Info,
    Observation,
    Outcome,
    Seat,
    get_scored_reward,
)
from target_gym.core.params import Params
from target_gym.core.types import Scalar
from target_gym.core.wrapper import Wrapper, find_columns

PerSeat = Float[Array, " seats"]


class _SeatInputs(NamedTuple):
    """A seat's feature map, if any, the indices that it reads, and the seat's other indices."""

    features: FeatureMap | None
    feature_indices: Any
    other_indices: np.ndarray


@dataclasses.dataclass(frozen=True)
class ScaleObservations(Wrapper):
    """Observations of about unit size, each seat's made from that seat's own alone.

    A task's `feature_maps` replace the columns that they read: in flight, by errors on an asinh
    scale. Every other value is divided by its column's `scale`. Nothing is learned.
    """

    @property
    def feature_maps(self) -> dict[str, FeatureMap]:
        return {}

    def scale(self, obs: Observation) -> Observation:
        """The scaled form of one of the inner task's observations."""
        if np.shape(obs)[-1:] != self._scales.shape:
            raise ValueError(
                f"{self.name} has {len(self._scales)} observation_columns, got an observation of "
                f"shape {np.shape(obs)}."
            )
        if self._seat_inputs is None:
            return obs / self._scales
        parts = []
        for features, indices, others in self._seat_inputs:
            if features is not None:
                parts.append(vector(list(features.compute(obs[indices]).values())))
            if len(others):
                parts.append(obs[others] / self._scales[others])
        return jnp.concatenate(parts)

    def view(self, state: Any, params: Params) -> Observation:
        return self.scale(self.env.view(state, params))

    def unwrap_observation(self, obs: Observation) -> Observation:
        if self._seat_inputs is None:
            return obs * self._scales
        sources = np.concatenate([inputs.other_indices for inputs in self._seat_inputs])
        kept, first_copies = np.unique(sources, return_index=True)
        if len(kept) < len(self._scales):
            return super().unwrap_observation(obs)
        return obs[..., first_copies] * self._scales

    @cached_property
    def observation_columns(self) -> tuple[Column, ...]:
        if self._seat_inputs is None:
            return tuple(Column(column.name) for column in self.env.observation_columns)
        several = len(self.env.seats) > 1
        return tuple(
            Column(f"{seat.name}.{name}" if several else name)
            for seat, names in zip(self.env.seats, self._feature_names, strict=True)
            for name in names
        )

    @cached_property
    def seats(self) -> tuple[Seat, ...]:
        if self._seat_inputs is None:
            return self.env.seats
        pairs = list(zip(self.env.seats, self._feature_names, strict=True))
        ends = [0, *accumulate(map(len, self._feature_names))]

        def get_role(seat: Seat, names: list[str]) -> str:
            # Seats of a role share a network, so they must have the same inputs.
            is_alike = all(other == names for each, other in pairs if each.role == seat.role)
            return seat.role if is_alike else f"{seat.role}_{seat.name}"

        return tuple(
            seat._replace(observation=slice(*ends[index : index + 2]), role=get_role(seat, names))
            for index, (seat, names) in enumerate(pairs)
        )

    @cached_property
    def _scales(self) -> np.ndarray:
        return np.array([column.scale for column in self.env.observation_columns], np.float32)

    @cached_property
    def _seat_inputs(self) -> list[_SeatInputs] | None:
        """None where every column keeps its index."""
        columns, observed = tuple(self.env.observation_columns), self.env.seat_columns
        everything, seat_inputs = np.arange(len(columns)), []
        for seat, own in zip(self.env.seats, observed, strict=True):
            features = self.env.feature_maps.get(seat.name)
            indices = features and find_columns(features.columns, columns)
            if indices is None:
                features, indices = None, slice(0)
            others = everything[own][~np.isin(everything[own], everything[indices])]
            seat_inputs.append(_SeatInputs(features, indices, others))
        has_features = any(inputs.features is not None for inputs in seat_inputs)
        is_regrouped = not all(isinstance(own, slice) for own in observed)
        return seat_inputs if has_features or is_regrouped else None

    @cached_property
    def _feature_names(self) -> list[list[str]]:
        obs = jax.ShapeDtypeStruct(self._scales.shape, jnp.result_type(float))
        columns = self.env.observation_columns

        def list_names(seat: Seat, inputs: _SeatInputs) -> list[str]:
            names: list[str] = []
            if (features := inputs.features) is not None:
                indices = inputs.feature_indices
                jax.eval_shape(lambda obs: names.extend(features.compute(obs[indices])), obs)
            others = (columns[i].name.removeprefix(f"{seat.name}.") for i in inputs.other_indices)
            return names + [name + "_scaled" * (name in names) for name in others]

        return list(map(list_names, self.env.seats, self._seat_inputs or []))


@dataclasses.dataclass(frozen=True)
class CompressRewards(Wrapper):
    """Rewards for training: each seat's cost c becomes -asinh(c / knee), and these are summed.

    That is linear below `knee` and logarithmic above it. The seats' costs always add up to minus
    the task's reward. A trip costs each seat `trip_penalty`, since its compressed charge would be
    worth paying for the fresh start, and a termination is charged for each step that it cuts off.
    `info` gains `true_reward`, which scores use, and `seat_rewards` in the order of the seats.
    """

    knee: float = 30.0
    trip_penalty: float = 100.0

    keeps_rules = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 < self.knee < math.inf and 0 <= self.trip_penalty < math.inf):
            raise ValueError(
                "Expected a finite knee above 0 and a finite trip_penalty of at least 0, got "
                f"{self.knee!r} and {self.trip_penalty!r}."
            )

    def advance(self, key: PRNGKeyArray, state: Any, action: Action, params: Params) -> Outcome:
        outcome = self.env.advance(key, state, action, params)
        info = dict(outcome.info or {})
        costs = self._divide_cost(outcome.reward, info)
        tripped, penalty = info.get("tripped", False), self.trip_penalty

        if outcome.terminated is False:
            compressed = jnp.where(tripped, penalty, jnp.arcsinh(costs / self.knee))
        else:
            # By concavity, an ending then costs more than going on wherever it does in the task.
            steps_left = jnp.maximum(params.max_steps_in_episode - state.time, 1)
            steps = jnp.where(outcome.terminated & ((costs > 0) | tripped), steps_left, 1)
            each = jnp.arcsinh(costs / steps / self.knee)
            floor = jnp.where(outcome.terminated, jnp.arcsinh(-outcome.reward / self.knee), 0.0)
            compressed = steps * jnp.where(tripped, jnp.fmax(penalty, floor), each)

        reward = -compressed.sum(where=np.array([seat.sign > 0 for seat in self.seats]))
        info["true_reward"] = get_scored_reward(outcome.reward, info)
        info |= {"compressed_reward": reward, "seat_rewards": -compressed}
        return outcome._replace(reward=reward, info=info)

    def seat_rewards(self, reward: Any, info: Info) -> dict[str, Any]:
        if type(self.unwrapped).seat_rewards is Env.seat_rewards:
            return super().seat_rewards(reward, info)
        return dict(zip((seat.name for seat in self.seats), info["seat_rewards"], strict=True))

    def _divide_cost(self, reward: Scalar, info: Info) -> PerSeat:
        """Return each seat's cost. `info["costs"]` says only how the actual cost is divided."""
        names, stated = [seat.name for seat in self.seats], info.get("costs")
        if not (isinstance(stated, dict) and stated.keys() >= set(names)):
            earned = self.env.seat_rewards(reward, info)
            return -jnp.stack([earned[name] for name in names])

        signs = np.array([seat.sign for seat in self.seats])
        costs = jnp.stack([stated[name] for name in names])
        stated_total = costs.sum(where=signs > 0)
        # A smaller cost scales the stated ones down, and the rest is shared equally.
        is_positive = stated_total > 0
        fraction = jnp.clip(-reward / jnp.where(is_positive, stated_total, 1.0), 0.0, 1.0)
        fraction = jnp.where(is_positive & (-reward < stated_total), fraction, 1.0)
        rest = (-reward - fraction * stated_total) / np.sum(signs > 0)
        return fraction * costs + signs * rest
