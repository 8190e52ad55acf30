"""Random maps, many at a time, on the host."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage, sparse

from target_gym.civ import sites
from target_gym.civ.grid import CITY_TILES, DIRECTIONS, Grid
from target_gym.civ.ruleset import TERRAINS, Extra
from target_gym.civ.tiles import Tile, bits_of

Planes = Int[np.ndarray, "maps places"]
Areas = Bool[np.ndarray, "maps places"]
Scores = Float[np.ndarray, "maps places"] | Any

_LARGEST_LAKE = 14
_HUT_SHARE = 0.01  # of the land, as is the next
_RIVER_SHARE, _LONGEST_RIVER = 0.1, 12


class Maps(NamedTuple):
    tiles: Tile
    continent: Planes  # from 1; water has that of the land beside it, or 0
    site: Planes  # see `sites.site_values`
    area: Planes  # the worth of all 21 tiles
    habitable: Areas
    mainland: Areas  # the habitable part of the largest continent
    sea: Areas  # the largest body of water


def make_maps(
    rng: np.random.Generator, grid: Grid, count: int, poverty: int = 0, scale: float = 3.0
) -> Maps:
    """Half of each is land. `poverty`, from -1 to 1, dries grassland and thins resources.

    A smaller `scale` breaks the land into more parts.
    """
    height = _noise(rng, grid, count, scale) + 0.4 * _noise(rng, grid, count, 1.0)
    is_land = height > np.median(height, axis=1, keepdims=True)
    bodies, sizes = _bodies(grid, is_land)
    coast = beside(grid, is_land * bodies, DIRECTIONS).max(-1)
    water = np.where(coast > 0, TERRAINS.row("Ocean"), TERRAINS.row("Deep Ocean"))
    water = np.where(sizes <= _LARGEST_LAKE, TERRAINS.row("Lake"), water)
    terrain = np.where(is_land, _land(rng, grid, height, is_land, poverty), water)

    rivers = _top(_flow(grid, height, is_land), is_land, round(_RIVER_SHARE * grid.size / 2))
    resource = _resources(rng, terrain, 0.1 - 0.04 * poverty)
    tiles = Tile.of(terrain, resource=resource).with_(extras=rivers * bits_of(Extra.RIVER))
    with jax.ensure_compile_time_eval():
        site, area, habitable = jax.device_get(_surveyed(grid, tiles))

    def largest(among: Areas) -> Areas:
        return bodies == np.take_along_axis(bodies, pick(sizes, among)[:, None], axis=1)

    continent = np.where(is_land, bodies, coast).astype(np.int16)
    mainland = habitable & largest(is_land)
    return Maps(tiles, continent, site, area, habitable, mainland, largest(~is_land))


def with_huts(rng: np.random.Generator, maps: Maps, allowed: Areas) -> Maps:
    count = round(_HUT_SHARE * allowed.shape[1] / 2)
    huts = _top(rng.random(allowed.shape), allowed & maps.habitable, count)
    return maps._replace(
        tiles=maps.tiles.with_(extras=maps.tiles.extras | huts * bits_of(Extra.HUT))
    )


def pick(scores: Scores, allowed: Areas) -> Int[np.ndarray, " maps"]:
    """The best allowed place of each map."""
    return np.where(allowed, scores, -np.inf).argmax(1).astype(np.int32)


def percentile(values: Planes, among: Areas, share: float) -> Int[np.ndarray, " maps"]:
    """The least value that this share of the places do not exceed."""
    ordered = np.sort(np.where(among, values, values.max()), axis=1)
    return ordered[np.arange(len(values)), np.ceil(share * among.sum(1)).astype(int) - 1]


@partial(jax.jit, static_argnums=0)
def _surveyed(grid: Grid, tiles: Tile) -> tuple[Any, Any, Any]:
    worths = sites.worth(tiles)
    area = sum(grid.shifted(worths, CITY_TILES, 0))
    return sites.site_values(grid, worths), area, sites.can_hold_city(tiles)


def _noise(rng: np.random.Generator, grid: Grid, count: int, scale: float) -> Scores:
    white = rng.standard_normal((count, *grid), np.float32)
    smooth = ndimage.gaussian_filter(white, scale, mode=("wrap", "reflect"), axes=(1, 2))
    return smooth.reshape(count, -1) / smooth.std((1, 2))[:, None]


def beside(grid: Grid, planes: Any, offsets: Any) -> Any:
    """The values at each offset, along a new last axis. Off the map, a place's own."""
    return planes[:, _neighbours(grid, offsets)]


def _neighbours(grid: Grid, offsets: Any) -> Int[np.ndarray, "places offsets"]:
    places = grid.around(grid.places, offsets)
    return np.where(places < grid.size, places, grid.places[:, None])


def _bodies(grid: Grid, is_land: Areas) -> tuple[Planes, Planes]:
    """The number, from 1, and the size of the body of land or water that each place is in."""
    maps, places, ways = np.nonzero(beside(grid, is_land, DIRECTIONS[:4]) == is_land[..., None])
    ends = maps * grid.size + [places, _neighbours(grid, DIRECTIONS[:4])[places, ways]]
    links = sparse.coo_array((np.ones(len(maps), bool), ends), (is_land.size, is_land.size))
    labels = sparse.csgraph.connected_components(links, directed=False)[1].reshape(is_land.shape)
    return labels - labels.min(1, keepdims=True) + 1, np.bincount(labels.ravel())[labels]


def _top(scores: Scores, among: Areas, count: int) -> Areas:
    scores = np.where(among, scores, -np.inf)
    return among & (scores >= np.partition(scores, -count, axis=1)[:, -count, None])


def _land(
    rng: np.random.Generator, grid: Grid, height: Scores, is_land: Areas, poverty: int
) -> Planes:
    """Each terrain in turn takes its share, in per cent, of the land that suits it best."""
    wet, rough = (_noise(rng, grid, len(height), scale) for scale in (1.2, 0.7))
    cold = abs(np.linspace(-3, 3, grid.height))[grid.places % grid.height] + 0.3 * rough
    wishes = {
        "Glacier": (7, cold),
        "Tundra": (3, cold),
        "Mountains": (8, height + rough),
        "Hills": (14, height + rough),
        "Jungle": (1, wet - cold),
        "Swamp": (6, wet - height),
        "Desert": (7 + 5 * poverty, -wet - cold / 2),
        "Forest": (18, wet + rough),
        "Grassland": (18 - 5 * poverty, wet),
    }
    terrain, left = np.full(height.shape, TERRAINS.row("Plains")), is_land.copy()
    for name, (share_pct, suitability) in wishes.items():
        taken = _top(suitability, left, round(share_pct * grid.size / 200))
        terrain[taken], left[taken] = TERRAINS.row(name), False
    return terrain


def _flow(grid: Grid, height: Scores, is_land: Areas) -> Scores:
    """The rain that passes through each place, when each drains to its lowest side."""
    sides = _neighbours(grid, CITY_TILES[:5])
    outlet = sides[grid.places, height[:, sides].argmin(-1)]
    drains = is_land & (outlet != grid.places)
    outlet = (outlet + grid.size * np.arange(len(height))[:, None]).ravel()
    flow = rain = 1 + 0.01 * height  # which breaks ties
    for _ in range(_LONGEST_RIVER):
        flow = rain + np.bincount(outlet, (drains * flow).ravel(), flow.size).reshape(flow.shape)
    return flow


def _resources(rng: np.random.Generator, terrain: Planes, share: float) -> Planes:
    # A terrain has two at most.
    options = np.array(
        [(own * 2 or [len(Extra) - 1] * 2)[:2] for own in TERRAINS.columns["resources"]]
    )
    chosen = options[terrain, rng.integers(2, size=terrain.shape)] - len(Extra) + 1
    return chosen * _top(rng.random(terrain.shape), chosen > 0, round(share * terrain.shape[1]))
