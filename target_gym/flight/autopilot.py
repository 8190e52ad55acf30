"""An autopilot that reads observations: a height loop, a heading loop and a throttle.

It flies the lead of `patrol`, and the PID baselines are built from it.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp

from target_gym.core.fastmath import atan2, sincos, wrap
from target_gym.core.types import Number, Scalar
from target_gym.flight import air
from target_gym.flight.airframe import FULL_AILERON, FULL_STICK, Controls
from target_gym.flight.observations import Actuators, Instruments, RouteView

_GRAVITY = 9.81
_MAX_BANK = math.radians(45.0)
_BANK_LOOKAHEAD_S = 1.3
_GUARD_GAIN = 1.5  # aileron per radian
_MAX_INTEGRAL = 10.0  # m/s²
_REFERENCE_PRESSURE = 18000.0  # Pa
_TRIM_INCIDENCE = math.radians(2.2)  # where the default airframe settles with the stick centred
_INCIDENCE_PER_STICK = math.radians(6.06)


class HeightGains(NamedTuple):
    """Height error sets a climb rate, that an acceleration, and that the stick."""

    climb_per_metre: Number
    braking_height: Number  # m
    max_climb: Number  # m/s
    acceleration_per_climb: Number
    max_acceleration: Number  # m/s²
    integral_rate: Number
    stick_per_load: Number
    stick_at_no_load: Number
    stick_per_incidence: Number
    stick_per_pitch_rate: Number
    stick_lead: Number


class HeadingGains(NamedTuple):
    """Heading error sets a turn rate, that a bank, and that the ailerons."""

    turn_per_radian: Number
    aileron_per_bank: Number
    aileron_per_roll_rate: Number
    aileron_lead: Number


class RouteGains(NamedTuple):
    height: HeightGains
    heading: HeadingGains
    cruise_speed: Number  # m/s
    cruise_power: Number
    power_per_speed: Number
    power_per_metre: Number


# The tuned gains of the formation's lead. They are fixed here because they are part of the
# `patrol` task: changing them changes its version.
LEAD_GAINS = RouteGains(
    HeightGains(
        climb_per_metre=0.5399,
        braking_height=181.8,
        max_climb=212.7,
        acceleration_per_climb=1.095,
        max_acceleration=8.932,
        integral_rate=0.1483,
        stick_per_load=0.5207,
        stick_at_no_load=-0.7154,
        stick_per_incidence=1.613,
        stick_per_pitch_rate=2.945,
        stick_lead=0.3098,
    ),
    HeadingGains(
        turn_per_radian=0.01699,
        aileron_per_bank=3.98,
        aileron_per_roll_rate=2.072,
        aileron_lead=0.2663,
    ),
    cruise_speed=212.8,
    cruise_power=0.5311,
    power_per_speed=0.002563,
    power_per_metre=0.000442,
)


def follow_route(
    gains: RouteGains, integral: Scalar, view: RouteView, turn_per_step: Number, delta_t: Number
) -> tuple[Controls, Scalar]:
    """Controls that hold the view's altitude and heading, and the height loop's next integral."""
    own = view.own
    too_low = view.target_altitude - own.z
    stick, integral = hold_height(
        gains.height, integral, own, view.actuators, too_low, 0.0, delta_t
    )
    off_heading = wrap(view.target_heading - own.psi)
    aileron = hold_heading(gains.heading, own, view.actuators, off_heading, turn_per_step / delta_t)
    too_slow = gains.cruise_speed - level_speed(own)
    power = gains.cruise_power + gains.power_per_speed * too_slow + gains.power_per_metre * too_low
    return Controls(throttle(power), stick, aileron), integral


def hold_height(
    gains: HeightGains,
    integral: Scalar,
    own: Instruments,
    actuators: Actuators,
    too_low: Scalar,
    target_climb: Number,
    delta_t: Number,
) -> tuple[Scalar, Scalar]:
    """The stick that closes on a height rising at `target_climb`, and the next integral."""
    closing = gains.climb_per_metre * braked(too_low, gains.braking_height)
    too_little_climb = target_climb + limited(closing, gains.max_climb) - own.z_dot
    acceleration = limited(gains.acceleration_per_climb * too_little_climb, gains.max_acceleration)
    load = (1 + (acceleration + integral) / _GRAVITY) / jnp.maximum(sincos(own.phi)[1], 0.5)

    # The airframe is stable in pitch, so a steady stick is a steady lift coefficient.
    steady = gains.stick_at_no_load + gains.stick_per_load * load / _lift_pressure(own)
    incidence = _TRIM_INCIDENCE + _INCIDENCE_PER_STICK * steady
    stick = (
        steady
        + gains.stick_per_incidence * (incidence - wrap(own.theta - own.gamma))
        - gains.stick_per_pitch_rate * own.theta_dot
        + gains.stick_lead * (steady - actuators.stick / FULL_STICK)
    )
    integral += gains.integral_rate * limited(too_little_climb, 1.0) * delta_t
    return jnp.clip(stick, -1.0, 1.0), jnp.clip(integral, -_MAX_INTEGRAL, _MAX_INTEGRAL)


def hold_heading(
    gains: HeadingGains, own: Instruments, actuators: Actuators, error: Scalar, target_turn: Number
) -> Scalar:
    """The aileron that closes on a heading turning at `target_turn` (rad/s)."""
    turn = target_turn + gains.turn_per_radian * error
    coordinated_bank = atan2(level_speed(own) * turn, jnp.full_like(turn, _GRAVITY))
    aileron = (
        gains.aileron_per_bank * (jnp.clip(coordinated_bank, -_MAX_BANK, _MAX_BANK) - own.phi)
        - gains.aileron_per_roll_rate * own.phi_dot
        - gains.aileron_lead * actuators.aileron / FULL_AILERON
    )
    # Tuned gains may overshoot their demand, so a well-damped loop guards each bank limit.
    coming_bank = own.phi + _BANK_LOOKAHEAD_S * own.phi_dot
    room = (_GUARD_GAIN * (limit - coming_bank) for limit in (-_MAX_BANK, _MAX_BANK))
    return jnp.clip(jnp.clip(aileron, *room), -1.0, 1.0)


def throttle(power: Scalar) -> Scalar:
    """The action that demands an engine setting."""
    return jnp.clip(2 * power - 1, -1.0, 1.0)


def level_speed(own: Instruments) -> Scalar:
    return jnp.sqrt(own.x_dot**2 + own.y_dot**2 + 1.0)


def braked(error: Scalar, reach: Number) -> Scalar:
    """`error` within `reach`, and growing as its root beyond, as a speed that can stop must."""
    return error / jnp.sqrt(jnp.sqrt(1 + (error / reach) ** 2))


def limited(value: Scalar, limit: Number) -> Scalar:
    """A smooth clip, so that tuning by gradient can still feel a saturated loop."""
    return limit * jnp.tanh(value / limit)


def _lift_pressure(own: Instruments) -> Scalar:
    """Lift per unit of coefficient, relative to a usual cruise, taking the air to be still."""
    speed_squared = level_speed(own) ** 2 + own.z_dot**2
    mach = jnp.minimum(air.mach_number(jnp.sqrt(speed_squared), own.z), 0.95)
    pressure = air.density(own.z) * speed_squared / 2
    return pressure / (_REFERENCE_PRESSURE * jnp.sqrt(1 - mach**2))
