"""What one player knows. Observations, masks and the script read this alone."""

from typing import Any

from flax import struct
from jaxtyping import Array, UInt8

from target_gym.civ.arrays import Flags, Ints
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm
from target_gym.civ.grid import Grid
from target_gym.civ.state import (
    Government,
    Nation,
    PerPlace,
    PerUnit,
    PlaceFlags,
    Research,
    RivalFlags,
    Slots,
    Ties,
)
from target_gym.civ.tiles import Tile
from target_gym.core.types import Count, Flag, Record

ENEMY, ENEMY_ALOFT, NEUTRAL = 1, 2, 3  # a tile's stance is the highest among its unallied units
GUARDED, OWN, ALLIED = 4, 8, 16


class Presence(Record):
    """Whose units are on a tile: a stance, and the bits above it."""

    code: UInt8[Array, "..."]

    @property
    def stance(self) -> Ints:
        return self.code & NEUTRAL

    @property
    def has_enemy(self) -> Flags:
        return (self.stance == ENEMY) | (self.stance == ENEMY_ALOFT)

    def has(self, bits: int) -> Flags:
        return self.code & bits != 0

    @property
    def has_foreigner(self) -> Flags:
        return self.has(NEUTRAL | ALLIED)


class Strangers(Slots):
    """The foreign units in sight, under the observer's ids. An observation sorts them by id."""

    kind: Ints
    hp: Ints
    level: Ints
    job: Ints
    is_fortified: Flags
    load: Ints  # how many units are aboard; 1 at most, but for an ally's
    price: Ints  # of a bribe, for a Diplomat beside it, or 0


class Rivals(Record):
    """The other players."""

    seat: Ints
    label: Ints
    is_alive: Flags
    turns_alive: Ints
    ties: Ties  # theirs with us
    can_ally: RivalFlags  # neither is at War with an ally of the other's; told only if we can talk
    score: Ints  # this and the gold are -1 out of touch
    gold: Ints
    government: Government  # out of touch -1, as is all but the current and chosen with no embassy
    research: Research  # zero with no embassy


class Knowledge(Record):
    grid: Grid = struct.field(pytree_node=False)
    turn: Count
    can_act: Flag  # it is alive, and this is its phase
    own: Nation
    loads: PerUnit  # how many units are aboard each of its own
    strangers: Strangers  # for each of the `rivals`
    rivals: Rivals
    presence: Presence
    overseas: PlaceFlags  # known land that no known land connects to its capital
    worked_by: PerPlace  # the mark of an own city, -1 for a foreign one, or 0
    built: Bits
    spent: Bits
    # Only an observation has these: an investigated city's sheet, and the terms of the task.
    dossier: dict[str, Any] | None = None
    briefing: dict[str, Any] | None = None

    @property
    def tiles(self) -> Tile:
        return self.own.memory.tiles

    @property
    def realm(self) -> Realm:
        return self.own.realm(self.built, self.spent)

    @property
    def embassies(self) -> RivalFlags:
        return self.own.embassies(self.built, self.spent)

    @property
    def in_touch(self) -> RivalFlags:
        """In contact, or by an embassy."""
        return self.rivals.gold >= 0

    @property
    def is_meeting(self) -> RivalFlags:
        return self.own.ties.is_host | self.rivals.ties.is_host
