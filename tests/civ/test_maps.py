import numpy as np
import pytest
from scipy import ndimage

import target_gym as tg
from support import assert_equal
from target_gym.civ.grid import CITY_TILES, Grid
from target_gym.civ.maps import make_maps
from target_gym.civ.ruleset import TERRAINS, Extra
from target_gym.civ.sites import worth

GRID = Grid(32, 24)


@pytest.fixture(scope="module")
def maps():
    return make_maps(np.random.default_rng(0), GRID, 16)


def test_terrain_comes_in_its_shares(maps):
    terrain = maps.tiles.terrain
    is_land = ~TERRAINS["water"][terrain]
    shares = {
        "Grassland": 18,
        "Plains": 18,
        "Forest": 18,
        "Hills": 14,
        "Mountains": 8,
        "Desert": 7,
        "Glacier": 7,
        "Swamp": 6,
        "Tundra": 3,
        "Jungle": 1,
    }
    found = {name: round(100 * np.mean(terrain[is_land] == TERRAINS.row(name))) for name in shares}
    assert (is_land.mean(), found) == (0.5, shares)
    assert maps.tiles.has(Extra.RIVER)[is_land].mean() == pytest.approx(0.1, abs=0.005)
    assert (maps.tiles.resource > 0).mean() == pytest.approx(0.1, abs=0.005)


def test_continents_join_across_the_edge(maps):
    for terrain, continent in zip(maps.tiles.terrain, maps.continent, strict=True):
        is_land = np.tile(~TERRAINS["water"][terrain].reshape(GRID), (2, 1))
        labels, count = ndimage.label(is_land, np.ones((3, 3)))
        twice = np.tile(continent.reshape(GRID), (2, 1))
        assert all(len(set(twice[labels == n + 1])) == 1 for n in range(count))


def test_a_site_is_its_best_six_tiles(maps):
    worths = np.pad(worth(maps.tiles), [(0, 0), (0, 1)])
    around = worths[:, np.minimum(GRID.around(GRID.places, CITY_TILES), GRID.size)]
    assert_equal(maps.site, np.sort(around)[..., -6:].sum(-1))


def test_players_start_far_apart_on_one_continent():
    starts = tg.make("civ", pool_size=16)[1].starts
    homes = np.asarray(starts.sides.unit_place[:, :, 0])
    assert_equal(*np.take_along_axis(np.asarray(starts.continent), homes, 1).T)
    assert GRID.distance_sq(*homes.T).min() > 64
