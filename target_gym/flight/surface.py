"""Lift and drag of a surface at any incidence: one law for wing, stabiliser and elevator."""

import math
from typing import NamedTuple

import jax.numpy as jnp

from target_gym.core.fastmath import bounded_exp2, clip, sincos
from target_gym.core.types import Number, Scalar
from target_gym.flight.params import PlaneParams3D


class Angle(NamedTuple):
    """An angle with its sine and cosine, so that a sum of angles needs no more trigonometry."""

    radians: Number
    sin: Number
    cos: Number

    @classmethod
    def of(cls, radians: Scalar) -> "Angle":
        return cls(radians, *sincos(radians))

    def plus(self, other: "Angle") -> "Angle":
        return Angle(
            self.radians + other.radians,
            self.sin * other.cos + self.cos * other.sin,
            self.cos * other.cos - self.sin * other.sin,
        )

    def minus(self, other: "Angle") -> "Angle":
        return self.plus(Angle(-other.radians, -other.sin, other.cos))


class Compressibility(NamedTuple):
    """What Mach number does to a surface."""

    lift_gain: Scalar
    limit_scale: Scalar
    wave_drag: Scalar


def compressibility(mach: Scalar, params: PlaneParams3D) -> Compressibility:
    def prandtl_glauert(mach: Number) -> Scalar:
        return 1 / jnp.sqrt(clip(1 - mach**2, 1e-6))

    excess = clip(mach - params.M_crit, 0.0)
    shock_stall = clip(1 - params.k_shock_stall * excess, params.shock_stall_floor)
    gain = prandtl_glauert(mach)
    limit_scale = jnp.where(excess > 0, shock_stall * prandtl_glauert(params.M_crit), gain)
    return Compressibility(gain, limit_scale, params.k_drag * excess**2)


def coefficients(
    incidence: Angle, mach_effects: Compressibility, params: PlaneParams3D
) -> tuple[Scalar, Scalar]:
    """The lift and drag coefficients: attached flow, blended into a flat plate by the stall."""
    turns = jnp.asarray(incidence.radians) * (1 / math.tau)
    turns -= jnp.round(turns)
    unstalled, separated = _compute_stall_fractions(turns, params)

    linear_lift = params.cl0 + 360 * params.cl_alpha * turns
    slow_lift = clip(linear_lift * unstalled, params.CL_min, params.CL_max)

    lift_gain, limit_scale, wave_drag = mach_effects
    attached_drag = params.cd0 + params.k * slow_lift**2 + wave_drag
    attached_lift = clip(
        slow_lift * lift_gain, limit_scale * params.CL_min, limit_scale * params.CL_max
    )

    plate_normal = (1.11 + 0.018 * params.aspect_ratio) * incidence.sin
    plate_lift = plate_normal * incidence.cos
    plate_drag = params.cd0 + plate_normal * incidence.sin

    lift = attached_lift + separated * (plate_lift - attached_lift)
    drag = attached_drag + separated * (plate_drag - attached_drag)
    return clip(lift, -2.0, 2.0), clip(drag, 0.0, 2.1)


def _compute_stall_fractions(turns: Scalar, params: PlaneParams3D) -> tuple[Scalar, Scalar]:
    """Return sigmoids of `break_angle - incidence` and `|incidence| - break_angle`.

    They share one exponential. `turns` is the incidence in whole turns, from -0.5 to 0.5.
    """
    break_angle = params.aoa_stall + params.aoa_stall_width
    steepness = math.log2(99) / params.aoa_stall_width
    odds = bounded_exp2(steepness * break_angle - 360 * steepness * jnp.abs(turns))
    separated = 1 / (1 + odds)
    mirrored = 1 / (1 + odds * jnp.exp2(-2 * steepness * break_angle))
    return jnp.where(turns < 0, mirrored, odds * separated), separated
