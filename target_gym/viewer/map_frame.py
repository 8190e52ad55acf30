"""A picture of a scenario: its map, with a key beside it."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.colors import to_rgba

from target_gym.viewer.canvas import CIRCLE, INK, MUTED, RULE, Box, Canvas, Panel, shortened
from target_gym.viewer.map_layers import Layers
from target_gym.viewer.scene import TRAIL_FRAMES, clock

if TYPE_CHECKING:
    from target_gym.viewer.map_scene import MapScene

_MAP = Box(left=12, bottom=12, width=730, height=488)
_KEY = Box(left=752, bottom=12, width=196, height=488)
_MOST_SIDES, _MOST_LOSSES = 5, 6

_SYMBOLS = {  # in pixels, heading up
    "airbase": 6 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]),
    "facility": np.array([8j, -7 - 5j, 7 - 5j]),
    "ship": np.array([10j, -5.5, -10j, 5.5]),
    "aircraft": np.array([9j, -6.5 - 7j, -3j, 6.5 - 7j]),
    "weapon": np.array([5j, -2.6 - 4j, 2.6 - 4j]),
    "loss": np.outer(1j ** np.arange(4), [6 + 4j, 4 + 6j, 2j]).ravel(),
}
_LINES = {"route": "--", "patrol area": "-.", "shot": ":", "detection range": "-"}


def draw_map(canvas: Canvas, scene: "MapScene", frame: int) -> None:
    panel, now = Panel(canvas, _MAP, scene.extent, margin=20), scene.moments[frame]
    _draw_grid(panel, scene)
    shown = np.flatnonzero(np.isfinite(now.units.at))
    trails = np.full((TRAIL_FRAMES + 1, len(scene.units)), np.nan, complex)
    for trail, moment in zip(trails, scene.moments[frame::-1], strict=False):
        trail[: len(moment.units.at)] = moment.units.at

    for index, (layers, side) in enumerate(zip(now.sides, scene.sides, strict=False)):
        _draw_layers(panel, layers, side.colour, scene.is_few)
        own = [row for row in shown if scene.units[row].side == index]
        panel.lines(trails[:, own].T, side.colour, 2, alpha=0.35)
        wrecks = [
            wreck.at for wreck in scene.wrecks if wreck.side == index and wreck.frame <= frame
        ]
        panel.symbols(np.array(wrecks, complex), _SYMBOLS["loss"], side.colour)
    for kind, outline in _SYMBOLS.items():
        for index, side in enumerate(scene.sides):
            if rows := [row for row in shown if scene.units[row][1:3] == (kind, index)]:
                panel.symbols(
                    now.units.at[rows], outline, side.colour, _turn(now.units.course[rows])
                )
    for layers, side in zip(now.sides, scene.sides, strict=False):
        panel.symbols(layers.weapons, _SYMBOLS["weapon"], side.colour, _turn(layers.weapon_courses))
    for row in shown[::-1] if scene.is_few else ():
        unit = scene.units[row]
        panel.label(now.units.at[row], unit.name, scene.sides[unit.side].colour)
    panel.scale_bar("nm")
    _draw_key(canvas, scene, frame)


def _draw_grid(panel: Panel, scene: "MapScene") -> None:
    grid = scene.projection.grid(panel.corners)
    panel.lines([line for _, line in grid], RULE, 0.8)
    low, high = panel.corners[::2] + np.array([1, -1]) * (3 + 9j) * panel.units_per_pixel
    for name, line in grid:
        fine = np.interp(np.linspace(0, len(line) - 1, 1000), np.arange(len(line)), line)
        is_in = (low.real < fine.real) & (fine.real < high.real)
        is_in &= (low.imag < fine.imag) & (fine.imag < high.imag)
        for last in fine[is_in][-1:]:
            panel.label(last, name, "#97a2ae", gap=2, size=9)


def _draw_layers(panel: Panel, layers: Layers, colour: str, few: bool) -> None:
    circles = layers.surface_rings[:, None] + np.outer(layers.surface_radii, CIRCLE)
    panel.shapes(circles, colour, alpha=0.06 if few else 0.02, edge=[to_rgba(colour, 0.4)])
    if few:
        circles = layers.air_rings[:, None] + np.outer(layers.air_radii, CIRCLE)
        panel.lines(circles, colour, 0.7, alpha=0.22)
    panel.lines([layers.routes], colour, alpha=0.7 if few else 0.35, dash=_LINES["route"])
    panel.lines([layers.areas], colour, alpha=0.7 if few else 0.35, dash=_LINES["patrol area"])
    panel.lines([layers.shots], colour, 1.4, dash=_LINES["shot"])


def _draw_key(canvas: Canvas, scene: "MapScene", frame: int) -> None:
    key = Panel(canvas, _KEY, np.array([0, complex(_KEY.width, -_KEY.height)]), margin=0)
    rows = iter(16 - 1j * np.arange(16, _KEY.height, 19))

    def write(at: complex, text: str, colour: str = INK, **style: str) -> None:
        canvas.text(key.pixels(at), text, colour, 11, **style)

    for side, layers in zip(scene.sides[:_MOST_SIDES], scene.moments[frame].sides, strict=False):
        write((row := next(rows)) - 6, shortened(side.name, 15), side.colour, weight="bold")
        write(row + 170, f"{layers.alive:,} left", ha="right")
    next(rows)
    for kind, outline in _SYMBOLS.items():
        key.symbols(np.array([row := next(rows)]), 0.85 * outline, MUTED)
        write(row + 16, kind, MUTED)
    for meaning, dash in _LINES.items():
        key.lines([(row := next(rows)) + np.array([-8, 10])], MUTED, dash=dash)
        write(row + 16, meaning, MUTED)
    next(rows)
    losses = [mark for mark in scene.marks if mark.frame <= frame]
    if len(losses) > _MOST_LOSSES:
        write(next(rows) - 8, f"The last of {len(losses):,} losses:", MUTED)
    for mark in losses[-_MOST_LOSSES:]:
        text = f"{clock(scene.times[mark.frame])} {shortened(mark.text, 23)}"
        canvas.text(key.pixels(next(rows) - 8), text, mark.colour, 10)


def _turn(course: np.ndarray) -> np.ndarray:
    return np.exp(-1j * np.radians(course))
