"""An `Order` from plain values, any of which may be traced."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from target_gym.scenario import areas
from target_gym.scenario.geometry import from_degrees
from target_gym.scenario.orders import Order, Verb
from target_gym.scenario.state import Capacities, Duty, Missions
from target_gym.scenario.tables import NONE


def make_order(
    sizes: Capacities,
    verb: ArrayLike,
    *,
    unit: ArrayLike = NONE,
    target: ArrayLike = NONE,
    store: ArrayLike = NONE,
    quantity: ArrayLike = 1,
    route: Any = (),
    mission: ArrayLike = NONE,
    side: ArrayLike = 0,
    members: Any = (),
    targets: Any = (),
    area: Any = (),
) -> Order:
    """`route` and `area` hold `[latitude, longitude]` pairs. A mission with an area is a patrol."""
    route, area = (jnp.asarray(points, float).reshape(-1, 2) for points in (route, area))
    if 0 < len(area) < areas.LEAST_CORNERS:
        raise ValueError(f"An area needs at least {areas.LEAST_CORNERS} points, got {len(area)}.")
    waypoints = _padded("waypoints", route, 1 + sizes.waypoints, 0)
    corners = _padded("corners", area, sizes.corners, area[-1] if len(area) else 0)
    return Order(
        verb=_whole(verb),
        unit=_whole(unit),
        target=_whole(target),
        store=_whole(store),
        quantity=_whole(jnp.where(verb == Verb.MOVE, len(route), quantity)),
        route=from_degrees(waypoints[:, 0], waypoints[:, 1], route.dtype),
        mission=Missions(
            duty=_whole(Duty.PATROL if len(area) else Duty.STRIKE),
            number=_whole(mission),
            active=jnp.array(True),
            side=_whole(side),
            members=_padded("members", _whole(members), sizes.members, NONE),
            targets=_padded("targets", _whole(targets), sizes.targets, NONE),
            area=corners.T,
            corners=_whole(len(area)),
        ),
    )


def _whole(numbers: Any) -> Array:
    return jnp.asarray(numbers, jnp.int32)


def _padded(capacity: str, rows: Array, size: int, fill: ArrayLike) -> Array:
    if len(rows) > size:
        raise ValueError(f"There is room for {size} {capacity}, got {len(rows)}: load with more.")
    return jnp.full((size, *rows.shape[1:]), fill, rows.dtype).at[: len(rows)].set(rows)
