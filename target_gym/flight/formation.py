"""`formation`: a lead flies a route while its wingmen hold a V."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.core import random
from target_gym.core.batching import vector
from target_gym.core.env import Column, FeatureMap, Observation, Seat
from target_gym.errors import check_count
from target_gym.flight.airframe import Controls
from target_gym.flight.cost import Term, route_terms
from target_gym.flight.features import follower_features, lead_features
from target_gym.flight.observations import (
    FOLLOWER_LAYOUT,
    ROUTE_LAYOUT,
    SLOT_ERROR_LAYOUT,
    columns,
)
from target_gym.flight.params import FormationParams
from target_gym.flight.slots import Offset
from target_gym.flight.task import CONTROL_COLUMNS, draw_each
from target_gym.flight.team import (
    TeamTask,
    follower_views,
    lead_view,
    station_terms,
    team_at_start,
)
from target_gym.flight.team_state import TeamState

MAX_WINGMEN = 4


@dataclasses.dataclass(frozen=True)
class Formation(TeamTask[TeamState, FormationParams]):
    """16 + 29K observations and 3 + 3K actions for K wingmen. See docs/formation.md."""

    num_wingmen: int = 2

    name = "formation"
    propagates_non_finite = True
    shares_added_columns = True
    expert_type = "target_gym_baselines.pid:formation_pid"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("num_wingmen", self.num_wingmen, 1, MAX_WINGMEN)

    @cached_property
    def default_params(self) -> FormationParams:
        return FormationParams()

    @cached_property
    def _wingman_names(self) -> tuple[str, ...]:
        return tuple(f"wingman_{index}" for index in range(self.num_wingmen))

    @cached_property
    def feature_maps(self) -> dict[str, FeatureMap]:
        errors = [columns(SLOT_ERROR_LAYOUT, name) for name in self._wingman_names]
        lead = columns((ROUTE_LAYOUT, Column("turn_rate", "rad/step", 0.002), errors), "lead")
        return {"lead": FeatureMap(lead, lead_features)} | {
            name: FeatureMap(columns(FOLLOWER_LAYOUT, name), follower_features)
            for name in self._wingman_names
        }

    @property
    def observation_columns(self) -> tuple[Column, ...]:
        return self._standard_columns

    @cached_property
    def _standard_columns(self) -> tuple[Column, ...]:
        return sum((features.columns for features in self.feature_maps.values()), ())

    @cached_property
    def action_columns(self) -> tuple[Column, ...]:
        return sum((columns(CONTROL_COLUMNS, name) for name in ("lead", *self._wingman_names)), ())

    @cached_property
    def seats(self) -> tuple[Seat, ...]:
        def share(of: tuple[Column, ...], name: str) -> slice:
            own = [index for index, column in enumerate(of) if column.name.startswith(f"{name}.")]
            adjacent = [index for offset, index in enumerate(own) if index == own[0] + offset]
            return slice(own[0], adjacent[-1] + 1)

        roles = {"lead": "lead", **dict.fromkeys(self._wingman_names, "wingman")}
        return tuple(
            Seat(
                name, role, share(self.observation_columns, name), share(self.action_columns, name)
            )
            for name, role in roles.items()
        )

    @property
    def tracked_names(self) -> tuple[str, ...]:
        return ("lead altitude error", *(f"{name} slot error" for name in self._wingman_names))

    @property
    def obs_value_index(self) -> tuple[int, ...]:
        return self._find_seat_columns("z", "slot_distance")

    @property
    def obs_target_index(self) -> tuple[int, ...]:
        return self._find_seat_columns("target_altitude", "target_distance")

    def _find_seat_columns(self, of_lead: str, of_wingman: str) -> tuple[int, ...]:
        names = [f"lead.{of_lead}", *(f"{name}.{of_wingman}" for name in self._wingman_names)]
        return tuple(map(self.find_column, names))

    def start(self, key: PRNGKeyArray, params: FormationParams) -> TeamState:
        route_key, spawn_key = random.child(key, 2), random.child(key, 6)
        altitude, heading, back, lateral, up = draw_each(
            random.derive_keys(key, [0, 1, 3, 4, 5]),
            [
                params.target_altitude_range,
                params.target_heading_range,
                params.slot_back_range,
                params.slot_lateral_range,
                params.slot_up_range,
            ],
        )
        ranks_and_sides = [(index // 2 + 1, (-1) ** index) for index in range(self.num_wingmen)]
        slots = tuple(Offset(n * back, side * n * lateral, n * up) for n, side in ranks_and_sides)
        return TeamState(**team_at_start(route_key, spawn_key, altitude, heading, slots, params))

    def move(
        self, state: TeamState, controls: Sequence[Controls], params: FormationParams
    ) -> TeamState:
        return self.fly_team(state, controls, params)

    def terms(self, state: TeamState, params: FormationParams) -> list[list[Term]]:
        lead = route_terms(state.fleet[0], state.target_altitude, state.target_heading, params)
        return [lead, *station_terms(state, params)]

    def view(self, state: TeamState, params: FormationParams) -> Observation:
        wingmen = follower_views(state)
        lead = (lead_view(state), state.lead_turn_rate, [wingman.error for wingman in wingmen])
        # Joined last, so that XLA can give each seat its share with no copy of the whole.
        return jnp.concatenate([vector(jax.tree.leaves(seat)) for seat in (lead, *wingmen)])
