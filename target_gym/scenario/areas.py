"""Patrol areas: polygons in the plane of latitude and longitude, for NumPy or JAX arrays.

An area is (latitude, longitude) by corner. Spare corners repeat the last one.
"""

from typing import Any

from target_gym.scenario.geometry import wrap_longitude

LEAST_CORNERS = 3


def contains(area: Any, latitude: Any, longitude: Any) -> Any:
    """Whether a point is inside: a line east from it crosses an odd number of edges."""
    xp = area.__array_namespace__()
    north = area[0] - latitude
    east = _eastings(area) - wrap_longitude(longitude - area[1, 0])
    next_north, next_east = xp.roll(north, -1, axis=0), xp.roll(east, -1, axis=0)
    straddles = (north > 0) != (next_north > 0)
    crosses = straddles & ((east * next_north > next_east * north) == (next_north > 0))
    return xp.sum(crosses, axis=0) % 2 == 1


def point_in_box(area: Any, up: Any, across: Any) -> tuple[Any, Any]:
    """The point at these shares of the height and the width of the box around an area."""

    def between(values: Any, share: Any) -> Any:
        return values.min(axis=0) + share * (values.max(axis=0) - values.min(axis=0))

    return between(area[0], up), wrap_longitude(area[1, 0] + between(_eastings(area), across))


def _eastings(area: Any) -> Any:
    return wrap_longitude(area[1] - area[1, 0])
