"""The PID gains: a first guess from the airframe's equations, and what tuning made of it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from flax import serialization

from target_gym.flight.autopilot import HeadingGains, HeightGains, RouteGains
from target_gym_baselines.wingman import WingmanGains

GAINS_FILE = Path(__file__).with_name("gains.json")


class TeamGains(NamedTuple):
    lead: RouteGains
    wingman: WingmanGains


_HEIGHT = HeightGains(
    climb_per_metre=0.25,
    braking_height=30.0,
    max_climb=30.0,
    acceleration_per_climb=0.6,
    max_acceleration=6.0,
    integral_rate=0.03,
    stick_per_load=0.556,
    stick_at_no_load=-0.736,
    stick_per_incidence=2.0,
    stick_per_pitch_rate=1.5,
    stick_lead=0.1,
)
_HEADING = HeadingGains(
    turn_per_radian=0.2, aileron_per_bank=1.2, aileron_per_roll_rate=0.8, aileron_lead=0.1
)
_ROUTE = RouteGains(
    _HEIGHT,
    _HEADING,
    cruise_speed=220.0,
    cruise_power=0.55,
    power_per_speed=0.005,
    power_per_metre=0.001,
)
_WINGMAN = WingmanGains(
    _HEIGHT,
    _HEADING,
    lead_climb_share=0.7,
    turn_smoothing=0.4,
    drift_per_metre=0.08,
    braking_right=60.0,
    speed_per_metre=0.08,
    braking_back=30.0,
    cruise_power=0.55,
    power_per_speed=0.4,
    power_per_acceleration=1.0,
    power_lead=0.5,
    power_integral_rate=0.005,
)
FIRST_GUESS: dict[str, Any] = {
    "plane3d_heading": _ROUTE._replace(power_per_speed=0.03),
    "formation": TeamGains(_ROUTE, _WINGMAN),
}


def tuned_gains() -> dict[str, Any]:
    """The gains that `python -m target_gym_baselines.tune` wrote, by task."""
    return serialization.from_state_dict(FIRST_GUESS, json.loads(GAINS_FILE.read_bytes()))
