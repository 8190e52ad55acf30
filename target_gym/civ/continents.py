"""The land that a player knows to be connected to its capital."""

import jax.numpy as jnp

from target_gym.civ.arrays import Flags, read, some
from target_gym.civ.state import PlaceFlags, World
from target_gym.core.loops import repeat_while


def update_home_continent(world: World) -> World:
    """Flood-fill the known land from the capital, without reading `world.continent`.

    Land never becomes water, so the fill resumes from the last result while that has the capital.
    """
    grid, own, is_land = world.grid, world.own, world.own.memory.tiles.is_land

    def dilate_region(carry: tuple[Flags, PlaceFlags]) -> tuple[Flags, PlaceFlags]:
        dilated = grid.near(carry[1]) & is_land
        return some(dilated != carry[1]), dilated

    previous = own.tracking.home_continent
    seed = (previous & read(previous, own.capital)) | (grid.places == own.capital)
    _, filled = repeat_while(lambda carry: carry[0], dilate_region, (jnp.asarray(True), seed))
    return world.with_own(tracking=own.tracking.replace(home_continent=filled))
