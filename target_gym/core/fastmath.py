"""Trigonometry that a CPU can vectorise, good to float32 rounding.

XLA calls the C library for these, one element at a time. The polynomials are minimax fits, and
any other precision gets the library functions.
"""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from target_gym.core import platforms
from target_gym.core.autodiff import is_zero_tangent
from target_gym.core.types import Count, Number, Scalar

# In powers of x squared: sin(x)/x and cos(x) up to pi/2, and atan(x)/x up to 1.
_SIN = (1.0, -0.1666665917, 0.008333055695, -0.0001980878146, 2.603871284e-06)
_COS = (1.0, -0.4999999952, 0.04166663939, -0.001388838492, 2.476088347e-05, -2.605868687e-07)
_ATAN = (
    *(1.0, -0.3333315274, 0.1999377284, -0.1421105532, 0.1066600469),
    *(-0.0755221439, 0.04321186208, -0.0163679288, 0.002920692432),
)
_EXP2 = (1.0, 0.6931469776, 0.2402224201, 0.05550733769, 0.009671517535, 0.001326473523)
_POWER_DEGREE = 6
_PI_LEADING_BITS = 3.140625  # few enough that its multiples are exact


def wrap(angle: Scalar) -> Scalar:
    """The same direction, between -π and π."""
    return angle - math.tau * _nearest_whole(angle * (1 / math.tau))


def whole_times(value: Scalar, unit: Scalar) -> Count:
    """How often a positive `unit` fits into `value`, even where division rounds the wrong way."""
    nearest = _nearest_whole(value / unit)
    return (nearest - (nearest * unit > value)).astype(jnp.int32)


def clip(x: Number, low: Number | None = None, high: Number | None = None) -> Scalar:
    """`jnp.clip` with a cheaper derivative, which at a bound is that of `x` and not a mean."""
    x = jnp.asarray(x)
    return _clip(x, *(None if end is None else jnp.asarray(end, x.dtype) for end in (low, high)))


@jax.custom_jvp
def _clip(x: Scalar, low: Scalar | None, high: Scalar | None) -> Scalar:
    if low is not None:
        x = lax.max(x, low)
    return x if high is None else lax.min(x, high)


@partial(_clip.defjvp, symbolic_zeros=True)
def _differentiate_clip(primals: Any, tangents: Any) -> Any:
    x, low, high = primals
    tangent, *of_bounds = (0.0 if is_zero_tangent(each) else each for each in tangents)
    for bound, is_beyond, of_bound in zip((low, high), (lax.lt, lax.gt), of_bounds, strict=True):
        if bound is not None:
            tangent = jnp.where(is_beyond(x, bound), of_bound, tangent)
    return _clip(*primals), tangent


def bounded_exp2(x: Scalar) -> Scalar:
    """Return `2 ** clip(x, -60, 60)`, whose square is also a normal float32."""
    x = clip(x, -60.0, 60.0)
    return _compute_exp2(x) if x.dtype == jnp.float32 else jnp.exp2(x)


@jax.custom_jvp
def _compute_exp2(x: Scalar) -> Scalar:
    return platforms.select_layout(x, cpu=_approximate_exp2, accelerator=jnp.exp2)


_compute_exp2.defjvps(lambda tangent, power, _: math.log(2) * power * tangent)


def _approximate_exp2(x: Scalar) -> Scalar:
    exponent = _nearest_whole(x)
    scale = lax.bitcast_convert_type((exponent.astype(jnp.int32) + 127) << 23, jnp.float32)
    return scale * _polynomial(x - exponent, _EXP2)


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def raise_to_power(base: Scalar, exponent: float, bounds: tuple[float, float]) -> Scalar:
    """Return `base ** exponent`, for a `base` within `bounds`, whose ratio is at most 25."""
    if base.dtype != jnp.float32:
        return jnp.exp(exponent * jnp.log(base))
    # The fractional power is nearly linear in the fourth root.
    integer_part, fraction = divmod(exponent, 1)
    root = jnp.sqrt(jnp.sqrt(base))
    return base ** int(integer_part) * _polynomial(root - 1, _fit_power(4 * fraction, bounds))


@raise_to_power.defjvp
def _differentiate_power(exponent: float, bounds: Any, primals: Any, tangents: Any) -> Any:
    power = raise_to_power(primals[0], exponent, bounds)
    return power, exponent * power / primals[0] * tangents[0]


@cache
def _fit_power(exponent: float, bounds: tuple[float, float]) -> list[float]:
    """Return the coefficients of `(1 + x) ** exponent`, where `(1 + x) ** 4` is within `bounds`."""
    domain = np.power(bounds, 0.25) - 1
    fit = np.polynomial.Chebyshev.interpolate(lambda x: (1 + x) ** exponent, _POWER_DEGREE, domain)
    return fit.convert(kind=np.polynomial.Polynomial).coef.tolist()


@jax.custom_jvp
def sincos(angle: Scalar) -> tuple[Scalar, Scalar]:
    """The sine and the cosine."""
    if angle.dtype != jnp.float32:
        return jnp.sin(angle), jnp.cos(angle)
    half_turns = _nearest_whole(angle * (1 / math.pi))
    rest = angle - half_turns * _PI_LEADING_BITS - half_turns * (math.pi - _PI_LEADING_BITS)
    sign_bit = half_turns.astype(jnp.int32) << 31

    def flip_if_odd(value: Scalar) -> Scalar:
        bits = lax.bitcast_convert_type(value, jnp.int32) ^ sign_bit
        return lax.bitcast_convert_type(bits, jnp.float32)

    square = rest * rest
    return flip_if_odd(rest * _polynomial(square, _SIN)), flip_if_odd(_polynomial(square, _COS))


@sincos.defjvp
def _sincos_jvp(primals: Any, tangents: Any) -> Any:
    sin, cos = sincos(*primals)
    return (sin, cos), (cos * tangents[0], -sin * tangents[0])


def elevation(rise: Scalar, run: Number, length: Scalar) -> Scalar:
    """atan2(rise, run) for run >= 0, cheaper where the hypotenuse `length` is known."""
    return 2 * _small_atan(rise / (run + length))


def atan2(y: Scalar, x: Scalar) -> Scalar:
    """The angle of the point (x, y), which must not be the origin."""
    steep = jnp.abs(y) > jnp.abs(x)
    from_axis = _small_atan(jnp.where(steep, -x, y) / jnp.where(steep, y, x))
    axis = jnp.where(steep, math.pi / 2, jnp.where(x < 0, math.pi, 0.0))
    return jnp.where(jnp.signbit(y), -axis, axis) + from_axis


@jax.custom_jvp
def _small_atan(x: Scalar) -> Scalar:
    return x * _polynomial(x * x, _ATAN) if x.dtype == jnp.float32 else jnp.arctan(x)


_small_atan.defjvps(lambda tangent, _, x: tangent / (1 + x * x))


def _nearest_whole(x: Scalar) -> Scalar:
    return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)


def _polynomial(x: Scalar, coefficients: Sequence[Any]) -> Scalar:
    """Estrin's scheme: a CPU is limited by the length of Horner's chain of dependent operations."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = [
        low + high * x for low, high in zip(coefficients[::2], coefficients[1::2], strict=False)
    ]
    return _polynomial(x * x, [*pairs, *coefficients[2 * len(pairs) :]])
