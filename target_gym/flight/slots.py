"""Station keeping: where a follower is, seen from its lead."""

from typing import NamedTuple

from target_gym.core.types import Scalar
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.geometry import Vector


class Offset(NamedTuple):
    """A displacement in the axes of the lead's ground track."""

    back: Scalar
    right: Scalar
    up: Scalar


def in_lead_axes(vector: Vector, lead: Aircraft) -> Offset:
    cos, sin = lead.forward
    return Offset(-(vector.x * cos + vector.y * sin), vector.x * sin - vector.y * cos, vector.z)


def in_world_axes(offset: Offset, lead: Aircraft) -> Vector:
    cos, sin = lead.forward
    back, right, up = offset
    return Vector(right * sin - back * cos, -right * cos - back * sin, up)


def slot_error(follower: Aircraft, lead: Aircraft, slot: Offset) -> Offset:
    """Positive where the follower is too far behind, too far right or too high."""
    back, right, up = in_lead_axes(follower.position.minus(lead.position), lead)
    return Offset(back - slot.back, right - slot.right, up - slot.up)
