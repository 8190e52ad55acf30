"""What the flight tasks share: starts, gusts, the reward, and what happens on a trip."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from target_gym.core import random
from target_gym.core.autodiff import is_differentiated
from target_gym.core.batching import select, unstack
from target_gym.core.entities import map_entities
from target_gym.core.env import Action, Column, Env, Observation, Outcome
from target_gym.core.fusion import fused
from target_gym.core.types import Count, Number, Record, Scalar
from target_gym.flight import air
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.airframe import AnyAircraft, Controls, fly
from target_gym.flight.cost import Term
from target_gym.flight.geometry import Vector
from target_gym.flight.integrate import SCORED_METHOD, parse_method
from target_gym.flight.params import PlaneParams3D, Range
from target_gym.flight.trim import trimmed

CONTROL_COLUMNS = tuple(Column(name) for name in Controls._fields)

_PROPAGATED_FIELDS = ("gust", "lead_turn_schedule", *Controls._fields)


class FlightState(Record):
    """What the state of every flight task holds."""

    time: Count
    target_altitude: Scalar
    target_heading: Scalar
    gust: Vector

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. `gust` may be any three values."""
        gust: Any = changes.get("gust")
        if isinstance(gust, tuple | list):
            changes["gust"] = Vector(*gust)
        elif hasattr(gust, "shape"):
            changes["gust"] = Vector(*unstack(gust))
        return super().replace(**changes)


State = TypeVar("State", bound=FlightState)
Params = TypeVar("Params", bound=PlaneParams3D)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlightTask(Env[State, Params]):
    """A task whose reward is minus a tracking cost, with a fixed charge for a trip."""

    integration_method: str = SCORED_METHOD

    propagates_non_finite = False
    """Whether `move` turns a non-finite aircraft or control into a non-finite state, and no method
    captures a tracer. A step then checks the fleet only once. A subclass does not inherit it."""

    one_piece_envs = 16
    scene_type = "target_gym.viewer.flight_scene:FlightScene"
    oracle_type = "target_gym_baselines.oracle:make_flight_oracle"
    observation_attributes = ("obs_value_index", "obs_target_index", "find_column")

    def __post_init__(self) -> None:
        parse_method(self.integration_method)

    @property
    @abc.abstractmethod
    def obs_value_index(self) -> int | tuple[int, ...]:
        """Where the observation holds each tracked value."""

    @property
    @abc.abstractmethod
    def obs_target_index(self) -> int | tuple[int, ...]:
        """Where it holds their targets."""

    @abc.abstractmethod
    def move(self, state: State, controls: Sequence[Controls], params: Params) -> State:
        """Fly every aircraft through the state's gust, given the controls of each seat."""

    @abc.abstractmethod
    def terms(self, state: State, params: Params) -> Sequence[Sequence[Term]]:
        """The errors that each seat pays for."""

    @abc.abstractmethod
    def margin(self, before: State, after: State, params: Params) -> Scalar:
        """Metres to the nearest limit after a move. It trips if there are none left."""

    def costs(self, state: State, params: Params) -> list[Scalar]:
        """The tracking cost of each seat."""
        return [
            reduce(jnp.add, (term.cost(params.tracking_exponent) for term in seat))
            for seat in self.terms(state, params)
        ]

    def find_column(self, name: str) -> int:
        """Return the index of an observation column, wherever a subclass has put it."""
        names = [column.name for column in self.observation_columns]
        if name not in names:
            raise ValueError(
                f"{type(self).__name__} has no observation column {name!r} for its tracked errors. "
                "Override `tracking_errors`, or drop the column in a tg.Wrapper."
            )
        return names.index(name)

    def tracking_errors(self, obs: Observation) -> Float[Array, " tracked"]:
        return obs[np.ravel(self.obs_value_index)] - obs[np.ravel(self.obs_target_index)]

    def ceiling(self, params: Params) -> float:
        terms = self.terms(self.reset(jax.random.key(0), params)[1], params)
        exponent = params.tracking_exponent
        return float(sum(t.cost_at(t.resolution, exponent) for seat in terms for t in seat))

    def advance(self, key: PRNGKeyArray, state: State, action: Action, params: Params) -> Outcome:
        # Zero times a value is NaN unless the value is finite.
        is_valid_state = jnp.isfinite(_squared_size(state))
        is_valid_input = is_valid_state & jnp.isfinite(sum(0 * action))
        # A move from bad values is discarded, but a NaN in it would still reach the gradient of
        # whatever the batch shares. So zeros replace them, unless the move itself reveals them
        # and no derivative is taken.
        is_kept = is_valid_input
        if propagates := vars(type(self)).get("propagates_non_finite"):
            is_kept |= ~is_differentiated(state, action, params)
        zeros = jax.tree.map(jnp.zeros_like, state).replace(time=state.time), jnp.zeros_like(action)
        before, action = _select_saving_flag(is_kept, (state, action), zeros)

        # An infinite control becomes NaN, which clipping keeps.
        controls = [Controls(*(action + 0 * action)[seat.action]) for seat in self.seats]
        start = before.replace(gust=air.next_gust(key, before.gust, before.time, params))
        moved = self.move(start, controls, params)
        costs = self.costs(moved, params)

        # Bad values in an aircraft or its controls reach `moved`, so the fleet is read only once.
        checked = _drop_fleet(start), moved
        size = _squared_size(_drop_propagated(checked) if propagates else checked)
        size, cost, margin = fused((size, sum(costs), self.margin(before, moved, params)))
        valid_move = is_kept & jnp.isfinite(size + cost)
        tripped = ~valid_move | (margin <= 0)
        charge = real(params.restart_steps) * real(params.failure_cost)
        reward = -jnp.where(tripped, charge, cost)
        info: dict[str, Any] = {"tripped": tripped, "trip_cost": jnp.where(tripped, charge, 0.0)}
        if len(self.seats) > 1:
            seats = zip(self.seats, costs, strict=True)
            info["costs"] = {seat.name: jnp.where(tripped, 0.0, cost) for seat, cost in seats}

        if params.continuing:
            return Outcome(moved, reward, restart=tripped, info=info)
        # The last finite state is kept. Where there is none, a fresh one stands in.
        kept = select(valid_move, moved, state)
        return Outcome(kept, reward, terminated=tripped, restart=~is_valid_state, info=info)

    def fly_all(
        self,
        fleet: Sequence[AnyAircraft],
        controls: Sequence[Controls],
        gust: Vector,
        params: Params,
    ) -> tuple[AnyAircraft, ...]:
        """One step of each aircraft, in the wind at its own altitude."""
        return map_entities(self._fly_in_wind, fleet, controls, shared=(gust, params))

    def _fly_in_wind(
        self, aircraft: AnyAircraft, controls: Controls, gust: Vector, params: Params
    ) -> AnyAircraft:
        wind = air.wind_at(aircraft.z, gust, params)
        return fly(aircraft, controls, wind, params, self.integration_method)


def altitude_margin(aircraft: Aircraft, params: PlaneParams3D) -> Scalar:
    return jnp.minimum(aircraft.z - params.min_alt, params.max_alt - aircraft.z)


def real(value: Number) -> Scalar:
    """`value` in JAX's working precision. A weakly typed leaf would make a step compile twice."""
    return jnp.asarray(value, jnp.result_type(float))


def calm() -> Vector:
    return Vector(real(0), real(0), real(0))


def draw_each(keys: PRNGKeyArray, bounds: Sequence[Range]) -> tuple[Scalar, ...]:
    """One uniform draw per key."""
    lows, highs = (jnp.array(ends, jnp.float32) for ends in zip(*bounds, strict=True))
    return tuple(jax.vmap(random.uniform)(keys, lows, highs))


def launch(
    position: Vector, velocity: Vector, params: PlaneParams3D, **attitude: Number
) -> Aircraft:
    """An aircraft at the start of an episode, level unless `attitude` (in degrees) says not."""
    degrees: dict[str, Number] = {"theta_dot": 0.0, "phi": 0.0, "phi_dot": 0.0, **attitude}
    degrees |= {
        "theta": params.initial_theta,
        "stick": params.initial_stick,
        "aileron": params.initial_aileron,
    }
    fields = {
        **position._asdict(),
        **{f"{axis}_dot": speed for axis, speed in velocity._asdict().items()},
        **{name: angle * (math.pi / 180) for name, angle in degrees.items()},
        "power": params.initial_power,
        "fuel": params.initial_fuel_quantity,
    }
    return Aircraft(**jax.tree.map(real, fields))


def trimmed_if_asked(fleet: Sequence[Aircraft], params: PlaneParams3D) -> tuple[Aircraft, ...]:
    if not params.trimmed_start:
        return tuple(fleet)
    return map_entities(_trim_in_steady_wind, fleet, shared=(params,))


def _trim_in_steady_wind(aircraft: Aircraft, params: PlaneParams3D) -> Aircraft:
    return trimmed(aircraft, air.wind_at(aircraft.z, calm(), params), params)


# Or reverse mode would save a copy of the flag for each leaf.
_select_saving_flag = jax.checkpoint(select, prevent_cse=False)


def _drop_fleet(state: FlightState) -> Any:
    """Return `state` with None for each nested `Aircraft`."""

    def is_aircraft(node: Any) -> bool:
        return type(node) is Aircraft

    return jax.tree.map(lambda x: None if is_aircraft(x) else x, state, is_leaf=is_aircraft)


def _drop_propagated(tree: Any) -> list[Array]:
    """Return the leaves other than those whose bad values a move passes on to others."""
    return [
        leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
        if not any(getattr(key, "name", None) in _PROPAGATED_FIELDS for key in path)
    ]


def _squared_size(tree: Any) -> Scalar:
    """Finite only if every value is, and none is so large that observing it would overflow."""
    floats = [leaf for leaf in jax.tree.leaves(tree) if jnp.issubdtype(leaf.dtype, jnp.floating)]
    return reduce(jnp.add, (value * value for leaf in floats for value in leaf.ravel()))
