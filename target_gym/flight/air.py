"""The atmosphere, and the wind in it."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.core import random
from target_gym.core.fastmath import clip, raise_to_power
from target_gym.core.types import Count, Scalar
from target_gym.flight.geometry import Vector
from target_gym.flight.params import PlaneParams3D

_SEA_LEVEL_K = 288.15
_SEA_LEVEL_PA = 101325.0
_LAPSE_K_PER_M = 0.0065
_GAS_CONSTANT = 287.05
_PRESSURE_EXPONENT = 9.80665 / (_GAS_CONSTANT * _LAPSE_K_PER_M)
_TROPOPAUSE_M = 11000.0
_MIN_M, _MAX_M = -50000.0, 40000.0  # the density is constant beyond these altitudes
_SOUND_SPEED_SQUARED_PER_K = 1.4 * 287.0  # ratio of specific heats, times a rounded gas constant


def density(altitude: Scalar) -> Scalar:
    """Air density in kg/m³. The troposphere's law continues above 11 km."""
    temperature_ratio = _compute_temperature_ratio(clip(altitude, _MIN_M, _MAX_M))
    bounds = _compute_temperature_ratio(_MAX_M), _compute_temperature_ratio(_MIN_M)
    density_ratio = raise_to_power(temperature_ratio, _PRESSURE_EXPONENT - 1, bounds)
    return _SEA_LEVEL_PA / (_GAS_CONSTANT * _SEA_LEVEL_K) * density_ratio


def _compute_temperature_ratio(altitude: Any) -> Any:
    return 1 - (_LAPSE_K_PER_M / _SEA_LEVEL_K) * altitude


def mach_number(airspeed: Scalar, altitude: Scalar) -> Scalar:
    temperature = _SEA_LEVEL_K - _LAPSE_K_PER_M * clip(altitude, high=_TROPOPAUSE_M)
    return airspeed / jnp.sqrt(_SOUND_SPEED_SQUARED_PER_K * temperature)


def next_gust(key: PRNGKeyArray, gust: Vector, time: Count, params: PlaneParams3D) -> Vector:
    """One step of the gust, which decays towards zero and is kicked at random."""
    gust_key = random.child(random.child(key, time), 0)
    kick = Vector(*(random.normal(gust_key, axis) for axis in range(3)))
    kept = 1 - jnp.minimum(params.turbulence_theta * params.delta_t, 1.0)
    return gust.times(kept).plus(kick.times(params.turbulence_sigma * jnp.sqrt(params.delta_t)))


def wind_at(altitude: Scalar, gust: Vector, params: PlaneParams3D) -> Vector:
    """The steady wind, its shear and the gust, summed."""
    height = altitude - params.shear_ref_alt
    return Vector(
        params.wind_x + gust.x + height * params.wind_shear_x,
        params.wind_y + gust.y + height * params.wind_shear_y,
        params.wind_z + gust.z,
    )
