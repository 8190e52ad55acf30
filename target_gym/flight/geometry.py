"""Vectors kept as three scalars, so that a batch of them is three contiguous arrays."""

from typing import NamedTuple

import jax.numpy as jnp

from target_gym.core.types import Scalar

_STILL_M_S = 1e-6


class Vector(NamedTuple):
    """A vector in world axes, with z up."""

    x: Scalar
    y: Scalar
    z: Scalar

    def plus(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def minus(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def times(self, factor: Scalar) -> "Vector":
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def dot(self, other: "Vector") -> Scalar:
        return self.x * other.x + self.y * other.y + self.z * other.z


def distance(offset: tuple[Scalar, ...]) -> Scalar:
    """The length of an offset, with a finite gradient at zero."""
    return jnp.sqrt(sum(part**2 for part in offset) + 1e-8)


def with_direction(velocity: Vector) -> Vector:
    """`velocity`, except that one with no horizontal part creeps along x.

    That gives it a heading, and keeps the roots and ratios taken from it differentiable.
    """
    still = velocity.x**2 + velocity.y**2 < _STILL_M_S**2
    return velocity._replace(
        x=jnp.where(still, _STILL_M_S, velocity.x), y=jnp.where(still, 0.0, velocity.y)
    )
