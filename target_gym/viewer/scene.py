"""What frames, pages and exports ask of a family of tasks."""

import abc
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from target_gym.blade.json_text import Json
from target_gym.blade.playback import Frame
from target_gym.core.types import Pixels

Origin = tuple[float, float]
"""A latitude and a longitude, in degrees."""

PALETTE = (
    *("#2563c9", "#e07b00", "#1a9560", "#9c46c2", "#0e9fb5"),
    *("#c9418f", "#8a6a2f", "#6b7f1a", "#5a57d6", "#56657a"),
)
RED = "#d23b32"
TRAIL_FRAMES = 60


class Mark(NamedTuple):
    """Something that happened just before a frame."""

    frame: int
    text: str
    colour: str = RED


class Series(NamedTuple):
    """A value for each frame, from its chart's `first`. NaN leaves a gap."""

    name: str
    colour: str
    values: Float[np.ndarray, " frames"]


class Chart(NamedTuple):
    """Series against time. With `choices`, each value is the index of one."""

    title: str
    series: list[Series]
    first: int = 0
    log: bool = False
    stepped: bool = False
    choices: tuple[str, ...] = ()


class Scene(abc.ABC):
    """The states of one episode, each cut down to what is shown as it is added."""

    time_unit = "s"

    def __init__(self, title: str) -> None:
        self.title = title
        self.times: list[float] = []
        self.marks: list[Mark] = []

    @abc.abstractmethod
    def add(self, state: Any) -> None:
        """Take the next state, and note its time."""

    @abc.abstractmethod
    def draw(self, frame: int, caption: str = "") -> Pixels:
        """One frame, with trails from those before it."""

    def picture(self, frame: int, caption: str = "") -> Pixels:
        """The frame for a view or a video."""
        return self.draw(frame, caption)

    def view(self) -> Json | None:
        """What the page's script draws, with its `kind`."""
        return None

    def charts(self) -> list[Chart]:
        return []

    def columns(self, states: Any) -> dict[str, np.ndarray]:
        """What a table should have of a stack of states, beside the observations."""
        return {}

    def on_earth(self, states: Iterable[Any], origin: Origin) -> Iterator[Frame]:
        """Each state as a Panopticon document."""
        raise ValueError(
            f"{self.title} has no place on a map: write .html, .gif, .mp4, .png, .csv or .npz."
        )


def colour_of(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def distinct_colours(wanted: list[str], offered: Sequence[str]) -> list[str]:
    """The name of an offered colour for each side: its own if that is free, or else a spare."""
    plain = [re.sub("^(light|dark)", "", name.lower()) for name in wanted]
    spare = chain((name for name in offered if name not in plain), cycle(offered))
    return [
        name if name in offered and name not in plain[:index] else next(spare)
        for index, name in enumerate(plain)
    ]


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds)), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{rest:02}"
