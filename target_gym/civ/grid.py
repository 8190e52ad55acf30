"""The map's geometry. A place is `x * height + y`; x wraps, and y does not."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Shaped

from target_gym.civ.arrays import NOWHERE, Ints, divided
from target_gym.core.fusion import stored

Plane = Shaped[Array, "... places"]

# NW, N, NE, W, E, SW, S, SE
DIRECTIONS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y], np.int32)
HERE = 8  # as a direction
WAYS = np.arange(HERE + 1, dtype=np.int32)[:, None]  # every direction, for every unit
CITY_RADIUS_SQ = 5
_SQUARE = sorted((x * x + y * y, x, y) for x in range(-2, 3) for y in range(-2, 3))
# A city's 21 tiles, nearest first: its own, four at its sides, four at its corners, and so on.
CITY_TILES = np.array([(x, y) for size, x, y in _SQUARE if size <= CITY_RADIUS_SQ], np.int32)


class Grid(NamedTuple):
    width: int
    height: int

    @property
    def size(self) -> int:
        return self.width * self.height

    @property
    def places(self) -> Ints:
        return np.arange(self.size, dtype=np.int32)

    def xy(self, place: Ints) -> tuple[Ints, Ints]:
        return divided(place, self.height)

    def moved(self, place: Ints, dx: Ints, dy: Ints) -> Ints:
        """The place at an offset, or `NOWHERE` off the map."""
        y = self.xy(place)[1] + dy
        is_inside = (y >= 0) & (y < self.height) & (place < self.size)
        _, target = divided(place + (self.size + dx * self.height + dy), self.size)
        return is_inside * (target - NOWHERE) + NOWHERE

    def around(self, place: Ints, offsets: Ints) -> Ints:
        """The places at each of some offsets, along a new last axis."""
        return self.moved(place[..., None], *offsets.T)

    def towards(self, place: Ints, direction: Ints) -> Ints:
        # Of a 3 x 3 square, which has the place in its middle.
        cell = direction + (direction > 3) - np.int32(5) * (direction == HERE)
        row, column = divided(cell, 3)
        return self.moved(place, column - 1, row - 1)

    def apart(self, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        """How far apart two places are in x and in y, the short way round."""
        (ax, ay), (bx, by) = self.xy(a), self.xy(b)
        dx = abs(ax - bx)
        return dx + (2 * dx > self.width) * (self.width - 2 * dx), abs(ay - by)

    def distance(self, a: Ints, b: Ints) -> Ints:
        return jnp.maximum(*self.apart(a, b))

    def steps(self, a: Ints, b: Ints) -> Ints:
        return jnp.add(*self.apart(a, b))

    def distance_sq(self, a: Ints, b: Ints) -> Ints:
        dx, dy = self.apart(a, b)
        return dx * dx + dy * dy

    def marked(self, places: Ints, values: Any, empty: Any = 0) -> Plane:
        """A plane of the largest value at each place."""
        plane = jnp.full(self.size, empty, jnp.result_type(values))
        values = jnp.broadcast_to(values, places.shape)
        return plane.at[places.ravel()].max(values.ravel(), mode="drop")

    def shifted(self, plane: Plane, offsets: Any, empty: Any) -> list[Plane]:
        """For each offset, what lies that far from each place, or `empty` off the map."""
        steps = [int(dx * self.height + dy) for dx, dy in offsets]
        margin, y = max(map(abs, steps)), self.places % self.height
        wide = stored(jnp.concatenate([plane[..., -margin:], plane, plane[..., :margin]], -1))
        parts = [wide[..., margin + step : margin + step + self.size] for step in steps]
        return [
            jnp.where((y + dy >= 0) & (y + dy < self.height), part, empty) if dy else part
            for part, (_, dy) in zip(parts, offsets, strict=True)
        ]

    def swept(
        self, plane: Plane, reach: int, combine: Callable[..., Plane], empty: Any, term: Any = None
    ) -> Plane:
        """Each place's square of `reach` tiles each way, combined in x and then in y.

        Past a reach of 1, `term(values, offset)` may change the values that come from an offset.
        """
        if reach == 1:  # so few that one pass is quicker
            return stored(reduce(combine, self.shifted(plane, CITY_TILES[:9], empty)))
        line = range(-reach, reach + 1)
        for offsets in ([(n, 0) for n in line], [(0, n) for n in line]):
            parts = self.shifted(plane, offsets, empty)
            plane = stored(reduce(combine, map(term, parts, line) if term else parts))
        return plane

    def near(self, plane: Plane, reach: int = 1) -> Plane:
        """Whether any place within a distance of `reach` is set."""
        return self.swept(plane, reach, jnp.logical_or, False)
