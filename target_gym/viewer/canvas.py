"""Drawing with Matplotlib and no display. A point of a plane is the complex number x + iy."""

import math
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Complex
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox, IdentityTransform

from target_gym.core.types import Pixels

Points = Complex[np.ndarray, "*points"]

WIDTH, HEIGHT = 960, 540
INK, MUTED, RULE, PAPER = "#1c2530", "#66727f", "#d8dee6", "#f4f7fb"
CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 73))

_LETTER_WIDTH = 0.6  # of the font's size, on average


class Box(NamedTuple):
    """In pixels, from the lower left of the picture."""

    left: float
    bottom: float
    width: float
    height: float


class Canvas:
    """A picture with a line of headings. Its methods take pixels."""

    def __init__(self, title: str, caption: str, status: str) -> None:
        self._figure = Figure((WIDTH / 72, HEIGHT / 72), dpi=72, facecolor="white")
        heading = "  ·  ".join(filter(None, [shortened(title, 36), shortened(caption, 36)]))
        self.text(complex(12, HEIGHT - 20), heading, size=15, weight="bold")
        self.text(complex(WIDTH - 12, HEIGHT - 20), status, size=14, ha="right")

    def text(self, at: complex, text: str, colour: str = INK, size: int = 11, **style: Any) -> None:
        """`text` is never read as TeX."""
        plain: Any = {"parse_math": False, "usetex": False, "family": "DejaVu Sans", "va": "center"}
        self.add(Text(at.real, at.imag, text, color=colour, size=size, **plain | style))

    def add(self, artist: Any, clip: Box | None = None) -> None:
        artist.set(transform=IdentityTransform(), zorder=len(self._figure.artists))
        self._figure.add_artist(artist)
        if clip:
            artist.set_clip_box(Bbox.from_bounds(*clip))

    def pixels(self) -> Pixels:
        canvas = FigureCanvasAgg(self._figure)
        with warnings.catch_warnings():  # it would warn of each letter, in every frame
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            canvas.draw()
        return np.array(np.asarray(canvas.buffer_rgba())[..., :3])


class Panel:
    """A box that shows a plane at one scale on both axes, with all of `extent` in view."""

    def __init__(self, canvas: Canvas, box: Box, extent: Points, margin: float = 30) -> None:
        self._canvas, self._box = canvas, box
        extent = np.nan_to_num(extent, posinf=0, neginf=0)
        low, high = (complex(end(extent.real), end(extent.imag)) for end in (np.min, np.max))
        size, self._middle = high - low, (low + high) / 2
        self.units_per_pixel = max(
            size.real / (box.width - 2 * margin), size.imag / (box.height - 2 * margin), 1e-9
        )
        self._corner, self._size = complex(*box[:2]), complex(*box[2:])
        self._labelled: list[Bbox] = []
        reach = self._size / 2 * self.units_per_pixel
        self.corners = self._middle + np.array(
            [-reach, reach.conjugate(), reach, -reach.conjugate()]
        )
        self.shapes([self.corners], PAPER, edge=RULE)

    def pixels(self, points: Any) -> Any:
        return self._corner + self._size / 2 + (points - self._middle) / self.units_per_pixel

    def lines(
        self,
        lines: Iterable[Points],
        colour: Any,
        width: float = 1,
        alpha: float = 1,
        dash: str = "-",
    ) -> None:
        """NaN breaks a line."""
        style = {"colors": colour, "linewidths": width, "alpha": alpha, "linestyles": dash}
        self._canvas.add(LineCollection(self._paths(lines), **style), self._box)

    def shapes(
        self, outlines: Iterable[Points], colour: str, alpha: float = 1, edge: Any = "white"
    ) -> None:
        style = {"facecolors": [to_rgba(colour, alpha)], "edgecolors": edge, "linewidths": 0.8}
        self._canvas.add(PolyCollection(self._paths(outlines), **style), self._box)

    def symbols(self, at: Points, outline: Points, colour: str, turn: Any = 1) -> None:
        """`outline` is in pixels, and `turn` multiplies it."""
        turned = np.multiply.outer(np.broadcast_to(turn, at.shape), outline)
        self.shapes(at[:, None] + turned * self.units_per_pixel, colour)

    def label(self, at: complex, text: str, colour: str, gap: float = 10, size: int = 11) -> None:
        """Beside a point, unless on both sides it would cover another label or leave the box."""
        text, point = shortened(text, 28), self.pixels(at)
        width, box = _LETTER_WIDTH * size * len(text), Bbox.from_bounds(*self._box)
        for side, left in (("left", point.real + gap), ("right", point.real - gap - width)):
            space = Bbox.from_bounds(left, point.imag - size / 2, width, size)
            inside = box.contains(*space.p0) and box.contains(*space.p1)
            if inside and not space.count_overlaps(self._labelled):
                self._labelled.append(space)
                anchor = complex(space.x0 if side == "left" else space.x1, point.imag)
                return self._canvas.text(anchor, text, colour, size, ha=side)
        return None

    def note(self, text: str, row: int = 0, colour: str = MUTED) -> None:
        """In the top left corner."""
        at = complex(self._box.left + 8, self._box.bottom + self._box.height - 13 - 16 * row)
        self._labelled.append(Bbox.from_bounds(at.real, at.imag - 6, 6.6 * len(text), 12))
        self._canvas.text(at, text, colour)

    def scale_bar(self, unit: str, per_unit: float = 1) -> None:
        length = round_below(self._box.width / 4 * self.units_per_pixel / per_unit)
        start = self.corners[0] + (10 + 10j) * self.units_per_pixel
        self.lines([start + np.array([0, length * per_unit])], MUTED, 2)
        self._canvas.text(self.pixels(start) + 10j, f"{length:,g} {unit}", MUTED, 10)

    def _paths(self, outlines: Iterable[Points]) -> list[np.ndarray]:
        return [np.column_stack([path.real, path.imag]) for path in map(self.pixels, outlines)]


def round_below(value: float) -> float:
    """The largest 1, 2 or 5 times a power of ten that is not above `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return power * max((step for step in (1, 2, 5) if step * power <= value), default=1)


def shortened(text: str, most: int) -> str:
    """On one line."""
    cut = text if len(text) <= most else text[: most - 1] + "…"
    return "".join(letter if letter.isprintable() else " " for letter in cut)
