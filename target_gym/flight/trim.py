"""The pitch, stick and power of steady flight."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from target_gym.flight.aircraft import Aircraft
from target_gym.flight.airframe import FULL_STICK, AnyAircraft
from target_gym.flight.forces import Held, Motion, rates
from target_gym.flight.geometry import Vector, with_direction
from target_gym.flight.params import PlaneParams3D

_NEWTON_STEPS = 8
_MAX_PITCH_STEP = 0.1  # rad; a longer step can leap past the stall


@jax.jit
def trimmed(aircraft: AnyAircraft, wind: Vector, params: PlaneParams3D) -> AnyAircraft:
    """`aircraft` with the pitch, stick and power that hold its airspeed and climb rate.

    Outside the flight envelope no such settings exist. The stick and the power then stop at
    their limits, and the aircraft is not steady.
    """
    dtype = jnp.result_type(float, aircraft.z)
    aircraft = jax.tree.map(lambda value: jnp.asarray(value, dtype), aircraft)
    wind = Vector(*wind)
    airflow = with_direction(aircraft.velocity.minus(wind))

    def configured(settings: Float[Array, "3"]) -> AnyAircraft:
        pitch, stick, power = settings
        return aircraft.replace(theta=pitch, stick=stick, power=power, theta_dot=0 * pitch)

    def imbalance(settings: Float[Array, "3"]) -> Float[Array, "3"]:
        trial: Aircraft = configured(settings)
        rate = rates(Motion.of(trial), Held.of(trial, wind, params), params)
        ahead = (rate.x_dot * airflow.x + rate.y_dot * airflow.y) / jnp.hypot(airflow.x, airflow.y)
        return jnp.stack([rate.z_dot, rate.theta_dot, ahead])

    def newton(settings: Float[Array, "3"], _: None) -> tuple[Float[Array, "3"], None]:
        jacobian = jax.jacfwd(imbalance)(settings) + 1e-6 * jnp.eye(3, dtype=dtype)
        pitch, stick, power = jnp.linalg.solve(jacobian, -imbalance(settings))
        pitch = settings[0] + jnp.clip(pitch, -_MAX_PITCH_STEP, _MAX_PITCH_STEP)
        stick = jnp.clip(settings[1] + stick, -FULL_STICK, FULL_STICK)
        return jnp.stack([pitch, stick, jnp.clip(settings[2] + power, 0.0, 1.0)]), None

    climb = jnp.arctan2(airflow.z, jnp.hypot(airflow.x, airflow.y))
    guess = jnp.stack([climb, 0.0, 0.5]).astype(dtype)
    return configured(lax.scan(newton, guess, length=_NEWTON_STEPS)[0])
