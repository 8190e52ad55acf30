"""`air_battle`: two teams of fighters contest a zone, against a script or in self-play."""

import dataclasses
import json
from functools import cached_property

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.blade.json_text import Json
from target_gym.blade.tasks.base import (
    ScenarioParams,
    ScenarioState,
    ScenarioTask,
    Turn,
    default_reward,
)
from target_gym.blade.tasks.setup import Setup, Team
from target_gym.blade.tasks.shipped import document_of
from target_gym.core import random
from target_gym.core.params import number
from target_gym.core.types import Scalar
from target_gym.errors import check_count
from target_gym.scenario import areas
from target_gym.scenario.command import starts
from target_gym.scenario.command.obey import Actions
from target_gym.scenario.command.sight import plan_places
from target_gym.scenario.command.tactics import dogfight
from target_gym.scenario.geometry import to_degrees
from target_gym.scenario.state import State

LARGEST_TEAM = 16


class AirBattleParams(ScenarioParams):
    spread_nm: float = number(8.0, "nm", at_least=0, at_most=5000)
    zone_reward: float = number(0.5)


@dataclasses.dataclass(frozen=True)
class AirBattle(ScenarioTask):
    team_size: int = 4
    self_play: bool = False
    full_view: bool = False

    name = "air_battle"
    expert_type = "target_gym_baselines.scripted:air_battle_expert"
    params_type = AirBattleParams

    def __post_init__(self) -> None:
        check_count("team_size", self.team_size, 1, LARGEST_TEAM)
        if not isinstance(self.self_play, bool):
            raise TypeError(f"self_play must be True or False, got {self.self_play!r}.")
        super().__post_init__()

    @cached_property
    def setup(self) -> Setup:
        document = document_of(self.name)
        body = document["currentScenario"]
        body["aircraft"] = body["aircraft"][: 2 * self.team_size]  # the sides alternate
        # In the file the battle fights itself. Here every move and attack is an order.
        for mission in body["missions"]:
            mission["assignedUnitIds"] = []
        body["doctrine"] = {side: dict.fromkeys(on, False) for side, on in body["doctrine"].items()}
        teams = Team("blue"), Team("red")
        return Setup(json.dumps(document), teams, ticks_per_step=20, full_view=self.full_view)

    @property
    def learners(self) -> list[list[Json]]:
        return self.setup.commanded[: 1 + self.self_play]

    def deploy(self, key: PRNGKeyArray, world: State, params: AirBattleParams) -> State:
        briefing = self.setup.briefing
        middle = plan_places(briefing, world, briefing.plans.targets[0])[:, 0]
        turned = starts.swung(world, middle, random.uniform(random.child(key, 0), 0, 360))
        return super().deploy(random.child(key, 1), turned, params)

    def all_actions(
        self, state: ScenarioState, actions: Actions, params: AirBattleParams
    ) -> Actions:
        if self.self_play:
            return actions
        red = jax.tree.map(lambda table: table[self.team_size :], self.pictures(state, params))
        return jnp.concatenate([actions, dogfight(red)])

    def score(self, turn: Turn, params: AirBattleParams) -> Scalar:
        gained = self._lead(turn, turn.after) - self._lead(turn, turn.before)
        return (default_reward(turn, params) + params.zone_reward * gained) / self.team_size

    def _lead(self, turn: Turn, world: State) -> Scalar:
        """Our fighters in the zone, less theirs. With no enemy left, all of a team count."""
        units, zone = world.units, jnp.asarray(self.setup.briefing.plans.area[..., :1])
        contested = jnp.any(units.active & turn.own) & jnp.any(units.active & turn.hostile)
        holding = units.active & (areas.contains(zone, *to_degrees(units.place)) | ~contested)
        return jnp.sum(holding & turn.own) - jnp.sum(holding & turn.hostile)
