"""`patrol`: one follower holds a slot beside a lead that flies itself."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import jax
from jaxtyping import PRNGKeyArray

from target_gym.core import random
from target_gym.core.batching import vector
from target_gym.core.env import FeatureMap, Observation
from target_gym.core.types import Scalar
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.airframe import Controls
from target_gym.flight.autopilot import LEAD_GAINS, follow_route
from target_gym.flight.cost import Term
from target_gym.flight.features import follower_features
from target_gym.flight.observations import FOLLOWER_LAYOUT, columns
from target_gym.flight.params import PatrolParams
from target_gym.flight.slots import Offset
from target_gym.flight.task import CONTROL_COLUMNS, draw_each, real
from target_gym.flight.team import (
    TeamTask,
    follower_views,
    lead_view,
    station_terms,
    team_at_start,
)
from target_gym.flight.team_state import TeamState


class PatrolState(TeamState):
    """A team of two. The follower and its slot have no wingman axis."""

    lead_integral: Scalar  # the memory of the lead's autopilot

    @property
    def follower(self) -> Aircraft:
        """The follower, in world axes."""
        return self.wingmen

    def replace(self, **changes: Any) -> Self:
        if "follower" in changes:
            changes["wingmen"] = changes.pop("follower")
        return super().replace(**changes)

    def _joined(self, per_follower: Any) -> Any:
        return per_follower[0]

    def _parted(self, joined: Any) -> tuple[Any, ...]:
        return (joined,)


@dataclasses.dataclass(frozen=True)
class PlanePatrol(TeamTask[PatrolState, PatrolParams]):
    """26 observations and 3 actions: those of a wingman in `formation`. See docs/patrol.md."""

    name = "patrol"
    propagates_non_finite = True
    observation_columns = columns(FOLLOWER_LAYOUT)
    action_columns = CONTROL_COLUMNS
    tracked_names = ("slot error",)
    expert_type = "target_gym_baselines.pid:patrol_pid"

    @property
    def feature_maps(self) -> dict[str, FeatureMap]:
        return {self.seats[0].name: FeatureMap(columns(FOLLOWER_LAYOUT), follower_features)}

    @property
    def obs_value_index(self) -> int:
        return self.find_column("slot_distance")

    @property
    def obs_target_index(self) -> int:
        return self.find_column("target_distance")

    @cached_property
    def default_params(self) -> PatrolParams:
        return PatrolParams()

    def start(self, key: PRNGKeyArray, params: PatrolParams) -> PatrolState:
        route_key, spawn_key = random.child(key, 3), random.child(key, 7)
        altitude, heading, *slot = draw_each(
            random.derive_keys(key, [1, 2, 4, 5, 6]),
            [
                params.target_altitude_range,
                params.target_heading_range,
                params.slot_back_range,
                params.slot_right_range,
                params.slot_up_range,
            ],
        )
        team = team_at_start(route_key, spawn_key, altitude, heading, (Offset(*slot),), params)
        return PatrolState(**team, lead_integral=real(0))

    def move(
        self, state: PatrolState, controls: Sequence[Controls], params: PatrolParams
    ) -> PatrolState:
        lead_controls, integral = follow_route(
            LEAD_GAINS, state.lead_integral, lead_view(state), state.lead_turn_rate, params.delta_t
        )
        state = state.replace(lead_integral=integral)
        return self.fly_team(state, [lead_controls, *controls], params)

    def terms(self, state: PatrolState, params: PatrolParams) -> list[list[Term]]:
        return station_terms(state, params)

    def view(self, state: PatrolState, params: PatrolParams) -> Observation:
        return vector(jax.tree.leaves(follower_views(state)))
