"""One run of a scenario as frames, from the engine or from a recording."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from target_gym.blade import layout
from target_gym.blade.arrays import envelope, read_document
from target_gym.blade.decoding import Snapshot
from target_gym.blade.json_text import Json
from target_gym.blade.scenario import Scenario
from target_gym.errors import check_count
from target_gym.scenario.state import Kind

MOST_TICKS = 10_000_000

Orders = Iterable[tuple[int, str]]


class Listed(NamedTuple):
    kind: Kind
    record: Json
    hangared: bool


class Loss(NamedTuple):
    """`record` has the last known position."""

    record: Json
    cause: str


@dataclass(frozen=True, eq=False)
class Frame:
    """A document. It may share parts with others, so change nothing in it."""

    document: Json
    snapshot: Snapshot | None = field(default=None, repr=False)

    @classmethod
    def of(cls, scenario: Scenario) -> "Frame":
        if isinstance(body := scenario._body, Snapshot):
            return cls(envelope(body.catalogue, scenario), body)
        return cls(read_document(scenario))

    @property
    def body(self) -> Json:
        return self.document["currentScenario"]

    @cached_property
    def units(self) -> dict[str, Listed]:
        """Those that are alive, by id."""
        listed = layout.units(self.body)
        return {unit["id"]: Listed(kind, unit, len(where) > 2) for where, kind, unit in listed}

    def losses_since(self, before: "Frame") -> list[Loss]:
        """A file does not say how a unit was lost, or exactly where. The engine does."""
        gone = [unit.record for id, unit in before.units.items() if id not in self.units]
        if self.snapshot is None:
            return [Loss(record, "lost") for record in gone]
        return [Loss(*self.snapshot.end_of(record)) for record in gone]

    def shots_since(self, before: "Frame") -> list[tuple[Json, Json]]:
        """The shooter as it was and the weapon as it ended, for each that neither frame has."""
        if self.snapshot is None or before.snapshot is None:
            return []
        shots = self.snapshot.spent_since(before.snapshot)
        return [(before.units[id].record, end) for id, end in shots if id in before.units]


def ticks_to_run(body: Mapping[str, float], ticks: int | None) -> int:
    """By default, what is left of the scenario's duration."""
    if ticks is None:
        ticks = math.ceil(body["startTime"] + body["duration"] - body["currentTime"])
        if ticks < 1:
            raise ValueError("The scenario is already past its duration: give a number of ticks.")
    check_count("ticks", ticks, 1, MOST_TICKS)
    return ticks


def timetable_of(orders: Orders) -> dict[int, list[str]]:
    """The orders to give once each number of ticks has been taken."""
    timetable = defaultdict(list)
    for tick, text in orders:
        check_count("the tick of an order", tick, 1, MOST_TICKS)
        timetable[tick - 1].append(text)
    return dict(timetable)
