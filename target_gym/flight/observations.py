"""What a seat observes. Each layout is stated once, and names, builds and reads observations."""

from typing import Any, NamedTuple, TypeVar

import jax
from jaxtyping import Array, Float

from target_gym.core.env import Column
from target_gym.core.fastmath import wrap
from target_gym.core.fusion import kernel
from target_gym.core.types import Scalar
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.geometry import distance
from target_gym.flight.slots import Offset, in_lead_axes, slot_error

View = TypeVar("View")


class Instruments(NamedTuple):
    """The observer's own motion, under the names that `Aircraft` gives it."""

    x_dot: Scalar
    y_dot: Scalar
    z: Scalar
    z_dot: Scalar
    theta: Scalar
    theta_dot: Scalar
    phi: Scalar
    phi_dot: Scalar
    gamma: Scalar
    psi: Scalar


class Actuators(NamedTuple):
    """The observer's engine and surfaces, after their lags."""

    power: Scalar
    stick: Scalar
    aileron: Scalar


class RouteView(NamedTuple):
    """What an aircraft with an altitude and a heading to hold observes."""

    own: Instruments
    target_altitude: Scalar
    target_heading: Scalar
    actuators: Actuators


class FollowerView(NamedTuple):
    """What a follower observes, in `patrol` and in a wingman's seat alike."""

    own: Instruments
    error: Offset
    faster: Scalar  # own velocity minus the lead's, along the lead's track
    drifting_right: Scalar
    rising: Scalar
    slot: Offset
    heading_gap: Scalar  # the lead's heading minus the observer's
    lead_speed: Scalar
    actuators: Actuators
    slot_distance: Scalar
    target_distance: Scalar  # always zero


@kernel
def route_view(aircraft: Aircraft, altitude: Scalar, heading: Scalar) -> RouteView:
    return RouteView(_read(Instruments, aircraft), altitude, heading, _read(Actuators, aircraft))


@kernel
def follower_view(follower: Aircraft, lead: Aircraft, slot: Offset) -> FollowerView:
    error = slot_error(follower, lead, slot)
    drift = in_lead_axes(follower.velocity.minus(lead.velocity), lead)
    return FollowerView(
        own=_read(Instruments, follower),
        error=error,
        faster=-drift.back,
        drifting_right=drift.right,
        rising=drift.up,
        slot=slot,
        heading_gap=wrap(lead.psi - follower.psi),
        lead_speed=lead.speed,
        actuators=_read(Actuators, follower),
        slot_distance=distance(error),
        target_distance=follower.z - follower.z,  # a zero that is sharded like the rest
    )


def _read(fields: Any, aircraft: Aircraft) -> Any:
    return fields(*(getattr(aircraft, name) for name in fields._fields))


def _labelled(fields: Any, *units_and_scales: tuple[str, float]) -> Any:
    pairs = zip(fields._fields, units_and_scales, strict=True)
    return fields(*(Column(name, unit, scale) for name, (unit, scale) in pairs))


def _offset_columns(prefix: str, scale: float) -> Any:
    return Offset._make(Column(f"{prefix}_{axis}", "m", scale) for axis in Offset._fields)


_INSTRUMENTS = _labelled(
    Instruments,
    *[("m/s", 200.0), ("m/s", 200.0), ("m", 5000.0), ("m/s", 10.0)],
    *[("rad", 0.1), ("rad/s", 0.05), ("rad", 0.3), ("rad/s", 0.1), ("rad", 0.05), ("rad", 2.0)],
)
_ACTUATORS = _labelled(Actuators, ("", 1.0), ("rad", 0.1), ("rad", 0.2))

SLOT_ERROR_LAYOUT = _offset_columns("error", 40.0)
ROUTE_LAYOUT = RouteView._make(
    [
        _INSTRUMENTS,
        Column("target_altitude", "m", 5000.0),
        Column("target_heading", "rad", 2.0),
        _ACTUATORS,
    ]
)
FOLLOWER_LAYOUT = FollowerView._make(
    [
        _INSTRUMENTS,
        SLOT_ERROR_LAYOUT,
        *(Column(f"relative_velocity_{axis}", "m/s", 5.0) for axis in ("forward", "right", "up")),
        _offset_columns("slot", 200.0),
        Column("heading_gap", "rad", 0.03),
        Column("lead_speed", "m/s", 200.0),
        _ACTUATORS,
        Column("slot_distance", "m", 70.0),
        Column("target_distance", "m"),
    ]
)


def columns(layout: Any, owner: str = "") -> tuple[Column, ...]:
    """The columns of a layout in order, named as `owner`'s if there is one."""
    prefix = f"{owner}." if owner else ""
    flat = jax.tree.leaves(layout, is_leaf=_is_column)
    return tuple(column._replace(name=prefix + column.name) for column in flat)


def parse(layout: View, obs: Float[Array, " observation"]) -> View:
    """The first values of an observation, under the names of their layout."""
    flat, structure = jax.tree.flatten(layout, is_leaf=_is_column)
    return jax.tree.unflatten(structure, obs[: len(flat)])


def _is_column(node: Any) -> bool:
    return isinstance(node, Column)


TURN_RATE_INDEX = len(columns(ROUTE_LAYOUT))  # in the observation of a formation's lead
