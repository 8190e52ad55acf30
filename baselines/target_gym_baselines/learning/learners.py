"""Features, networks and default settings by family. A task's `learner_type` names one."""

import dataclasses
import pkgutil
from functools import cached_property, lru_cache
from typing import Any

from target_gym.core.env import Env, Seat
from target_gym.scenario.command import picture
from target_gym_baselines.learning.actors import Chooser
from target_gym_baselines.learning.civ_features import CivFeatures
from target_gym_baselines.learning.civ_networks import CivChooser, CivCritic, CivScores
from target_gym_baselines.learning.entity_networks import EntityCritic, EntityScores
from target_gym_baselines.learning.networks import Actor, Critic, Network, PlainScores
from target_gym_baselines.learning.settings import ChoiceSettings, MiniGameSettings, Settings
from target_gym_baselines.learning.wrappers import ScaleObservations

_MINI_GAME_SAMPLES = 2400  # in an iteration


@dataclasses.dataclass(frozen=True)
class PlainLearner:
    """Scaled observations, and two tanh layers for each role."""

    task: Any

    @cached_property
    def features(self) -> Any:
        """The task as the networks see it."""
        return ScaleObservations(self.task)

    def make_discrete_settings(self, horizon: int) -> Settings:
        return ChoiceSettings(horizon=horizon)

    def make_actor(self, seats: tuple[Seat, ...], width: int) -> Any:
        if not self.task.is_discrete:
            return Actor(seats, width)
        return Chooser(self.features, PlainScores(seats, width, self.task.action_space().counts))

    def make_critic(self, seats: tuple[Seat, ...], width: int, central: bool) -> Network:
        return Critic(seats, width, central)


class EntityLearner(PlainLearner):
    """One network over the entity tables of a scenario task."""

    def make_actor(self, seats: tuple[Seat, ...], width: int) -> Any:
        if not self._has_only_tables:
            return super().make_actor(seats, width)
        return Chooser(self.features, EntityScores(seats, width, self.task.layout, self._signs))

    def make_critic(self, seats: tuple[Seat, ...], width: int, central: bool) -> Network:
        if not self._has_only_tables:
            return super().make_critic(seats, width, central)
        return EntityCritic(seats, width, self.task.layout, self._signs, central)

    @property
    def _has_only_tables(self) -> bool:
        """False for a subclass with columns of its own, which the entity network would not read."""
        size = len(self.task.seats) * len(picture.columns(self.task.layout))
        return len(self.task.observation_columns) == size

    @property
    def _signs(self) -> tuple[int, ...]:
        return tuple(seat.sign for seat in self.task.seats)


class CivLearner(PlainLearner):
    """Features of tiles and entities, for a mini-game of the empire game."""

    def __init__(self, task: Any) -> None:
        super().__init__(task)
        if not (hasattr(task, "game") and task.form == "turn" and not task.self_play):
            raise ValueError(
                "Of the empire game our trainers take the mini-games, a whole turn a step, and "
                "against the script."
            )

    @cached_property
    def features(self) -> CivFeatures:
        return CivFeatures(self.task)

    def make_discrete_settings(self, horizon: int) -> Settings:
        return MiniGameSettings(horizon=horizon, envs=max(_MINI_GAME_SAMPLES // horizon, 1))

    def make_actor(self, seats: tuple[Seat, ...], width: int) -> CivChooser:
        return CivChooser(CivScores(seats, width, self.features))

    def make_critic(self, seats: tuple[Seat, ...], width: int, central: bool) -> Network:
        return CivCritic(seats, width, self.features)


@lru_cache(maxsize=16)  # its features work out their shapes once
def make_learner(task: Env) -> PlainLearner:
    return pkgutil.resolve_name(task.learner_type)(task)
