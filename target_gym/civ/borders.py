"""Whose land each tile is."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from target_gym.civ.arrays import read
from target_gym.civ.grid import CITY_RADIUS_SQ
from target_gym.civ.state import Nation, World
from target_gym.core.fusion import stored

_REACH_SQ, _MOST_GROWTH = 17, 26


def redraw(world: World) -> World:
    """A tile goes to the city that pulls hardest, unless a city of its owner's is close by."""
    grid, tiles, nations = world.grid, world.tiles, world.nations

    def pull(nation: Nation) -> Float[Array, " places"]:
        cities, is_held = nation.cities, tiles.owner == nation.seat
        continents = read(world.continent, cities.spot)
        strongest = jnp.zeros(grid.size, jnp.float32)
        for slot in range(
            len(cities.id)
        ):  # unrolled, since a reduction over cities is not vectorised
            size, distance_sq = cities.size[slot], grid.distance_sq(cities.place[slot], grid.places)
            reaches = distance_sq <= _REACH_SQ + jnp.minimum(size, _MOST_GROWTH)
            reaches &= continents[slot] == world.continent
            strength = jnp.float32((size + 2) ** 2) / jnp.float32(jnp.maximum(distance_sq, 1))
            strength = jnp.where(is_held & (distance_sq <= CITY_RADIUS_SQ), 1e9, reaches * strength)
            strongest = jnp.maximum(strongest, cities.exists[slot] * strength)
        return strongest

    owner, strongest = jnp.int32(-1), jnp.float32(0)
    for seat, own in zip(nations.seat, stored(jax.vmap(pull)(nations)), strict=True):
        owner, strongest = jnp.where(own > strongest, seat, owner), jnp.maximum(own, strongest)
    return world.replace(tiles=tiles.with_(owner=owner))
