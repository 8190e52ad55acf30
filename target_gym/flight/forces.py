"""The forces and moments on an aircraft, and the motion that they cause."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from target_gym.core.fastmath import clip, elevation, sincos
from target_gym.core.fusion import kernel
from target_gym.core.types import Scalar
from target_gym.flight import air
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.geometry import Vector, with_direction
from target_gym.flight.params import PlaneParams3D
from target_gym.flight.surface import Angle, coefficients, compressibility

_TAIL_RADIANS = math.radians(-3.0)
_TAIL_SETTING = Angle(_TAIL_RADIANS, math.sin(_TAIL_RADIANS), math.cos(_TAIL_RADIANS))
_RATED_DENSITY = 1.225  # kg/m³, at which the engines give their sea-level thrust
_MAX_ACCELERATION = 100.0  # m/s²
_MAX_ANGULAR_ACCELERATION = 1.5  # rad/s²


class Motion(NamedTuple):
    """The ten integrated values of an `Aircraft`, or their rates of change."""

    x: Scalar
    y: Scalar
    z: Scalar
    x_dot: Scalar
    y_dot: Scalar
    z_dot: Scalar
    theta: Scalar
    theta_dot: Scalar
    phi: Scalar
    phi_dot: Scalar

    @classmethod
    def of(cls, aircraft: Aircraft) -> "Motion":
        return cls(*(getattr(aircraft, name) for name in cls._fields))


class Held(NamedTuple):
    """What stays constant over a step."""

    thrust: Scalar
    mass: Scalar
    stick: Scalar
    aileron: Scalar
    wind: Vector

    @classmethod
    def of(cls, aircraft: Aircraft, wind: Vector, params: PlaneParams3D) -> "Held":
        thrust, mass = _compute_thrust_and_mass(aircraft, wind, params)
        return cls(thrust, mass, aircraft.stick, aircraft.aileron, wind)


def rates(motion: Motion, held: Held, params: PlaneParams3D) -> Motion:
    """The time derivative of `motion`."""
    velocity = Vector(motion.x_dot, motion.y_dot, motion.z_dot)
    airflow, stick = velocity.minus(held.wind), Angle.of(held.stick)
    attitude = motion.theta, motion.theta_dot, motion.phi, motion.phi_dot
    linear, (pitching, rolling) = _accelerations(
        airflow, motion.z, *attitude, held.thrust, held.mass, stick, held.aileron, params
    )
    return Motion._make([*velocity, *linear, motion.theta_dot, pitching, motion.phi_dot, rolling])


@kernel
def _compute_thrust_and_mass(
    aircraft: Aircraft, wind: Vector, params: PlaneParams3D
) -> tuple[Scalar, Scalar]:
    airflow = with_direction(aircraft.velocity.minus(wind))
    mach = air.mach_number(jnp.sqrt(airflow.dot(airflow)), aircraft.z)
    mach_loss = jnp.exp(-10 * clip(mach - 0.85, 0.0) ** 2) / (1 + mach**2 / 2)
    full_thrust = params.thrust_output_at_sea_level * air.density(aircraft.z) / _RATED_DENSITY
    return aircraft.power * full_thrust * mach_loss, aircraft.mass(params)


@kernel
def _accelerations(
    airflow: Vector,
    z: Scalar,
    theta: Scalar,
    theta_dot: Scalar,
    phi: Scalar,
    phi_dot: Scalar,
    thrust: Scalar,
    mass: Scalar,
    stick: Angle,
    aileron: Scalar,
    params: PlaneParams3D,
) -> tuple[tuple[Scalar, ...], tuple[Scalar, ...]]:
    """Along the world axes, and in pitch and roll."""
    airflow = with_direction(airflow)
    level_speed = jnp.sqrt(airflow.x**2 + airflow.y**2)
    airspeed = jnp.sqrt(airflow.dot(airflow))
    climb = _slope(airflow.z, level_speed, airspeed)
    pitch = Angle.of(theta)
    pressure = air.density(z) * airflow.dot(airflow) / 2

    lift_area, drag_area, pitch_volume = _surfaces(
        pitch.minus(climb), airspeed, z, theta_dot, stick, params
    )
    lift, drag = pressure * lift_area, pressure * drag_area
    sin_bank, cos_bank = sincos(phi)
    ahead = thrust * pitch.cos - drag * climb.cos - lift * cos_bank * climb.sin
    up = thrust * pitch.sin - drag * climb.sin + lift * cos_bank * climb.cos
    left = lift * sin_bank

    # Reciprocals are taken once, since a division costs several multiplications.
    per_mass = 1 / mass
    per_speed_and_mass = per_mass / level_speed  # turns the airflow into its direction
    linear = (
        (ahead * airflow.x - left * airflow.y) * per_speed_and_mass,
        (ahead * airflow.y + left * airflow.x) * per_speed_and_mass,
        up * per_mass - params.gravity,
    )
    angular = (
        pressure * pitch_volume * (1 / params.I),
        pressure * _roll_volume(phi_dot, airspeed, aileron, params) * (1 / params.I_x),
    )
    return _limited(linear, _MAX_ACCELERATION), _limited(angular, _MAX_ANGULAR_ACCELERATION)


def _surfaces(
    alpha: Angle,
    airspeed: Scalar,
    z: Scalar,
    theta_dot: Scalar,
    stick: Angle,
    params: PlaneParams3D,
) -> tuple[Scalar, Scalar, Scalar]:
    """Lift, drag and pitching moment of the three surfaces, per unit of dynamic pressure."""
    tail_sink = theta_dot * params.moment_arm_stabilizer
    tail_run = clip(airspeed, 0.001)
    tail_flow = _slope(tail_sink, tail_run, jnp.sqrt(tail_sink**2 + tail_run**2))
    tail = alpha.plus(_TAIL_SETTING).plus(tail_flow)
    mach_effects = compressibility(air.mach_number(airspeed, z), params)

    def surface(incidence: Angle, area: float, arm: float) -> tuple[Scalar, Scalar, Scalar]:
        lift, drag = coefficients(incidence, mach_effects, params)
        return area * lift, area * drag, area * arm * _normal(lift, drag, incidence)

    wing = surface(alpha, params.wings_surface, params.moment_arm_wings)
    stabiliser = surface(tail, params.stabilizer_surface, -params.moment_arm_stabilizer)
    elevator = surface(tail.minus(stick), params.elevator_surface, -params.moment_arm_stabilizer)
    return jax.tree.map(lambda a, b, c: a + b + c, wing, stabiliser, elevator)


def _normal(lift: Scalar, drag: Scalar, incidence: Angle) -> Scalar:
    """The part of lift and drag at right angles to a surface."""
    return lift * incidence.cos + drag * incidence.sin


def _roll_volume(rate: Scalar, airspeed: Scalar, aileron: Scalar, params: PlaneParams3D) -> Scalar:
    """Rolling moment per unit of dynamic pressure: the ailerons against the wing's damping."""
    per_degree = params.aileron_surface * params.cl_alpha * params.aileron_effectiveness
    drive = per_degree * params.moment_arm_aileron * (180 / math.pi)
    damping = params.C_lp * params.wings_surface * params.wingspan**2 / 2
    return drive * aileron + damping * rate / clip(airspeed, 1.0)


def _slope(rise: Scalar, run: Scalar, length: Scalar) -> Angle:
    """The angle of a right triangle with these three sides."""
    per_length = 1 / length
    return Angle(elevation(rise, run, length), rise * per_length, run * per_length)


def _limited(values: tuple[Scalar, ...], limit: float) -> tuple[Scalar, ...]:
    return tuple(clip(value, -limit, limit) for value in values)
