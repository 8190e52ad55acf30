"""The state of one aircraft."""

import jax.numpy as jnp

from target_gym.core.fastmath import atan2, elevation, wrap
from target_gym.core.types import Record, Scalar
from target_gym.flight.geometry import Vector, with_direction
from target_gym.flight.params import PlaneParams3D


class Aircraft(Record):
    """One aircraft, in SI units and radians, in right-handed world axes with z up."""

    x: Scalar
    y: Scalar
    z: Scalar
    x_dot: Scalar  # velocity over the ground
    y_dot: Scalar
    z_dot: Scalar
    theta: Scalar  # pitch, nose up; never wrapped
    theta_dot: Scalar
    phi: Scalar  # bank, positive in a left turn; never wrapped
    phi_dot: Scalar
    power: Scalar  # engine setting from 0 to 1, after its lag
    stick: Scalar  # elevator angle, after its lag
    aileron: Scalar  # aileron angle, after its lag
    fuel: Scalar

    @property
    def position(self) -> Vector:
        return Vector(self.x, self.y, self.z)

    @property
    def velocity(self) -> Vector:
        return Vector(self.x_dot, self.y_dot, self.z_dot)

    @property
    def speed(self) -> Scalar:
        """The size of the ground velocity."""
        velocity = with_direction(self.velocity)
        return jnp.sqrt(velocity.dot(velocity))

    @property
    def forward(self) -> tuple[Scalar, Scalar]:
        """The cosine and sine of the heading."""
        x, y, _ = with_direction(self.velocity)
        level_speed = jnp.sqrt(x * x + y * y)
        return x / level_speed, y / level_speed

    @property
    def psi(self) -> Scalar:
        """The heading: the direction of the ground track, anticlockwise from x."""
        x, y, _ = with_direction(self.velocity)
        return atan2(y, x)

    @property
    def gamma(self) -> Scalar:
        """The climb angle over the ground."""
        x, y, z = with_direction(self.velocity)
        return elevation(z, jnp.sqrt(x * x + y * y), self.speed)

    @property
    def alpha(self) -> Scalar:
        """The incidence that the aircraft would have in still air."""
        return wrap(self.theta - self.gamma)

    def mass(self, params: PlaneParams3D) -> Scalar:
        return params.initial_mass - (params.initial_fuel_quantity - self.fuel)
