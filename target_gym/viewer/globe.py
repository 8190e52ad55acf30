"""The sphere on a plane, by the stereographic projection: angles are true, and circles stay round.

A point of the plane is east + i north, in nautical miles at the centre.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from target_gym.scenario.geometry import (
    EARTH_RADIUS_KM,
    KM_PER_NM,
    from_degrees,
    to_degrees,
    wrap_longitude,
)
from target_gym.viewer.canvas import Points

Degrees = Float[np.ndarray, "*points"]
Vectors = Float[np.ndarray, "3 ..."]

_DIAMETER_NM = 2 * EARTH_RADIUS_KM / KM_PER_NM
HEMISPHERE_NM = _DIAMETER_NM  # how far on the plane a quarter of a great circle reaches
_GRID_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30)
_GRID_LINES = 16


class Projection:
    """About a latitude and a longitude."""

    def __init__(self, latitude: float, longitude: float) -> None:
        self._longitude = longitude
        up, north = _vectors([latitude, latitude + 90], [longitude, longitude]).T
        self._axes = np.array([np.cross(north, up), north, up])

    @classmethod
    def around(cls, points: Sequence[Sequence[float]]) -> Self:
        """About the middle of some [latitude, longitude] pairs."""
        total = _vectors(*np.reshape(points, (-1, 2)).T).sum(axis=1)
        return cls(*_degrees(total))

    def to_plane(self, latitude: Any, longitude: Any) -> Points:
        east, north, up = np.tensordot(self._axes, _vectors(latitude, longitude), 1)
        return (east + 1j * north) * (_DIAMETER_NM / np.maximum(1 + up, 1e-6))

    def to_globe(self, points: Points) -> tuple[Degrees, Degrees]:
        flat = points / _DIAMETER_NM
        local = np.array([2 * flat.real, 2 * flat.imag, 1 - abs(flat) ** 2])
        return _degrees(np.tensordot(self._axes.T, local, 1))

    def north(self, latitude: Any, longitude: Any) -> Points:
        """The unit vector that points north there."""
        latitude = np.minimum(latitude, 90 - 1e-4)
        step = self.to_plane(latitude + 1e-4, longitude) - self.to_plane(latitude, longitude)
        return np.exp(1j * np.angle(step))

    def grid(self, corners: Points) -> list[tuple[str, Points]]:
        """Named parallels and meridians that cover a rectangle, given anticlockwise."""
        across, up = np.meshgrid(*2 * [np.linspace(0, 1, 21)])
        mesh = corners[0] + across * (corners[1] - corners[0]) + up * (corners[3] - corners[0])
        latitude, longitude = self.to_globe(mesh)
        longitude = wrap_longitude(longitude - self._longitude) + self._longitude

        def spaced(values: Degrees) -> tuple[Degrees, Degrees]:
            fine = (step for step in _GRID_STEPS if np.ptp(values) / step <= _GRID_LINES)
            step = next(fine, _GRID_STEPS[-1])
            ticks = step * np.arange(values.min() // step, values.max() // step + 2)
            return ticks.round(2), np.linspace(ticks[0], ticks[-1], 61)

        (parallels, northward), (meridians, eastward) = spaced(latitude), spaced(longitude)
        northward, meridians = northward.clip(-90, 90), np.unique(wrap_longitude(meridians))
        return [
            *((_named(at, "NS"), self.to_plane(at, eastward)) for at in parallels if abs(at) < 90),
            *((_named(at, "EW"), self.to_plane(northward, at)) for at in meridians),
        ]


def rings(middles: Points, radius_nm: Float[np.ndarray, "*points"]) -> tuple[Points, np.ndarray]:
    """The centre and radius on the plane of circles on the sphere. NaN for one inside out."""
    angle, spread = np.arctan(abs(middles) / _DIAMETER_NM), radius_nm / _DIAMETER_NM
    near, far = (_DIAMETER_NM * np.tan(angle + way * spread) for way in (-1, 1))
    radius = np.where(angle + spread < math.pi / 2, (far - near) / 2, np.nan)
    return np.exp(1j * np.angle(middles)) * (near + far) / 2, radius


def _vectors(latitude: Any, longitude: Any) -> Vectors:
    both = np.array(np.broadcast_arrays(latitude, longitude), float)
    return from_degrees(both[0], both[1], float)[:3]


def _degrees(vectors: Vectors) -> tuple[Any, Any]:
    return to_degrees(np.concatenate([vectors, np.zeros_like(vectors)]))


def _named(degrees: float, sides: str) -> str:
    return f"{abs(degrees):g}°{sides[int(degrees < 0)] if abs(degrees) % 180 else ''}"
