"""Changing and reading routes."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from target_gym.core.types import Count, Flag
from target_gym.scenario.geometry import Place
from target_gym.scenario.state import Routes
from target_gym.scenario.tables import NONE, Mask, Rows, numbered, pick, put


def head_for(routes: Routes, who: Mask, place: Place) -> Routes:
    """Make each route a single point."""
    return routes.replace(
        length=jnp.where(who, 1, routes.length), next=jnp.where(who, place, routes.next)
    )


def clear(routes: Routes, who: Mask) -> Routes:
    return routes.replace(length=jnp.where(who, 0, routes.length))


def assign(routes: Routes, unit: Count, points: Float[Array, "6 points"], length: Count) -> Routes:
    """Replace one unit's route. `points` is as long as a route can be."""
    route = Routes(
        length=length, next=points[:, 0], later=points[:, 1:], ring_start=jnp.zeros_like(length)
    )
    return put(routes, unit, route)


def drop_first(routes: Routes, who: Mask) -> Routes:
    second = _later(routes, numbered(len(who)), routes.ring_start)
    return routes.replace(
        length=routes.length - who,
        next=jnp.where(who, second, routes.next),
        ring_start=_in_ring(routes, routes.ring_start + who),
    )


def last_point(routes: Routes, unit: Rows) -> Place:
    """The end of a route that is not empty."""
    length = pick(routes.length, unit)
    last = _later(routes, unit, _in_ring(routes, pick(routes.ring_start, unit) + length - 2))
    return jnp.where(length > 1, last, pick(routes.next, unit))


def append(routes: Routes, unit: Count, place: Place) -> tuple[Routes, Flag]:
    """Add a point to one unit's route. A full one loses its last point, and the flag says so."""
    length = pick(routes.length, unit)
    full = (unit != NONE) & (length > routes.later.shape[1])
    length = length - full
    position = _in_ring(routes, pick(routes.ring_start, unit) + length - 1)
    later = routes.later.at[:, position, jnp.where(length > 0, unit, NONE)]
    extended = routes.replace(
        length=put(routes.length, unit, length + 1),
        next=put(routes.next, jnp.where(length > 0, NONE, unit), place),
        later=later.set(place, mode="drop", wrap_negative_indices=False),
    )
    return extended, full


def _later(routes: Routes, unit: Rows, position: Rows) -> Place:
    return routes.later.at[:, position, unit].get(mode="clip", wrap_negative_indices=False)


def _in_ring(routes: Routes, position: Rows) -> Rows:
    size = routes.later.shape[1]
    return jnp.where(position < size, position, position - size)
