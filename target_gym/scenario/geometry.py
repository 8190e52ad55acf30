"""Moving over a sphere, to the millimetre in float32.

A place is its unit vector from the Earth's centre, so the poles and the 180th meridian are nothing
special. Rows 0-2 hold the vector and rows 3-5 what rounding left over, since a float32 alone has a
grain of 0.4 m and a ship moves 10 m a tick. Distances are in km, and headings in degrees.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from target_gym.core.fastmath import atan2, sincos
from target_gym.core.fusion import fused

Place = Float[Array, "6 *n"]
Values = Float[Array, "*n"]
Vector = list[Values]

EARTH_RADIUS_KM = 6371.0
KM_PER_NM = 1.852
_NM_PER_KM = 0.539957  # BLADE's rounding of 1 / 1.852, which decides the tick of an arrival
_NUDGE = (1e-13, 2e-13, 3e-13)  # every way leads to the antipode, and these micrometres choose one


class Leg(NamedTuple):
    """One second of travel."""

    place: Place
    heading: Values
    arrived: Bool[Array, "*n"]


def from_degrees(latitude: Any, longitude: Any, dtype: Any) -> Any:
    """The place at a latitude and longitude, for NumPy or JAX arrays."""
    xp = latitude.__array_namespace__()
    north, east = xp.radians(latitude), xp.radians(longitude)
    exact = _stack_rows([xp.cos(north) * xp.cos(east), xp.cos(north) * xp.sin(east), xp.sin(north)])
    rounded = exact.astype(dtype)
    return xp.concatenate([rounded, (exact - rounded).astype(dtype)])


def to_degrees(place: Any) -> tuple[Any, Any]:
    """Latitude and longitude, for NumPy or JAX arrays."""
    xp = place.__array_namespace__()
    x, y, z = place[:3] + place[3:]
    return xp.degrees(xp.arctan2(z, xp.sqrt(x * x + y * y))), xp.degrees(xp.arctan2(y, x))


def wrap_longitude(degrees: Any) -> Any:
    """The same meridian, from -180 up to 180. One already there is not rounded."""
    return degrees - 360 * ((degrees + 180) // 360)


@jax.jit
def gap(start: Place, end: Place) -> Values:
    """The squared chord between two places: a cheap stand-in for distance in comparisons."""
    chord = _chord(start, end)
    return _dot(chord, chord)


@jax.jit
def gap_of(km: ArrayLike) -> Values:
    """The `gap` between places this far apart. Past the antipode it exceeds every gap."""
    angle = jnp.asarray(km) / EARTH_RADIUS_KM
    return jnp.where(angle < math.pi, jnp.square(2 * jnp.sin(angle / 2)), 5.0)


@jax.jit
def distance(start: Place, end: Place) -> Values:
    """Along the great circle."""
    return EARTH_RADIUS_KM * _course(start, end)[0]


@jax.jit
def bearing(start: Place, end: Place) -> Values:
    """From 0 up to 360, clockwise from north."""
    east, north = _eastward_and_northward(start, end)
    degrees = jnp.degrees(atan2(east, jnp.where((east == 0) & (north == 0), 1, north)))
    degrees = jnp.where(degrees < 0, degrees + 360, degrees)
    return jnp.where(degrees < 360, degrees, 0)


@jax.jit
def direction(start: Place, end: Place) -> tuple[Values, Values]:
    """The sine and the cosine of the bearing, or zeros where there is none."""
    east, north = _eastward_and_northward(start, end)
    length = jnp.hypot(east, north)  # at a pole their squares would underflow
    length = jnp.where(length > 0, length, 1)
    return east / length, north / length


@jax.jit
def project(start: Place, km: Values | float, heading: Values) -> Place:
    """Where a great circle that leaves `start` on `heading` is after `km`."""
    sin, cos = sincos(jnp.radians(heading))
    way = [sin * east + cos * north for east, north in zip(*_east_and_north(start), strict=True)]
    return _stack_rows(fused(_travel(start, km / EARTH_RADIUS_KM, way, jnp.sqrt(_dot(way, way)))))


@jax.jit
def towards(start: Place, end: Place, km: Values) -> Place:
    """The place `km` from `start`, on the great circle to `end`."""
    return _stack_rows(fused(_travel(start, km / EARTH_RADIUS_KM, *_course(start, end)[1:])))


@jax.jit
def advance(start: Place, end: Place, knots: Values) -> Leg:
    """One second towards `end`, at the speed that gets there in a whole number of seconds."""
    angle, way, length = _course(start, end)
    seconds = jnp.floor(angle * (3600 * _NM_PER_KM * EARTH_RADIUS_KM) / jnp.abs(knots))
    moved = _travel(start, jnp.where(seconds > 1, angle / seconds, 0), way, length)
    place = [jnp.where(seconds <= 1, there, here) for there, here in zip(end, moved, strict=True)]
    place, heading = fused((place, bearing(moved, end)))
    return Leg(_stack_rows(place), heading, seconds <= 1)


def _stack_rows(rows: Vector) -> Place:
    """Under `vmap`, `stack` puts the rows before the batch, and an accelerator transposes them."""
    return rows[0].__array_namespace__().concatenate([row[None] for row in rows])


def _dot(first: Any, second: Any) -> Values:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@jax.jit
def _chord(start: Place, end: Place, sign: ArrayLike = 1) -> Vector:
    """From `start` to `end`, or with a negative sign from the antipode of `start`."""
    rows = [end[row] - sign * start[row] for row in range(6)]
    return [rows[axis] + rows[axis + 3] for axis in range(3)]


def _east_and_north(place: Place) -> tuple[Vector, Vector]:
    """Both are as long as the cosine of the latitude."""
    x, y, z = place[:3]
    return [-y, x, jnp.zeros_like(z)], [-z * x, -z * y, x * x + y * y]


def _eastward_and_northward(start: Place, end: Place) -> list[Values]:
    chord = _chord(start, end)
    return [_dot(axis, chord) for axis in _east_and_north(start)]


def _course(start: Place, end: Place) -> tuple[Values, Vector, Values]:
    """The angle between two places, a level vector that points the way, and its length."""
    cosine = _dot(start, end)
    # Either chord shows the way, and the shorter is the more exact.
    chord = _chord(start, end, jnp.where(cosine < 0, -1, 1))
    chord = [
        part + jnp.where(cosine < 0, nudge, 0) for part, nudge in zip(chord, _NUDGE, strict=True)
    ]
    rise = _dot(start, chord)
    way = [chord[axis] - rise * start[axis] for axis in range(3)]
    sine = jnp.sqrt(_dot(way, way))
    return atan2(sine, cosine), way, sine


def _travel(start: Place, angle: Any, way: Vector, length: Values) -> Any:
    """The six rows of the place that is `angle` from `start`, along a level vector."""
    sin_half, cos_half = sincos(jnp.asarray(angle, length.dtype) / 2)
    along = 2 * sin_half * cos_half / jnp.where(length > 0, length, 1)
    inward = jnp.where(length > 0, 2 * sin_half * sin_half, 0)
    steps = [start[axis + 3] + (along * way[axis] - inward * start[axis]) for axis in range(3)]
    sums = [start[axis] + steps[axis] for axis in range(3)]
    return sums + [steps[axis] - (sums[axis] - start[axis]) for axis in range(3)]
