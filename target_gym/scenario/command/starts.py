"""Moving units about before an episode, so that no two start alike."""

import jax.numpy as jnp
from jaxtyping import ArrayLike, PRNGKeyArray

from target_gym.core import random
from target_gym.scenario.geometry import KM_PER_NM, Place, Values, bearing, distance, project
from target_gym.scenario.state import State, Status
from target_gym.scenario.tables import numbered

_GOLDEN_ANGLE = 137.5  # degrees; any run of its multiples is well spread


def scattered(key: PRNGKeyArray, world: State, radius_nm: Values) -> State:
    """Each unit is anywhere in a disc about its place, with the same route.

    Hangared aircraft face different ways instead. Alike in all else, they would act alike for ever.
    """
    units, draws = world.units, 2 * numbered(world.capacities.units)
    outward, heading = random.uniform(key, 0, 1, jnp.stack([draws, draws + 1]))
    moved = project(units.place, KM_PER_NM * radius_nm * jnp.sqrt(outward), 360 * heading)
    fanned = (360 * heading[0] + _GOLDEN_ANGLE * numbered(len(heading))) % 360
    hangared = units.status == Status.HANGARED
    return world.with_units(
        place=jnp.where(units.active & (radius_nm > 0), moved, units.place),
        heading=jnp.where(hangared & (radius_nm > 0), fanned, units.heading),
    )


def swung(world: State, centre: Place, degrees: ArrayLike, further_nm: ArrayLike = 0.0) -> State:
    """Units that have no route, turned clockwise about `centre` and moved away from it."""
    units, centre = world.units, centre[:, None]
    km = distance(centre, units.place) + KM_PER_NM * jnp.asarray(further_nm)
    moved = project(centre, km, bearing(centre, units.place) + degrees)
    changed = (jnp.asarray(degrees) != 0) | (jnp.asarray(further_nm) != 0)
    return world.with_units(
        place=jnp.where(changed, moved, units.place), heading=(units.heading + degrees) % 360
    )
