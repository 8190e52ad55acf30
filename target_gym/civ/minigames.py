"""The starts of the mini-games."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from target_gym.civ.bits import Bits
from target_gym.civ.grid import DIRECTIONS, Grid
from target_gym.civ.maps import Maps, beside, make_maps, percentile, pick
from target_gym.civ.missions import FIFTHS, Aim, Mission
from target_gym.civ.openings import distances_sq, pool, side
from target_gym.civ.research import LINEAGE
from target_gym.civ.ruleset import (
    DEMOCRACY,
    IMPROVEMENTS,
    NEVER,
    PALACE,
    TECHS,
    TERRAINS,
    UNITS,
    Extra,
)
from target_gym.civ.start import Side, Start
from target_gym.civ.tiles import bits_of
from target_gym.core.batching import rows_of

_LARGEST_ARMY = 30
_GOAL_SHARE = 0.8  # of a map's sites are no better than the goal
_SHORTFALL = (6, 10, 14)  # by level, the fifths of worth that the workers have to add
_ODDS = ((0.5, 0.9), (0.9, 1.1), (1.1, 2.0))  # by level, the range of their army over ours
_FRONT_SQ = 36  # how far apart two armies start, where the land allows
_ISLAND_SCALE = 1.2
_LONGEST_VOYAGE = 6  # tiles, which leaves time to land and found a city at the hardest level
_OUR_TECHS = (5, 3, 1)  # by level, how many we know besides those that they need
_DEEPEST_LINEAGE = 6
_METROPOLIS = (
    *("Palace", "Aqueduct", "Sewer System", "Granary", "Temple", "Cathedral", "Colosseum"),
    *("Courthouse", "Library", "University", "Marketplace", "Bank", "Factory", "City Walls"),
)


@dataclasses.dataclass(frozen=True)
class Draw:
    """What a pool of one mini-game is drawn with. `level` is 0, 1 or 2."""

    rng: np.random.Generator
    grid: Grid
    maps: Maps
    level: int

    @property
    def count(self) -> int:
        return len(self.maps.continent)

    def anywhere(self) -> Any:
        return pick(self.rng.random(self.maps.site.shape), self.maps.mainland)

    def side(
        self, kinds: Any = (), places: Any = 0, city: Any = 0, size: int = 0, **rest: Any
    ) -> Side:
        """All mini-games have tables of one length, so that they share compiled code."""
        kinds = np.broadcast_to(kinds, (self.count, np.shape(kinds)[-1]))
        kinds = np.pad(kinds, [(0, 0), (0, _LARGEST_ARMY - kinds.shape[1])], constant_values=-1)
        return side(self.count, kinds, places, city, size, **rest)


Setting = tuple[Maps, list[Side], Any]  # and the goal


class MiniGame(NamedTuple):
    aim: Aim
    setting: Callable[[Draw], Setting]
    turns: tuple[int, int, int] = (30, 30, 30)  # by level

    @property
    def is_battle(self) -> bool:
        return self.aim >= Aim.DEFEAT

    def starts(
        self, rng: np.random.Generator, grid: Grid, count: int, level: int
    ) -> tuple[Start, Mission]:
        maps = make_maps(rng, grid, count, poverty=0 if self.is_battle else level - 1)
        maps, sides, goal = self.setting(Draw(rng, grid, maps, level))
        continent = maps.continent[np.arange(count), sides[0].city_place[:, 0]]
        mission = Mission(*(np.full(count, x, np.int32) for x in (self.aim, goal, continent)))
        return pool(maps, sides, is_skirmish=True), mission


def _build_city(draw: Draw) -> Setting:
    ours = draw.side([UNITS.row("Settlers")], draw.anywhere()[:, None])
    goal = percentile(draw.maps.site, draw.maps.habitable, _GOAL_SHARE)
    return draw.maps, [ours, draw.side()], goal


def _build_infra(draw: Draw) -> Setting:
    maps = draw.maps
    goal = percentile(maps.area, maps.habitable, _GOAL_SHARE)
    shortfall = goal[:, None] - maps.area
    # The city's own Road may add a fifth.
    city = pick(-abs(shortfall - _SHORTFALL[draw.level]), maps.habitable & (shortfall > 1))
    workers = np.where(
        np.arange(4) <= draw.rng.integers(4, size=(draw.count, 1)), UNITS.row("Workers"), -1
    )
    return maps, [draw.side(workers, city[:, None], city, 1, buildings=[PALACE]), draw.side()], goal


def _build_wonder(draw: Draw) -> Setting:
    """All land has roads, and is irrigated or mined, as the city's size needs."""
    maps, terrain = draw.maps, draw.maps.tiles.terrain
    is_mined = TERRAINS["mine_shield"] * ~TERRAINS["oil"] > 0
    works = np.where(
        is_mined, bits_of(Extra.MINE), (TERRAINS["irrigation_time"] > 0) * bits_of(Extra.IRRIGATION)
    )
    works |= ~TERRAINS["water"] * bits_of(Extra.ROAD)
    buildings = [IMPROVEMENTS.row(name) for name in _METROPOLIS]
    wonder = IMPROVEMENTS.row("United Nations")
    needed = [*IMPROVEMENTS["tech"][[*buildings, wonder]], TECHS.row("Democracy")]
    techs = Bits.where(
        np.asarray(jax.tree.map(lambda x: x[needed], LINEAGE).flags(len(TECHS))).any(0)
    )
    city = pick(maps.area, maps.habitable)
    ours = draw.side(
        city=city, size=13, buildings=buildings, item=wonder, techs=techs, government=DEMOCRACY
    )
    maps = maps._replace(tiles=maps.tiles.with_(extras=maps.tiles.extras | works[terrain]))
    return maps, [ours, draw.side()], FIFTHS


def _transport(draw: Draw) -> Setting:
    """Maps are drawn until enough have a port from which a Trireme reaches other land in time."""
    found: list[tuple[Maps, Any]] = []
    while sum(len(ports) for _, ports in found) < draw.count:
        maps = make_maps(draw.rng, draw.grid, max(draw.count, 16), draw.level - 1, _ISLAND_SCALE)
        voyage = _voyages(draw.grid, maps)
        is_port = maps.mainland & (voyage <= _LONGEST_VOYAGE)
        ports = pick(draw.rng.random(voyage.shape), is_port)
        found.append(rows_of((maps, ports), is_port.any(1)))
    maps, city = jax.tree.map(lambda *parts: np.concatenate(parts)[: draw.count], *found)
    kinds = [UNITS.row(name) for name in ("Trireme", "Settlers", "Settlers")]
    return maps, [draw.side(kinds, city[:, None], city, 1, buildings=[PALACE]), draw.side()], FIFTHS


def _voyages(grid: Grid, maps: Maps) -> Any:
    """For each place, the tiles of shallow water between it and land that is off the mainland."""
    home = np.take_along_axis(maps.continent, maps.mainland.argmax(1)[:, None], axis=1)
    is_shallow = (UNITS["terrains"][UNITS.row("Trireme")] >> maps.tiles.terrain) & 1 == 1
    voyage = np.where(maps.habitable & (maps.continent != home), 0, grid.size)
    for _ in range(_LONGEST_VOYAGE):
        voyage = np.where(is_shallow, beside(grid, voyage, DIRECTIONS).min(-1) + 1, voyage)
    return beside(grid, voyage, DIRECTIONS).min(-1)


def _trade_tech(draw: Draw) -> Setting:
    """Each side knows a few random techs. Ours has one that is worth one of theirs."""
    lineages, costs = np.asarray(LINEAGE.flags(len(TECHS))), TECHS["cost"]
    early = np.flatnonzero((costs > 0) & (lineages.sum(1) <= _DEEPEST_LINEAGE + 1))
    known, is_unfit = np.zeros((2, draw.count, len(TECHS)), bool), np.ones(draw.count, bool)
    while is_unfit.any():
        for techs, count in zip(known, (_OUR_TECHS[draw.level], _OUR_TECHS[1]), strict=True):
            techs[is_unfit] = lineages[draw.rng.choice(early, (is_unfit.sum(), count))].any(1)
        ours, theirs = known & ~known[::-1]
        is_unfit = (ours * costs).max(1) < np.where(theirs, costs, NEVER).min(1)
    home = draw.anywhere()
    cities = home, pick(distances_sq(draw.grid, home), draw.maps.habitable)
    sides = [
        draw.side(city=city, size=1, buildings=[PALACE], techs=Bits.where(x), has_embassies=not n)
        for n, (city, x) in enumerate(zip(cities, known, strict=True))
    ]
    return draw.maps, sides, FIFTHS


def _battle(ours: list[str], theirs: list[str], holder: int | None, draw: Draw) -> Setting:
    """Each army goes round its list. On land the `holder` has a city, or each a Leader."""
    rng, maps, is_naval = draw.rng, draw.maps, UNITS["is_ship"][UNITS.row(ours[0])]
    field, leaders = (maps.sea, 0) if is_naval else (maps.mainland, int(holder is None))
    size = len(ours) * rng.uniform(0.5, 2, draw.count)
    sizes = size, size * rng.uniform(*_ODDS[draw.level], draw.count)
    home = pick(rng.random(field.shape), field)
    centres = home, pick(-abs(distances_sq(draw.grid, home) - _FRONT_SQ), field)
    reaches = [distances_sq(draw.grid, centre) for centre in centres]

    def army(seat: int, names: list[str]) -> Side:
        kinds: Any = [UNITS.row("Leader")] * leaders + [
            UNITS.row(name) for name in names
        ] * _LARGEST_ARMY
        is_raised = (
            np.arange(_LARGEST_ARMY) < leaders + np.maximum(np.rint(sizes[seat]), 1)[:, None]
        )
        kinds = np.where(is_raised, kinds[:_LARGEST_ARMY], -1)
        if seat == holder:
            return draw.side(kinds, centres[seat][:, None], centres[seat], 3, buildings=[PALACE])
        is_near = field & (reaches[seat] <= 2) & (reaches[seat] < reaches[1 - seat])
        places = [pick(rng.random(is_near.shape), is_near) for _ in range(_LARGEST_ARMY - 1)]
        return draw.side(kinds, np.stack([centres[seat], *places], axis=1))

    return maps, [army(0, ours), army(1, theirs)], 0


def _fight(aim: Aim, ours: list[str], theirs: list[str], holder: int | None = None) -> MiniGame:
    return MiniGame(aim, partial(_battle, ours, theirs, holder), (50, 50, 50))


_ERAS = {
    "ancient_era": ["Phalanx", "Archers"],
    "medieval": ["Pikemen", "Knights"],
    "industry_era": ["Musketeers", "Cavalry"],
    "modern_era": ["Riflemen", "Artillery"],
    "info_era": ["Mech. Inf.", "Armor"],
}
_BESIEGERS = [*["Archers", "Legion", "Catapult"] * 2, "Archers", "Legion", "Archers", "Phalanx"]
_GARRISON = ["Phalanx", "Archers", "Phalanx", "Archers", "Phalanx"]
_RAIDERS = ["Archers", "Horsemen", "Legion"]
_FLEET = ["Battleship", *["AEGIS Cruiser", "Submarine", "Destroyer"] * 3, "AEGIS Cruiser"]

MINI_GAMES = {
    "development_build_city": MiniGame(Aim.BUILD_CITY, _build_city),
    "development_build_infra": MiniGame(Aim.BUILD_INFRA, _build_infra),
    "development_citytile_wonder": MiniGame(Aim.BUILD_WONDER, _build_wonder),
    "development_transport": MiniGame(Aim.SETTLE_OVERSEAS, _transport, (15, 10, 5)),
    **{f"battle_{era}": _fight(Aim.DEFEAT, 3 * names, names) for era, names in _ERAS.items()},
    "battle_attack_city": _fight(Aim.TAKE_CITY, _BESIEGERS, _GARRISON[:2], holder=1),
    "battle_defend_city": _fight(Aim.HOLD_CITY, _GARRISON, _RAIDERS, holder=0),
    "battle_naval": _fight(Aim.DEFEAT, ["Frigate"] * 5, ["Frigate"]),
    "battle_naval_modern": _fight(Aim.DEFEAT, _FLEET, _FLEET),
    "diplomacy_trade_tech": MiniGame(Aim.TRADE_TECH, _trade_tech, (3, 3, 3)),
}
