"""What land is worth, in fifths: 2 for a food or a shield, and 1 for a trade."""

import jax.numpy as jnp

from target_gym.civ.arrays import Flags, Ints
from target_gym.civ.grid import CITY_TILES, Grid, Plane
from target_gym.civ.ruleset import TERRAINS, Extra
from target_gym.civ.tiles import GROUND, Tile

_COUNTED = 6  # of a site's tiles
_COUNTS_PER_WORD, _COUNT_BITS = 6, 5


def worth(tile: Tile) -> Ints:
    """With nothing built on it."""
    return GROUND.worth(tile.terrain, tile.resource) + tile.has(Extra.RIVER)


def can_hold_city(tile: Tile) -> Flags:
    return tile.is_land & (tile.terrain != TERRAINS.row("Glacier"))


def site_values(grid: Grid, worths: Plane) -> Plane:
    """The sum of the best 6 of each place's 21 tiles.

    It is the sum, over each level of worth, of the number of tiles that reach it, up to 6. That
    needs no sort, and a word holds the counts of six levels.
    """
    value, shifts = jnp.zeros_like(worths), range(0, _COUNTS_PER_WORD * _COUNT_BITS, _COUNT_BITS)
    for lowest in (0, _COUNTS_PER_WORD):
        ones: Ints = sum(jnp.int32(worths > lowest + n) << shift for n, shift in enumerate(shifts))
        counts: Ints = sum(grid.shifted(ones, CITY_TILES, 0))
        value += sum(jnp.minimum((counts >> shift) % 2**_COUNT_BITS, _COUNTED) for shift in shifts)
    return value
