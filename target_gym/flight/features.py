"""What a network should see of a flight: errors in place of targets, and no compass direction."""

import jax.numpy as jnp

from target_gym.core.env import Observation
from target_gym.core.fastmath import wrap
from target_gym.core.types import Scalar
from target_gym.flight.autopilot import level_speed
from target_gym.flight.observations import (
    FOLLOWER_LAYOUT,
    ROUTE_LAYOUT,
    TURN_RATE_INDEX,
    Actuators,
    Instruments,
    parse,
)
from target_gym.flight.slots import Offset

Features = dict[str, Scalar]


def route_features(obs: Observation) -> Features:
    view = parse(ROUTE_LAYOUT, obs)
    return _own(view.own, view.actuators) | {
        "altitude_error": jnp.arcsinh((view.own.z - view.target_altitude) / 5),
        "heading_error": jnp.arcsinh(wrap(view.own.psi - view.target_heading) / 0.03),
    }


def lead_features(obs: Observation) -> Features:
    """The wingmen's errors are averaged, so one lead can fly a team of any size."""
    turn_rate, errors = obs[TURN_RATE_INDEX], obs[TURN_RATE_INDEX + 1 :]
    mean_error = Offset(*errors.reshape(-1, 3).mean(axis=0))
    return route_features(obs) | {"turn_rate": turn_rate / 0.003} | _errors(mean_error, 30.0)


def follower_features(obs: Observation) -> Features:
    view = parse(FOLLOWER_LAYOUT, obs)
    return (
        _own(view.own, view.actuators)
        | _errors(view.error, 8.0)
        | {
            "faster": jnp.arcsinh(view.faster / 1.5),
            "drifting_right": jnp.arcsinh(view.drifting_right / 3),
            "rising": jnp.arcsinh(view.rising / 3),
            "slot_back": (view.slot.back - 225) / 200,
            "slot_right": view.slot.right / 200,
        }
    )


def _own(own: Instruments, actuators: Actuators) -> Features:
    return {
        "speed": (level_speed(own) - 210) / 30,
        "altitude": (own.z - 5500) / 2500,
        "climb": jnp.arcsinh(own.z_dot / 5),
        "incidence": jnp.arcsinh((wrap(own.theta - own.gamma) - 0.05) / 0.04),
        "pitch_rate": jnp.arcsinh(own.theta_dot / 0.04),
        "bank": jnp.arcsinh(wrap(own.phi) / 0.2),
        "roll_rate": jnp.arcsinh(own.phi_dot / 0.15),
        "power": (actuators.power - 0.6) / 0.3,
        "stick": actuators.stick / 0.15,
        "aileron": actuators.aileron / 0.3,
    }


def _errors(error: Offset, knee_m: float) -> Features:
    return {f"error_{axis}": jnp.arcsinh(e / knee_m) for axis, e in error._asdict().items()}
