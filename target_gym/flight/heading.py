"""`plane3d_heading`: one aircraft reaches and holds an altitude and a heading."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.core import random
from target_gym.core.batching import vector
from target_gym.core.env import Column, FeatureMap, Observation
from target_gym.core.types import Scalar
from target_gym.flight import air
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.airframe import Controls
from target_gym.flight.cost import Term, route_terms
from target_gym.flight.features import route_features
from target_gym.flight.geometry import Vector
from target_gym.flight.observations import ROUTE_LAYOUT, columns, route_view
from target_gym.flight.params import PlaneParams3D
from target_gym.flight.task import (
    CONTROL_COLUMNS,
    FlightState,
    FlightTask,
    altitude_margin,
    calm,
    draw_each,
    launch,
    real,
    trimmed_if_asked,
)

_WIND_COLUMNS = tuple(Column(f"wind_{axis}", "m/s", 5.0) for axis in Vector._fields)


class HeadingState(FlightState, Aircraft):
    """An aircraft, with its targets, its gust and the clock."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plane3DHeading(FlightTask[HeadingState, PlaneParams3D]):
    """15 observations (18 with `observe_wind`) and 3 actions. See docs/plane3d_heading.md."""

    observe_wind: bool = False

    name = "plane3d_heading"
    propagates_non_finite = True
    action_columns = CONTROL_COLUMNS
    tracked_names = ("altitude error",)
    expert_type = "target_gym_baselines.pid:heading_pid"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.observe_wind not in (True, False):
            raise ValueError(f"observe_wind must be True or False, got {self.observe_wind!r}.")

    @cached_property
    def default_params(self) -> PlaneParams3D:
        return PlaneParams3D()

    @property
    def observation_columns(self) -> tuple[Column, ...]:
        return columns(ROUTE_LAYOUT) + (_WIND_COLUMNS if self.observe_wind else ())

    @property
    def feature_maps(self) -> dict[str, FeatureMap]:
        return {self.seats[0].name: FeatureMap(columns(ROUTE_LAYOUT), route_features)}

    @property
    def obs_value_index(self) -> int:
        return self.find_column("z")

    @property
    def obs_target_index(self) -> int:
        return self.find_column("target_altitude")

    def start(self, key: PRNGKeyArray, params: PlaneParams3D) -> HeadingState:
        rest, offset_key, altitude_key = random.split(key, 3)
        offset, altitude, heading = draw_each(
            jnp.stack([offset_key, altitude_key, random.child(rest, 1)]),
            [
                params.initial_altitude_offset_range,
                params.target_altitude_range,
                params.target_heading_range,
            ],
        )
        aircraft = launch(
            Vector(real(0), real(0), jnp.clip(altitude + offset, *params.initial_altitude_range)),
            Vector(*map(real, (params.initial_x_dot, params.initial_y_dot, params.initial_z_dot))),
            params,
            theta_dot=params.initial_theta_dot,
            phi=params.initial_phi,
            phi_dot=params.initial_phi_dot,
        )
        return HeadingState(
            **vars(trimmed_if_asked([aircraft], params)[0]),
            time=jnp.int32(0),
            target_altitude=altitude,
            target_heading=heading,
            gust=calm(),
        )

    def move(
        self, state: HeadingState, controls: Sequence[Controls], params: PlaneParams3D
    ) -> HeadingState:
        return self.fly_all([state], controls, state.gust, params)[0]

    def terms(self, state: HeadingState, params: PlaneParams3D) -> list[list[Term]]:
        return [route_terms(state, state.target_altitude, state.target_heading, params)]

    def margin(self, before: HeadingState, after: HeadingState, params: PlaneParams3D) -> Scalar:
        return altitude_margin(after, params)

    def view(self, state: HeadingState, params: PlaneParams3D) -> Observation:
        route = route_view(state, state.target_altitude, state.target_heading)
        wind = air.wind_at(state.z, state.gust, params) if self.observe_wind else ()
        return vector(jax.tree.leaves((route, wind)))
