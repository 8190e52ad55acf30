"""What every writer takes: one recorded episode, of a task or of a scenario left to itself."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from target_gym.blade.json_text import Json
from target_gym.viewer.scene import Chart, Mark, Scene

Track = Callable[..., Iterable[Any]]
"""`track(items, total=, description=)` gives the items back, and may show progress."""


class Block(NamedTuple):
    """Named columns side by side."""

    names: Sequence[str]
    values: np.ndarray


Table = dict[str, np.ndarray | Block | list[str]]


class Episode(abc.ABC):
    """Give one or more to `tg.save_replay`."""

    label: str
    seed: int | None

    @property
    @abc.abstractmethod
    def frames(self) -> int:
        """How many states it has."""

    @abc.abstractmethod
    def states(self) -> Iterator[Any]:
        """In the form that its scene takes."""

    @abc.abstractmethod
    def empty_scene(self) -> Scene: ...

    @abc.abstractmethod
    def table(self, track: Track) -> Iterator[Table]:
        """Its rows, a part at a time."""

    @abc.abstractmethod
    def about(self) -> Json:
        """What a data set records of its source. Episodes in one table must agree on it."""

    def marks(self) -> list[Mark]:
        """Those that its states do not show."""
        return []

    def charts(self) -> list[Chart]:
        """Likewise."""
        return []

    def outcome(self) -> dict[str, float]:
        return {}

    @property
    def caption(self) -> str:
        return ", ".join(
            filter(None, [str(self.label), f"seed {self.seed}" * (self.seed is not None)])
        )

    def tracked_states(self, track: Track) -> Iterable[Any]:
        return track(self.states(), total=self.frames, description="Replaying")

    def scene(self, track: Track) -> Scene:
        scene = self.empty_scene()
        for state in self.tracked_states(track):
            scene.add(state)
        return scene


def untracked(items: Iterable[Any], **about: Any) -> Iterable[Any]:
    return items
