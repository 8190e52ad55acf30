"""The PID law of a follower, on the autopilot's height and heading loops."""

from typing import NamedTuple

import jax.numpy as jnp

from target_gym.core.fastmath import wrap
from target_gym.core.types import Number, Scalar
from target_gym.flight.airframe import Controls
from target_gym.flight.autopilot import (
    HeadingGains,
    HeightGains,
    braked,
    hold_heading,
    hold_height,
    level_speed,
    limited,
    throttle,
)
from target_gym.flight.observations import FollowerView

_MAX_DRIFT = 30.0  # m/s
_MAX_LEAD_TURN = 0.1  # rad/s


class WingmanGains(NamedTuple):
    height: HeightGains
    heading: HeadingGains
    lead_climb_share: Number
    turn_smoothing: Number  # 1/s
    drift_per_metre: Number
    braking_right: Number  # m
    speed_per_metre: Number
    braking_back: Number  # m
    cruise_power: Number
    power_per_speed: Number
    power_per_acceleration: Number
    power_lead: Number
    power_integral_rate: Number


class WingmanMemory(NamedTuple):
    height_integral: Scalar
    power_integral: Scalar
    lead_turn: Scalar  # smoothed, rad/s
    last_lead_heading: Scalar
    last_faster: Scalar
    last_slot_back: Scalar


def hold_slot(
    gains: WingmanGains, memory: WingmanMemory, view: FollowerView, delta_t: Number
) -> tuple[Controls, WingmanMemory]:
    """Fly at the slot's own velocity, plus a closing speed along each of the lead's axes."""
    own, error, slot = view.own, view.error, view.slot
    # A new slot means a new start, across which differences mean nothing.
    per_second = jnp.where(slot.back == memory.last_slot_back, 1 / delta_t, 0.0)
    lead_heading = own.psi + view.heading_gap
    turn_now = limited(wrap(lead_heading - memory.last_lead_heading) * per_second, _MAX_LEAD_TURN)
    smoothing = jnp.minimum(gains.turn_smoothing * delta_t, 1.0)
    lead_turn = memory.lead_turn + smoothing * (turn_now - memory.lead_turn)

    lead_climb = gains.lead_climb_share * (own.z_dot - view.rising)
    stick, height_integral = hold_height(
        gains.height, memory.height_integral, own, view.actuators, -error.up, lead_climb, delta_t
    )

    closing_left = gains.drift_per_metre * braked(error.right, gains.braking_right)
    drift_left = limited(closing_left, _MAX_DRIFT) - lead_turn * slot.back
    off_course = view.heading_gap + drift_left / level_speed(own)
    aileron = hold_heading(gains.heading, own, view.actuators, off_course, lead_turn)

    closing = gains.speed_per_metre * braked(error.back, gains.braking_back)
    too_slow = closing + lead_turn * slot.right - view.faster
    cruise = gains.cruise_power + memory.power_integral
    power = (
        cruise
        + gains.power_per_speed * too_slow
        - gains.power_per_acceleration
        * limited((view.faster - memory.last_faster) * per_second, 2.0)
        + gains.power_lead * (cruise - view.actuators.power)
    )
    unsaturated = 1 / (1 + (2 * power - 1) ** 4)
    power_integral = (
        memory.power_integral + gains.power_integral_rate * too_slow * unsaturated * delta_t
    )

    memory = WingmanMemory(
        height_integral,
        jnp.clip(power_integral, -1.0, 1.0),
        lead_turn,
        lead_heading,
        view.faster,
        slot.back,
    )
    return Controls(throttle(power), stick, aileron), memory
