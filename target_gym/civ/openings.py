"""Pools of starts for the full game, and the parts from which any start is made."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np

from target_gym.civ.bits import Bits
from target_gym.civ.grid import Grid
from target_gym.civ.maps import Maps, make_maps, percentile, pick, with_huts
from target_gym.civ.ruleset import DESPOTISM, UNITS
from target_gym.civ.start import Side, Start
from target_gym.civ.state import Sizes

_FIRST_UNITS = ("Settlers", "Settlers", "Workers", "Workers", "Explorer")
_GOOD_SITE = 0.7  # of a map's sites are no better


def full_games(rng: np.random.Generator, sizes: Sizes, count: int, shared_continent: bool) -> Start:
    """The players start on good sites, far apart."""
    grid, maps = sizes.grid, make_maps(rng, sizes.grid, count)
    allowed = maps.mainland if shared_continent else maps.habitable
    is_good = allowed & (maps.site >= percentile(maps.site, allowed, _GOOD_SITE)[:, None])
    homes = [pick(rng.random(is_good.shape), is_good)]
    for turn in range(sizes.players):
        spacing = np.min([distances_sq(grid, home) for home in homes], axis=0)
        # The random first pick serves only to find an end of the land.
        homes = [
            *homes[: turn * len(homes)],
            pick(spacing + 1e3 * (is_good & (spacing > 8)), allowed),
        ]
    kinds = np.array([UNITS.row(name) for name in _FIRST_UNITS])
    is_bare = np.min([distances_sq(grid, home) for home in homes], axis=0) > 0
    maps = with_huts(rng, maps, is_bare)
    return pool(maps, [side(count, kinds, home[:, None]) for home in homes], is_skirmish=False)


def distances_sq(grid: Grid, places: Any) -> Any:
    """From a place on each map, to every place."""
    return grid.distance_sq(places[:, None], grid.places)


def side(
    count: int,
    unit_kind: Any,
    unit_place: Any,
    city_place: Any = None,
    city_size: int = 1,
    buildings: Iterable[int] = (),
    item: int = -1,
    techs: Bits | None = None,
    government: int = DESPOTISM,
    has_embassies: bool = False,
) -> Side:
    """One seat of each of `count` starts, with one city at most."""

    def each(values: Any, *shape: int) -> Any:
        return jax.tree.map(lambda x: np.broadcast_to(x, (count, *shape)), values)

    units, cities = np.shape(unit_kind)[-1], int(city_place is not None)
    return Side(
        unit_kind=each(np.int32(unit_kind), units),
        unit_place=each(np.int32(unit_place), units),
        city_place=each(np.int32(np.reshape(city_place if cities else 0, (-1, 1))), cities),
        city_size=each(np.int32(city_size), cities),
        buildings=each(Bits.of(buildings), cities),
        item=each(np.int32(item), cities),
        techs=each(techs or Bits.of([0])),
        government=each(np.int32(government)),
        has_embassies=each(np.bool_(has_embassies)),
    )


def pool(maps: Maps, sides: Sequence[Side], is_skirmish: bool) -> Start:
    return Start(
        tiles=maps.tiles,
        continent=maps.continent,  # type: ignore[arg-type]
        sides=jax.tree.map(lambda *seats: np.stack(seats, axis=1), *sides),
        is_skirmish=np.full(len(maps.continent), is_skirmish),  # type: ignore[arg-type]
    )
