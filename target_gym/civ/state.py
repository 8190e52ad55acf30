"""The state of a game. It is held from the side of the player whose phase it is."""

from dataclasses import fields
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import lax
from jaxtyping import Array, Bool, Int32

from target_gym.civ.arrays import NOWHERE, Flags, Ints, changed, flat, read, reduced, slots, total
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm, effect
from target_gym.civ.grid import Grid
from target_gym.civ.keys import CLAUSES, Verb
from target_gym.civ.output import Specialists
from target_gym.civ.ruleset import MOST_ROUTES, PALACE, WONDERS, Relation, obsolete
from target_gym.civ.tiles import Tile
from target_gym.core.types import Count, Flag, Record

PerUnit = Int32[Array, " units"]
UnitFlags = Bool[Array, " units"]
PerCity = Int32[Array, " cities"]
CityFlags = Bool[Array, " cities"]
PerPlace = Int32[Array, " places"]
PlaceFlags = Bool[Array, " places"]
PerRival = Int32[Array, " rivals"]  # in the order of their phases after the player's own
RivalFlags = Bool[Array, " rivals"]
Gifts = Bool[Array, "clauses rivals"]
PerForeignUnit = Int32[Array, "rivals units"]
Routes = Int32[Array, "routes cities"]
Part = TypeVar("Part", bound=Record)

_OWN_AND_OTHERS = 0, slice(1, None)


class Sizes(NamedTuple):
    grid: Grid
    players: int
    units: int  # of each player, as are the cities
    cities: int


class Slots(Record):
    """A table whose slots are reused. The other fields of a free slot mean nothing."""

    id: Ints  # 0 in a free slot
    place: Ints

    @property
    def exists(self) -> Flags:
        return self.id > 0

    @property
    def spot(self) -> Ints:
        """The place, or `NOWHERE` for a free slot."""
        return jnp.where(self.exists, self.place, NOWHERE)

    def without(self, gone: Flags) -> Self:
        return self.replace(id=jnp.where(gone, 0, self.id))


class Units(Slots):
    kind: PerUnit
    hp: PerUnit
    level: PerUnit
    moves: PerUnit  # in fragments
    home: PerUnit  # a city's slot, or -1
    job: PerUnit  # the `Verb` that it is busy with
    progress: PerUnit  # of terrain work, or turns spent fortifying
    carrier: PerUnit  # the mark of the ship that it is aboard, or 0
    fuel_used: PerUnit  # in phases
    has_moved: UnitFlags
    is_done: UnitFlags  # for this turn

    @property
    def is_fortified(self) -> UnitFlags:
        return (self.job == Verb.FORTIFY) & (self.progress > 0)

    @property
    def is_cargo(self) -> UnitFlags:
        return self.carrier > 0


class Cities(Slots):
    size: PerCity
    specialists: Specialists
    buildings: Bits
    food: PerCity
    shields: PerCity
    item: PerCity
    first_item: PerCity  # what the turn began with, from which a switch is reckoned
    first_shields: PerCity
    last_surplus: PerCity  # of shields
    last_trade: PerCity  # its surplus
    route_trade: PerCity
    last_built: PerCity  # a turn, as is the next
    founded: PerCity
    disorder_turns: PerCity
    was_happy: CityFlags
    has_bought: CityFlags
    has_sold: CityFlags
    was_robbed: CityFlags

    @property
    def is_celebrating(self) -> CityFlags:
        return self.was_happy & (self.size >= 3)


class Research(Record):
    techs: Bits  # with tech 0, which is no tech
    future_techs: Count
    target: Count  # 0 for none, as are the goal and the last
    goal: Count
    last: Count
    bulbs: Count
    first_target: Count  # what the turn began with, from which a switch is reckoned
    first_bulbs: Count
    last_bulbs: Count  # made in the last phase
    is_chosen: Flag  # by an order, since the last discovery


class Government(Record):
    current: Count
    chosen: Count  # what a revolution will end in, or -1
    revolution_ends: Count  # a turn
    science_rate: Count  # per cent, as is the next; the rest is tax
    luxury_rate: Count
    last_decree: Count  # a turn


class Towns(Slots):
    """Foreign cities as last seen, by rival and by a row that the observer assigns."""

    size: Ints
    mood: Ints  # -1 in disorder, and 1 if happy
    buildings: Bits  # those that show


class Memory(Record):
    """The map as last seen. The `city` field of a foreign city's tile is always 0."""

    tiles: Tile
    in_sight: PlaceFlags


class Tracking(Record):
    """State from which a player's observation is derived. It is not itself observed."""

    unit_id: PerForeignUnit  # the owner's id of the unit last seen in each slot
    alias: PerForeignUnit  # the player's id for that unit
    alias_count: PerRival
    home_continent: PlaceFlags  # the land that known land connects to the capital


class Ties(Record):
    """One player's side of its dealings with each rival. The first three are the same on both."""

    relation: PerRival
    contact_ends: PerRival  # the last turn of contact
    pact_ends: PerRival  # the turn on which a Ceasefire or an Armistice is over
    love: PerRival
    has_embassy: RivalFlags
    gives_vision: RivalFlags
    is_host: RivalFlags  # it opened the meeting that is going on
    has_accepted: RivalFlags
    gifts: Gifts  # which of the `CLAUSES` it would give

    def stands(self, *relations: Relation) -> RivalFlags:
        return (sum(1 << relation for relation in relations) >> self.relation) & 1 == 1

    @property
    def has_pact(self) -> RivalFlags:
        return ~self.stands(Relation.WAR, Relation.NO_CONTACT)


class Nation(Record):
    seat: Count
    label: Count  # which of the peer's nations it goes by
    is_alive: Flag
    turns_alive: Count
    gold: Count
    units: Units
    cities: Cities
    research: Research
    government: Government
    memory: Memory
    towns: Towns
    tracking: Tracking  # None in `Knowledge`
    ties: Ties
    routes: Routes  # 1 more than the place of each partner in trade, or 0
    investigated: Count  # the id of a foreign city, or 0
    last_fight: Count  # a turn, as are the next two
    last_investigation: Count
    last_order: Count
    is_restricted: Flag  # by `restrict_actions`
    techs_traded: Count
    units_built: Count
    units_killed: Count
    ids_used: Count

    def realm(self, built: Bits, spent: Bits) -> Realm:
        wonders = self.cities.buildings.union(self.cities.exists) & WONDERS
        return Realm(self.government.current, self.research.techs, wonders, built, spent)

    @property
    def players(self) -> int:
        return self.ties.relation.shape[-1] + 1

    def rank_of(self, seat: Ints) -> Ints:
        """How many phases after this player's a seat has its own."""
        return seat - self.seat + self.players * (seat < self.seat)

    def is_among(self, seat: Ints, rivals: RivalFlags) -> Flags:
        """Whether a seat is one of these rivals. -1 is not."""
        seats = (self.seat + 1 + slots(rivals)) % self.players
        return (total(2 << seats, rivals) >> (seat + 1)) & 1 == 1

    def stands(self, seat: Ints, *relations: Relation) -> Flags:
        return self.is_among(seat, self.ties.stands(*relations))

    def is_unallied(self, seat: Ints) -> Flags:
        return self.is_among(seat, ~self.ties.stands(Relation.ALLIANCE))

    def embassies(self, built: Bits, spent: Bits) -> RivalFlags:
        return self.ties.has_embassy | (effect("all_embassies", self.realm(built, spent)) > 0)

    def new_ids(self, ranks: Ints) -> Ints:
        """Of units. Each player counts for itself, so that its ids say nothing of the others."""
        return self.make_unit_id(self.ids_used + ranks, self.seat)

    def make_unit_id(self, serial: Ints, player_index: Ints) -> Ints:
        """Return an id above all city ids, and distinct for each `serial` and `player_index`."""
        return self.memory.in_sight.shape[-1] + serial * self.players + player_index + 1

    @property
    def city_marks(self) -> PerCity:
        """What stands for each slot on the tiles that it works."""
        return self.seat * len(self.cities.id) + slots(self.cities.id) + 1

    def row_of(self, mark: Ints) -> Ints:
        """Where a unit is among everyone's, own first. Marks count from 1, by seat and slot."""
        row = mark - 1 - self.seat * len(self.units.id)
        return jnp.where(mark > 0, row + self.players * len(self.units.id) * (row < 0), NOWHERE)

    def mark_of(self, row: Ints) -> Ints:
        return (row + self.seat * len(self.units.id)) % (self.players * len(self.units.id)) + 1

    @property
    def capital(self) -> Ints:
        """The place of its Palace, or `NOWHERE`."""
        places = jnp.where(self.cities.buildings.has(PALACE), self.cities.spot, NOWHERE)
        return reduced(lax.min, NOWHERE, places)

    @property
    def city_count(self) -> Ints:
        return total(self.cities.exists)


class World(Record):
    grid: Grid = struct.field(pytree_node=False)
    turn: Count
    tiles: Tile
    continent: PerPlace
    worked_by: PerPlace  # one of the `city_marks`, or 0
    own: Nation  # whose phase it is
    others: Nation  # along a first axis, in the order of their phases
    built: Bits  # the wonders ever built
    discovered: Bits  # the techs that anyone has ever known
    is_skirmish: Flag  # whether any unit keeps a player in the game, and not only Settlers
    overflow: Flag  # whether a full table has held anything back since it was cleared

    @property
    def spent(self) -> Bits:
        return obsolete(self.discovered) & WONDERS

    @property
    def realm(self) -> Realm:
        return self.own.realm(self.built, self.spent)

    @property
    def nations(self) -> Nation:
        """`own` and `others` along one axis."""
        return jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), self.own, self.others)

    @property
    def their_ties(self) -> Ties:
        """Each rival's ties with the player."""
        rivals = range(self.own.players - 1)
        return jax.tree.map(
            lambda x: jnp.stack([x[rival, ..., -1 - rival] for rival in rivals], -1),
            self.others.ties,
        )

    def with_own_ties(self, where: Flags = True, **values: Any) -> Self:
        return self.with_own(ties=changed(self.own.ties, where, **values))

    def with_their_ties(self, where: Flags = True, **values: Any) -> Self:
        ties, theirs = self.others.ties, changed(self.their_ties, where, **values)
        is_ours = np.eye(self.own.players - 1, dtype=bool)[::-1]
        for name in values:
            new = jnp.moveaxis(getattr(theirs, name), -1, 0)[..., None]
            is_new = np.expand_dims(is_ours, tuple(range(1, new.ndim - 1)))
            ties = changed(ties, is_new, **{name: new})
        return self.with_others(ties=ties)

    def with_ties(self, where: Flags = True, **values: Any) -> Self:
        """On both sides."""
        return self.with_own_ties(where, **values).with_their_ties(where, **values)

    def city_row(self, tile: Tile) -> Ints:
        """Where a tile's city is in the flat table of everyone's, or `NOWHERE`."""
        row = self.own.rank_of(tile.owner) * len(self.own.cities.id) + tile.city
        return jnp.where(tile.has_city, row, NOWHERE)

    def city_on(self, tile: Tile) -> Cities:
        return read(flat(self.nations.cities), self.city_row(tile))

    def with_own(self, **values: Any) -> Self:
        return self.replace(own=self.own.replace(**values))

    def with_others(self, **values: Any) -> Self:
        return self.replace(others=self.others.replace(**values))

    def with_nations(self, nations: Nation) -> Self:
        own, others = (
            jax.tree.map(lambda x, part=part: x[part], nations) for part in _OWN_AND_OTHERS
        )
        return self.replace(own=own, others=others)

    def handed_on(self) -> Self:
        """From the side of the next player."""
        following = jax.tree.map(lambda x: x[0], self.others)
        others = jax.tree.map(lambda a, b: jnp.concatenate([b[1:], a[None]]), self.own, self.others)
        return self.replace(own=following, others=others)

    def seen_from(self, seat: Ints) -> Self:
        order = (self.own.rank_of(seat) + np.arange(self.own.players)) % self.own.players
        return self.with_nations(read(self.nations, order))


def make_city_id(tile_index: Ints) -> Ints:
    """Return the id of the city on a tile, which reveals nothing of its owner's other cities."""
    return tile_index + 1


def blank(record: type[Part], sizes: Sizes, shape: tuple[int, ...] = ()) -> Part:
    """A nation, or a part of one, with every number zero."""
    rivals = sizes.players - 1
    shapes: dict[Any, tuple[int, ...]] = {
        Units: (sizes.units,),
        Cities: (sizes.cities,),
        Memory: (sizes.grid.size,),
        Towns: (rivals, sizes.cities),
        Ties: (rivals,),
        PerRival: (rivals,),
        PerForeignUnit: (rivals, sizes.units),
        PlaceFlags: (sizes.grid.size,),
        Gifts: (len(CLAUSES), rivals),
        Routes: (MOST_ROUTES, sizes.cities),
    }
    packed = {Bits: Bits.of(), Tile: Tile.of(0), Specialists: Specialists(*np.zeros(3, np.int32))}

    def zeros(kind: Any) -> Any:
        if kind in packed:
            return jax.tree.map(lambda zero: jnp.full(shape, zero), packed[kind])
        if isinstance(kind, type) and issubclass(kind, Record):
            return blank(kind, sizes, shapes.get(kind, ()))
        is_flag = kind in (Flag, UnitFlags, CityFlags, PlaceFlags, RivalFlags, Gifts)
        return jnp.zeros(shapes.get(kind, shape), bool if is_flag else jnp.int32)

    return record(**{field.name: zeros(field.type) for field in fields(record)})  # type: ignore[arg-type]
