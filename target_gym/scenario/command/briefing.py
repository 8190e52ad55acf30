"""What is fixed for a whole task: who is under orders, what they are after, and what they see."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from target_gym.scenario.state import Missions

HEADINGS = tuple(range(0, 360, 30))

# A unit's action is an order and an attack. Attack 0 holds fire, and attack 1 + j is at contact j.
Command = IntEnum("Command", "CONTINUE STOP RETURN LAUNCH MOVE", start=0)
FIRST_JOIN = Command.MOVE + len(HEADINGS)


class Layout(NamedTuple):
    """How many missions, friends and contacts a unit's observation has room for."""

    missions: int
    friends: int
    contacts: int

    @property
    def orders(self) -> int:
        return FIRST_JOIN + self.missions

    @property
    def attacks(self) -> int:
        return 1 + self.contacts

    @property
    def choices(self) -> dict[str, tuple[str, ...]]:
        return {
            "order": (
                *(order.name.lower() for order in Command if order != Command.MOVE),
                *(f"move_{heading:03}" for heading in HEADINGS),
                *(f"join_{index}" for index in range(self.missions)),
            ),
            "attack": ("hold", *(f"attack_{index}" for index in range(self.contacts))),
        }


class Briefing(NamedTuple):
    """A *seat* is a unit under orders, and a *team* is the seats of one side."""

    rows: Int[np.ndarray, " seats"]
    team: Int[np.ndarray, " seats"]
    side: Int[np.ndarray, " teams"]
    own: Bool[np.ndarray, "teams units"]
    objective: Bool[np.ndarray, "teams units"]
    protected: Bool[np.ndarray, "teams units"]
    stocked: Bool[np.ndarray, "stores units"]  # the stores that had rounds at the start
    strike_targets: Int[np.ndarray, " n"] | None  # of the teams' strikes, if they have any
    foreign_home: Int[np.ndarray, " units"]  # of a team's aircraft based with another side
    plans: Missions  # those that a seat of their side may join, as they were at the start
    first_copy: (
        int  # a seat flies its own copy of a plan, in this row of the missions plus its index
    )
    layout: Layout
    salvo: int
    full_view: bool

    @property
    def is_foreign_home(self) -> Bool[np.ndarray, "teams units"]:
        rows = np.arange(len(self.foreign_home))
        return np.array([np.isin(rows, self.foreign_home[own]) for own in self.own])

    def of_seats(self, of_teams: np.ndarray) -> np.ndarray:
        return of_teams[self.team]
