"""Where followers start: near their slots, and clear of each other if `safe_start` asks."""

from collections.abc import Sequence
from itertools import combinations

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.core import random
from target_gym.core.types import Scalar
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.geometry import Vector, distance
from target_gym.flight.params import PatrolParams
from target_gym.flight.slots import Offset, in_lead_axes, in_world_axes
from target_gym.flight.task import real


def spawn_positions(
    key: PRNGKeyArray, lead: Aircraft, slots: Sequence[Offset], params: PatrolParams
) -> list[Vector]:
    """Each follower's slot, plus noise along the world axes."""
    noise = random.sample_normals(key, 3 * len(slots))
    scale = real(params.follower_spawn_noise)
    scatter = [
        Vector(*noise[3 * index : 3 * index + 3]).times(scale) for index in range(len(slots))
    ]
    stations = [in_world_axes(slot, lead) for slot in slots]
    if params.safe_start:
        scatter = _made_safe(scatter, stations, lead, params)
    return [lead.position.plus(a.plus(b)) for a, b in zip(stations, scatter, strict=True)]


def _made_safe(
    scatter: list[Vector], stations: list[Vector], lead: Aircraft, params: PatrolParams
) -> list[Vector]:
    """Pull the followers of an unsafe start towards their slots. A safe start is unchanged."""
    starts = [station.plus(offset) for station, offset in zip(stations, scatter, strict=True)]
    clearance = 2 * params.min_separation
    furthest = params.max_slot_error / 2

    unsafe = _least_gap(starts) < clearance
    for offset in scatter:
        unsafe |= distance(offset) > furthest
    for a, b in combinations(range(len(starts)), 2):
        meant = in_lead_axes(stations[a].minus(stations[b]), lead).right
        swapped = meant * in_lead_axes(starts[a].minus(starts[b]), lead).right < 0
        # Only wingmen of one rank have to cross each other's path to swap back.
        unsafe |= swapped & (a // 2 == b // 2)

    radius = jnp.clip((_least_gap(stations) - clearance) / 2, 0.0, furthest)
    shares = [jnp.where(unsafe, jnp.minimum(radius / distance(one), 1.0), 1.0) for one in scatter]
    return [offset.times(share) for offset, share in zip(scatter, shares, strict=True)]


def _least_gap(from_lead: list[Vector]) -> Scalar:
    gaps = [*from_lead, *(a.minus(b) for a, b in combinations(from_lead, 2))]
    return jnp.min(jnp.stack([distance(gap) for gap in gaps]))
