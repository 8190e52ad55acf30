"""One step of one aircraft: controls, motion and fuel."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from target_gym.core.types import Scalar
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.forces import Held, Motion, rates
from target_gym.flight.geometry import Vector
from target_gym.flight.integrate import SCORED_METHOD, integrate
from target_gym.flight.params import PlaneParams3D

AnyAircraft = TypeVar("AnyAircraft", bound=Aircraft)

FULL_STICK = math.radians(15.0)
FULL_AILERON = math.radians(25.0)


class Controls(NamedTuple):
    """The action of one aircraft, each from -1 to 1."""

    power: Scalar
    stick: Scalar
    aileron: Scalar


def step_aircraft(
    aircraft: AnyAircraft,
    action: ArrayLike | Sequence[ArrayLike],
    wind: ArrayLike | Sequence[ArrayLike],
    params: PlaneParams3D | None = None,
    integration_method: str = SCORED_METHOD,
) -> AnyAircraft:
    """The aircraft `params.delta_t` seconds later. Nothing stops it at the ground.

    Args:
        aircraft: One aircraft; use `jax.vmap` for many. Its precision is the result's.
        action: Power, stick and aileron, each clipped to [-1, 1].
        wind: The whole wind in world axes (m/s), held over the step.
        params: The airframe; by default, the scored one.
        integration_method: A Runge-Kutta order and a number of substeps.
    """
    params = PlaneParams3D() if params is None else params
    params.check()
    dtype = jnp.result_type(float, *jax.tree.leaves(aircraft))
    aircraft = jax.tree.map(lambda value: jnp.asarray(value, dtype), aircraft)
    action, wind = jnp.asarray(action, dtype), jnp.asarray(wind, dtype)
    shapes = {value.shape for value in jax.tree.leaves(aircraft)}
    if (shapes, action.shape, wind.shape) != ({()}, (3,), (3,)):
        raise ValueError(
            "step_aircraft expects scalar fields, an action of shape (3,) and a wind of shape "
            f"(3,), got {shapes}, {action.shape} and {wind.shape}. Use jax.vmap for a batch."
        )
    return fly(aircraft, Controls(*action), Vector(*wind), params, integration_method)


@partial(jax.jit, static_argnames="method")
def fly(
    aircraft: AnyAircraft, controls: Controls, wind: Vector, params: PlaneParams3D, method: str
) -> AnyAircraft:
    """`step_aircraft` on values that are already scalars."""
    params = jax.tree.map(lambda value: jnp.asarray(value, aircraft.z.dtype), params)
    aircraft = _follow_controls(aircraft, controls, params)
    held = Held.of(aircraft, wind, params)

    def compute_rates(motion: Motion, stick: Scalar) -> Motion:
        return rates(motion, held._replace(stick=stick), params)

    motion = integrate(compute_rates, Motion.of(aircraft), held.stick, params.delta_t, method)
    burnt = 1e-3 * params.specific_fuel_consumption * held.thrust * params.delta_t
    fuel = jnp.clip(aircraft.fuel - burnt, 0.0, params.initial_fuel_quantity)
    fuel += 0 * aircraft.fuel**2  # so that clipping does not hide a non-finite or huge value
    return aircraft.replace(**motion._asdict(), fuel=fuel)


def _follow_controls(
    aircraft: AnyAircraft, controls: Controls, params: PlaneParams3D
) -> AnyAircraft:
    def lagged(value: Scalar, demand: Scalar, rate: float) -> Scalar:
        # The cap stops a long step from overshooting the demand.
        return value + jnp.minimum(rate * params.delta_t, 1.0) * (demand - value)

    power, stick, aileron = (jnp.clip(control, -1.0, 1.0) for control in controls)
    throttle = jnp.maximum((power + 1) / 2, 1e-8)
    return aircraft.replace(
        power=lagged(aircraft.power, throttle, params.power_response_rate),
        stick=lagged(aircraft.stick, FULL_STICK * stick, params.stick_response_rate),
        aileron=lagged(aircraft.aileron, FULL_AILERON * aileron, params.aileron_response_rate),
    )
