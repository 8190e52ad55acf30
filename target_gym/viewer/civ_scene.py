"""The scene of the empire game: the whole map, paler where the first player has not been."""

from typing import Any, NamedTuple

import jax
import numpy as np

from target_gym.blade.json_text import Json
from target_gym.civ.env import Civ, CivState
from target_gym.civ.ruleset import PLAYER_NAMES, TERRAINS, UNITS, Extra
from target_gym.civ.score import score_of
from target_gym.civ.state import Nation
from target_gym.civ.tiles import Tile
from target_gym.core.batching import rows_of
from target_gym.core.types import Pixels
from target_gym.viewer.canvas import CIRCLE, HEIGHT, INK, MUTED, Box, Canvas, Panel
from target_gym.viewer.scene import PALETTE, RED, Chart, Mark, Scene, Series

_GROUND = (
    *("#000000", "#a9d3ee", "#9cc4e8", "#7fa9d6", "#f1f4f6", "#ecd9a0", "#5f9a62"),
    *("#a8d383", "#bcae7c", "#4e9a7d", "#9b948e", "#d3d68a", "#8fb5a3", "#cdd3c6"),
)
_PLAYERS = (PALETTE[0], RED, PALETTE[3], PALETTE[1])
_ROAD, _RIVER = "#6e5434", "#2f86d6"
_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
_HUT = np.array([-1 - 0.8j, 1 - 0.8j, 1j])
_MAP, _SIDE_LEFT = Box(left=12, bottom=12, width=690, height=HEIGHT - 52), 720
_CHARTED = ("score", "cities", "citizens", "units", "techs", "gold")


class Board(NamedTuple):
    """A state, as it is shown. A place is x - iy."""

    tiles: Tile
    is_known: Any
    players: list[dict[str, int]]
    cities: list[list[Any]]  # seat, place and size
    stacks: list[list[Any]]  # seat, place, and the names of its units


class CivScene(Scene):
    time_unit = "steps"

    def __init__(self, env: Civ, params: Any) -> None:
        super().__init__(env.name)
        self._grid = env.sizes.grid
        x, y = self._grid.xy(self._grid.places)
        self._points: Any = x - 1j * y
        self._boards: list[Board] = []
        self._turns: list[int] = []

    def add(self, state: CivState) -> None:
        world = jax.device_get(state.world)
        others = (rows_of(world.others, n) for n in range(len(world.others.seat)))
        nations = sorted([world.own, *others], key=lambda nation: nation.seat)
        board = Board(
            world.tiles,
            nations[0].memory.tiles.is_known,
            list(map(_standing, nations)),
            [city for nation in nations for city in _cities(nation)],
            [stack for nation in nations for stack in _stacks(nation)],
        )
        before = {place: seat for seat, place, _ in self._boards[-1].cities} if self._boards else {}
        for seat, place, _ in board.cities:
            if before.get(place, seat) != seat:
                self.marks.append(
                    Mark(len(self.times), f"{PLAYER_NAMES[seat]} takes a city", _PLAYERS[seat])
                )
        self.times.append(int(state.time))
        self._turns.append(int(world.turn))
        self._boards.append(board)

    def draw(self, frame: int, caption: str = "") -> Pixels:
        board, points = self._boards[frame], self._points
        canvas = Canvas(self.title, caption, f"turn {self._turns[frame]:,}")
        panel = Panel(canvas, _MAP, np.array([-0.5 + 0.5j, points[-1] + 0.5 - 0.5j]), margin=2)
        for terrain, colour in enumerate(_GROUND):
            panel.shapes(
                points[board.tiles.terrain == terrain, None] + _SQUARE, colour, edge=colour
            )
        for lines, colour, width in self._lines(board.tiles):
            panel.lines(lines, colour, width)
        panel.shapes(points[~board.is_known, None] + _SQUARE, "white", 0.45, edge="none")

        panel.shapes(points[board.tiles.has(Extra.HUT), None] + 0.3 * _HUT, _ROAD)

        size = round(0.55 / panel.units_per_pixel)
        for seat, place, names in board.stacks:
            panel.shapes([points[place] + 0.33 * CIRCLE], _PLAYERS[seat])
            canvas.text(
                panel.pixels(points[place]),
                names[0][0],
                "white",
                size - 2,
                ha="center",
                va="center_baseline",
            )
        for seat, place, citizens in board.cities:
            panel.shapes([points[place] + 0.9 * _SQUARE], _PLAYERS[seat])
            canvas.text(
                panel.pixels(points[place]),
                str(citizens),
                "white",
                size,
                ha="center",
                va="center_baseline",
                weight="bold",
            )
        _legend(canvas, board.players)
        return canvas.pixels()

    def view(self) -> Json:
        def board(each: Board, turn: int) -> Json:
            return {
                "turn": turn,
                "ground": each.tiles.terrain + len(_GROUND) * ~each.is_known,
                "lines": [
                    {
                        "points": np.pad(lines, [(0, 0), (0, 1)], constant_values=np.nan).ravel(),
                        "colour": colour,
                        "width": width,
                    }
                    for lines, colour, width in self._lines(each.tiles)
                ],
                "huts": np.flatnonzero(each.tiles.has(Extra.HUT)),
                "cities": each.cities,
                "stacks": [[seat, place, ", ".join(names)] for seat, place, names in each.stacks],
                "scores": [player["score"] for player in each.players],
            }

        return {
            "kind": "board",
            "size": self._grid,
            "terrains": list(zip(TERRAINS.names, _GROUND, strict=True)),
            "players": list(zip(PLAYER_NAMES, _PLAYERS, strict=True)),
            "hutColour": _ROAD,
            "boards": list(map(board, self._boards, self._turns)),
        }

    def charts(self) -> list[Chart]:
        def series(seat: int, name: str) -> Series:
            values = np.array([board.players[seat][name] for board in self._boards], float)
            return Series(PLAYER_NAMES[seat], _PLAYERS[seat], values)

        seats = range(len(self._boards[0].players))
        return [
            Chart(x.capitalize(), [series(seat, x) for seat in seats], stepped=True)
            for x in _CHARTED
        ]

    def _lines(self, tiles: Tile) -> list[tuple[Any, str, float]]:
        """Rivers, roads and each player's borders, as pairs of points."""
        grid, points, seats = self._grid, self._points, range(len(self._boards[0].players))

        def beside(values: Any, dx: int, dy: int) -> Any:
            places = grid.moved(grid.places, dx, dy)
            return (places < grid.size) & values[places % grid.size]

        def links(has: Any, meets: Any, ways: list[tuple[int, int]]) -> Any:
            halves = [
                points[has & beside(meets, dx, dy), None] + np.array([0, complex(dx, -dy) / 2])
                for dx, dy in ways
            ]
            return np.concatenate([points[has, None] + np.array([-0.1, 0.1]), *halves])

        def border(own: Any) -> Any:
            edges = [
                points[own & ~beside(own, dx, dy), None]
                + complex(dx, -dy) * np.array([0.45 - 0.45j, 0.45 + 0.45j])
                for dx, dy in sides
            ]
            return np.concatenate(edges)

        sides, river, road = (
            [(0, 1), (1, 0), (0, -1), (-1, 0)],
            tiles.has(Extra.RIVER),
            tiles.has(Extra.ROAD),
        )
        return [
            (links(river, river | TERRAINS["water"][tiles.terrain], sides), _RIVER, 2),
            (links(road, road, [*sides, (1, 1), (1, -1), (-1, 1), (-1, -1)]), _ROAD, 0.6),
            *((border(tiles.owner == seat), _PLAYERS[seat], 1.5) for seat in seats),
        ]


def _standing(nation: Nation) -> dict[str, int]:
    cities = nation.cities
    figures = (
        _score(nation),
        cities.exists.sum(),
        cities.size[cities.exists].sum(),
        nation.units.exists.sum(),
        sum(int(word).bit_count() for word in nation.research.techs.words) - 1,
        nation.gold,
    )
    return dict(zip(_CHARTED, map(int, figures), strict=True))


_score = jax.jit(score_of)


def _cities(nation: Nation) -> list[list[Any]]:
    cities = rows_of(nation.cities, nation.cities.exists)
    return [[int(nation.seat), *each] for each in np.stack([cities.place, cities.size], 1).tolist()]


def _stacks(nation: Nation) -> list[list[Any]]:
    units = rows_of(nation.units, nation.units.exists)
    return [
        [int(nation.seat), place, UNITS["name"][units.kind[units.place == place]].tolist()]
        for place in np.unique(units.place).tolist()
    ]


def _legend(canvas: Canvas, players: list[dict[str, int]]) -> None:
    for row, name in enumerate(["", *_CHARTED]):
        height = 1j * (HEIGHT - 60 - 22 * row)
        canvas.text(_SIDE_LEFT + height, name, MUTED, 13)
        for seat, player in enumerate(players):
            text = f"{player[name]:,}" if name else PLAYER_NAMES[seat]
            canvas.text(
                _SIDE_LEFT + 100 + 130 * seat / max(len(players) - 1, 2) + height,
                text,
                _PLAYERS[seat],
                13 if len(players) < 4 else 11,
                ha="right",
            )
    for row, (name, colour) in enumerate(zip(TERRAINS.names[1:], _GROUND[1:], strict=True)):
        at = complex(_SIDE_LEFT + 110 * (row % 2), 280 - 22 * (row // 2))
        canvas.text(at, "■", colour, 16)
        canvas.text(at + 20, name, INK, 12)
    notes = (
        "■ a city, with its size",
        "● units, with an initial; ▲ a hut",
        f"Pale land is unknown to {PLAYER_NAMES[0]}.",
    )
    for row, note in enumerate(notes):
        canvas.text(complex(_SIDE_LEFT, 90 - 22 * row), note, MUTED, 12)
