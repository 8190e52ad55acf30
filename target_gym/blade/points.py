"""Points, as files hold them, to and from the engine's places."""

from collections.abc import Sequence

import numpy as np

from target_gym.scenario.blank import float_type
from target_gym.scenario.geometry import from_degrees, to_degrees

Point = tuple[float, float]

_DECIMALS = 11  # a micrometre, and coarser than a place's rounding: 10.4 comes back as 10.4


def to_places(points: Sequence[Sequence[float]]) -> np.ndarray:
    latitudes, longitudes = np.array(points, float).reshape(-1, 2).T
    return from_degrees(latitudes, longitudes, float_type())


def to_points(places: np.ndarray) -> list[Point]:
    latitudes, longitudes = np.round(to_degrees(places.astype(float)), _DECIMALS).tolist()
    return list(zip(latitudes, longitudes, strict=True))
