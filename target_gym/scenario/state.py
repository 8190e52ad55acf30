"""The arrays of a scenario: `Params` holds what no rule changes, and `State` the rest.

Units share one table: airbases, facilities and ships in that order, and then every aircraft,
airborne or not. Weapons in flight have slots, first for *missiles*, which are aimed at units, and
then for *interceptors*, which are aimed at weapons. A *target* is a row of the unit table, or the
number of rows plus a weapon's slot.
"""

from enum import IntEnum
from typing import NamedTuple

from flax import struct
from jaxtyping import Array, Bool, Float, Int

from target_gym.core.types import Count, Record
from target_gym.scenario.tables import Roster

GONE = -2  # a target or a base that is named, and no longer exists


class Capacities(NamedTuple):
    """The sizes of the arrays. They decide what compiles together, and never a result."""

    sides: int = 1
    surface_units: int = 1
    aircraft: int = 1
    stores: int = 1  # of one unit
    waypoints: int = 1  # of one route, after the next one
    missiles: int = 1
    interceptors: int = 1
    missions: int = 1
    members: int = 1  # of one mission
    targets: int = 1  # of one strike
    corners: int = 3  # of one patrol area

    @property
    def units(self) -> int:
        return self.surface_units + self.aircraft

    @property
    def weapons(self) -> int:
        return self.missiles + self.interceptors


Kind = IntEnum("Kind", "AIRBASE FACILITY SHIP AIRCRAFT", start=0)
Status = IntEnum("Status", "UNUSED ACTIVE HANGARED DESTROYED OUT_OF_FUEL LOST_WITH_BASE", start=0)
Fate = IntEnum("Fate", "UNUSED FLYING HIT MISSED BURNT_OUT INTERCEPTED TARGET_GONE", start=0)
Duty = IntEnum("Duty", "UNUSED PATROL STRIKE", start=0)
Homeward = IntEnum("Homeward", "ORDERED LOW_FUEL STRIKE_OVER", start=0)
Ending = IntEnum("Ending", "DELETED NO_TARGET NO_ATTACKER", start=0)


class Doctrine(Record):
    attack: Bool[Array, " sides"]
    chase: Bool[Array, " sides"]
    bingo: Bool[Array, " sides"]
    strike_rtb: Bool[Array, " sides"]
    sam: Bool[Array, " sides"]
    ship: Bool[Array, " sides"]


class Round(Record):
    """What one round of a weapon can do."""

    speed: Float[Array, "*n"]  # knots
    fuel: Float[Array, "*n"]  # pounds
    fuel_rate: Float[Array, "*n"]  # pounds an hour
    lethality: Float[Array, "*n"]


class Params(Record):
    """The numbers of a scenario, any of which can be swept with `vmap`."""

    kind: Int[Array, " units"]
    side: Int[Array, " units"]
    speed: Float[Array, " units"]  # knots
    detection_nm: Float[Array, " units"]
    max_fuel: Float[Array, " units"]  # pounds
    fuel_rate: Float[Array, " units"]  # pounds an hour
    stores: Round  # shaped (stores, units)
    hostile: Bool[Array, "sides sides"]  # the shooter's side, then the target's
    doctrine: Doctrine


class Units(Record):
    status: Int[Array, " units"]
    place: Float[Array, "6 units"]  # stale in a hangar
    heading: Float[Array, " units"]
    fuel: Float[Array, " units"]  # when last filled; see `fuel.left`
    burn_s: Int[Array, " units"]
    rounds: Int[Array, "stores units"]
    target: Int[Array, " units"]
    home: Int[Array, " units"]
    hangar: Int[Array, " units"]  # the base that holds it, if hangared
    returning: Bool[Array, " units"]

    @property
    def active(self) -> Bool[Array, " units"]:
        """Alive, and not in a hangar."""
        return self.status == Status.ACTIVE

    @property
    def alive(self) -> Bool[Array, " units"]:
        return self.active | (self.status == Status.HANGARED)


class Routes(Record):
    """The next waypoint of each unit, and a ring of those after it."""

    length: Int[Array, " units"]
    next: Float[Array, "6 units"]
    later: Float[Array, "6 waypoints units"]
    ring_start: Int[Array, " units"]


class Weapons(Record):
    """A slot keeps its last weapon, with its fate, until another is launched into it."""

    fate: Int[Array, "*slots"]
    number: Int[Array, "*slots"]  # counts up in launch order
    shooter: Int[Array, "*slots"]  # NONE if it was in flight when loaded
    store: Int[Array, "*slots"]
    side: Int[Array, "*slots"]
    target: Int[Array, "*slots"]
    round: Round
    place: Float[Array, "6 *slots"]
    heading: Float[Array, "*slots"]
    burn_s: Int[Array, "*slots"]
    aim: Float[Array, "6 *slots"]  # where the target was at launch

    @property
    def flying(self) -> Bool[Array, "*slots"]:
        return self.fate == Fate.FLYING


class Slots(Record):
    """Missiles or interceptors: the slots in use in launch order, and then the free ones."""

    roster: Roster
    used: Count


class Missions(Record):
    duty: Int[Array, "*missions"]
    number: Int[Array, "*missions"]  # how orders name it
    active: Bool[Array, "*missions"]
    side: Int[Array, "*missions"]
    members: Int[Array, "members *missions"]  # padded with NONE
    targets: Int[Array, "targets *missions"]  # padded with NONE
    area: Float[Array, "2 corners *missions"]
    corners: Int[Array, "*missions"]


class Events(Record):
    """Running totals. A unit's `status` says whether and how it was lost."""

    launches: Int[Array, " units"]
    kills: Int[Array, " units"]  # of other units
    takeoffs: Int[Array, " units"]
    landings: Int[Array, " units"]
    turned_home: Int[Array, "Homeward units"]
    weapons_ended: Int[Array, " Fate"]
    missions_ended: Int[Array, "Ending sides"]
    last_ending: Int[Array, " missions"]  # the `Ending` of the last mission to end in each row
    last_ending_tick: Int[Array, " missions"]


class Refusals(Record):
    """How often each capacity was too small. While all are 0, none has changed a result."""

    missiles: Count
    interceptors: Count
    waypoints: Count
    missions: Count


class State(Record):
    capacities: Capacities = struct.field(pytree_node=False)
    ticks: Count
    units: Units
    roster: Roster  # the order of turns, of the airborne list and of every hangar's queue
    routes: Routes
    weapons: Weapons
    missiles: Slots
    interceptors: Slots
    launched: Count  # the next weapon's number
    missions: Missions
    mission_roster: Roster
    events: Events
    refused: Refusals

    def with_units(self, **changes: Array) -> "State":
        return self.replace(units=self.units.replace(**changes))

    def counting(self, **events: Array) -> "State":
        """The state with these added to its `events`."""
        totals = {name: getattr(self.events, name) + more for name, more in events.items()}
        return self.replace(events=self.events.replace(**totals))

    def refusing(self, **refusals: Array) -> "State":
        totals = {name: getattr(self.refused, name) + more for name, more in refusals.items()}
        return self.replace(refused=self.refused.replace(**totals))
