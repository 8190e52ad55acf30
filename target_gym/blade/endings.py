"""Which missions ended between two states of a simulation, when and why."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from target_gym.blade.catalogue import Catalogue
from target_gym.blade.json_text import Json
from target_gym.blade.simulation import Simulation
from target_gym.scenario.state import Duty, Ending

_EXPLANATIONS = {
    Ending.DELETED: "an order deleted it",
    Ending.NO_TARGET: "none of its targets is left",
    Ending.NO_ATTACKER: "none of its attackers is an aircraft that is alive and has a round left",
}


class MissionEnding(NamedTuple):
    id: str
    name: str
    side_id: str
    reason: Ending

    def to_json(self) -> Json:
        mission = {"id": self.id, "name": self.name, "side": self.side_id}
        return mission | {"reason": self.reason.name.lower(), "why": _EXPLANATIONS[self.reason]}


def find_endings(
    catalogue: Catalogue, before: Simulation, after: Simulation, run_count: int = 1
) -> dict[MissionEnding, list[int]]:
    """Return the ticks at which each mission ended, in the first `run_count` runs of a batch.

    No mission may have been created between `before` and `after`, since that reuses a row.
    """
    endings: dict[MissionEnding, list[int]] = defaultdict(list)
    if after.ended_mission_count == before.ended_mission_count:
        return endings
    missions, events = after.state.missions, after.state.events
    columns = missions.duty, missions.number, events.last_ending, events.last_ending_tick
    old_duties, duties, numbers, reasons, ticks = (
        np.atleast_2d(column)[:run_count, : before.sizes.missions]
        for column in (before.state.missions.duty, *columns)
    )
    has_ended = (old_duties != Duty.UNUSED) & (duties == Duty.UNUSED)
    ended = (column[has_ended].tolist() for column in (ticks, numbers, reasons))
    for tick, number, reason in sorted(zip(*ended, strict=True)):
        mission = catalogue.missions[number]
        ending = MissionEnding(mission["id"], mission["name"], mission["sideId"], Ending(reason))
        endings[ending].append(tick)
    return endings
