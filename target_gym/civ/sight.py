"""Fog: what a player sees and remembers, and so what it knows."""

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import bribes, continents, foreign_cities, foreign_units, score, transport
from target_gym.civ.arrays import NOWHERE, Flags, Ints, changed, read, some
from target_gym.civ.effects import effect
from target_gym.civ.grid import CITY_RADIUS_SQ, Grid
from target_gym.civ.knowledge import (
    ALLIED,
    ENEMY,
    GUARDED,
    NEUTRAL,
    OWN,
    Knowledge,
    Presence,
    Rivals,
    Strangers,
)
from target_gym.civ.ruleset import TECHS, UNITS, Extra, Relation
from target_gym.civ.state import Memory, Nation, PerPlace, PlaceFlags, World
from target_gym.civ.tiles import Tile
from target_gym.core.batching import select
from target_gym.core.loops import only_if

_FORTRESS_VISION_SQ = 8
_FURTHEST = 5  # that any unit sees in x or in y
_CONTACT_TURNS = 20
_AWAITED = np.uint32(1)  # in memory, the code of an unknown tile that the next look fills in


@jax.jit
def look(world: World) -> World:
    """The player notes what it sees, and what those who share their vision see."""
    grid, own, is_shared = world.grid, world.own, world.their_ties.gives_vision
    spare = grid.marked(*_eyes(world.tiles, own), -1)

    def with_theirs() -> Ints:
        spots, radii = jax.vmap(_eyes, (None, 0))(world.tiles, world.others)
        return jnp.maximum(spare, grid.marked(spots, jnp.where(is_shared[:, None], radii, -1), -1))

    in_sight = _discs(grid, only_if(is_shared, with_theirs, spare), _FURTHEST)
    tiles = own.memory.tiles
    is_noted = in_sight | (tiles.code == _AWAITED) | (tiles.has_city & (tiles.owner == own.seat))
    is_noted |= effect("reveal_map", world.realm) > 0
    is_foreign_city = world.tiles.has_city & (world.tiles.owner != own.seat)
    visible = world.tiles.with_(city=jnp.where(is_foreign_city, 0, world.tiles.city))
    return world.with_own(
        memory=changed(own.memory, is_noted, tiles=visible).replace(in_sight=in_sight),
        towns=foreign_cities.update_foreign_cities(world, is_noted),
    )


@jax.jit
def update_tracking(world: World) -> World:
    """Update `world.own.tracking`. It must run between a `look` and an observation."""
    world = foreign_units.assign_aliases(world, known(world).strangers)
    return continents.update_home_continent(world)


def revealed(memory: Memory, where: PlaceFlags) -> Memory:
    """Unknown tiles there become known when the player next takes a `look`."""
    return changed(memory, where & ~memory.tiles.is_known, tiles=Tile(code=_AWAITED))  # type: ignore[arg-type]


def share_maps(nations: Nation, is_given: Flags, is_receiver: Flags) -> Memory:
    """Fill the receivers' unknown tiles with the tiles that the givers remember.

    A giver's own cities show at the receiver's next `look`. Other players' cities are left out.

    Args:
        nations: All players, along the first axis.
        is_given: For each player and tile, whether the player shares it.
        is_receiver: For each player, whether it receives a map.
    """
    memory, tiles = nations.memory, nations.memory.tiles
    is_own_city = tiles.has_city & (tiles.owner == nations.seat[:, None])
    codes = is_given * jnp.where(is_own_city, _AWAITED, tiles.with_(city=np.int32(-1)).code)
    is_filled = is_receiver[:, None] & (tiles.code == 0)
    return changed(memory, is_filled, tiles=Tile(code=codes.max(0)))


def within(grid: Grid, places: Ints, radius_sq: int) -> PlaceFlags:
    return _discs(grid, grid.marked(places, np.int8(radius_sq), -1), int(radius_sq**0.5))


def _discs(grid: Grid, radii_sq: Ints, reach: int) -> PlaceFlags:
    return grid.swept(radii_sq, reach, jnp.maximum, -1, lambda x, n: x - n * n) >= 0


def _eyes(tiles: Tile, nation: Nation) -> tuple[Ints, Ints]:
    """The place and the squared reach of each unit and city."""
    units, cities = nation.units, nation.cities
    has_tower = read(tiles, units.spot).has(Extra.FORTRESS) & UNITS.is_land(units.kind)
    has_tower &= nation.research.techs.has(TECHS.row("Invention"))
    vision = UNITS.vision_sq(units.kind) + _FORTRESS_VISION_SQ * has_tower
    radii = jnp.concatenate([vision, jnp.full_like(cities.id, CITY_RADIUS_SQ)])
    return jnp.concatenate([units.spot, cities.spot]), radii.astype(jnp.int8)


@jax.jit
def known(world: World) -> Knowledge:
    """What the player knows, once it has taken a `look`."""
    grid, own, units = world.grid, world.own, world.others.units
    in_sight, loads = own.memory.in_sight, transport.loads(world)
    is_allied = own.ties.stands(Relation.ALLIANCE)[:, None]
    ours = grid.marked(
        jnp.concatenate([own.units.spot, own.cities.spot]),
        jnp.int8(jnp.concatenate([1 + UNITS.diplomat(own.units.kind), own.cities.exists])),
    )
    nearest = read(grid.swept(ours, 1, jnp.maximum, 0), units.spot)
    is_beside, is_by_diplomat = nearest > 0, nearest > 1
    is_seen = read(in_sight, units.spot) & ~read(world.tiles, units.spot).has_city
    is_seen &= ~units.is_cargo & (is_beside | ~UNITS.hidden(units.kind))
    is_seen |= is_beside & is_allied & (UNITS.capacity(units.kind) > 0)
    names = "place", "kind", "hp", "level", "job", "is_fortified"
    strangers = Strangers(
        id=foreign_units.get_aliases(world),
        **{name: getattr(units, name) for name in names},
        load=jnp.where(is_allied, loads[1:], jnp.minimum(loads[1:], 1)),
        price=bribes.prices(world) * (is_by_diplomat & (loads[1:] == 0)),
    )
    is_apart = (own.capital < NOWHERE) & ~own.tracking.home_continent
    return Knowledge(
        grid=grid,
        turn=world.turn,
        can_act=own.is_alive,
        own=own.replace(tracking=None),
        loads=loads[0],
        strangers=jax.tree.map(is_seen.__mul__, strangers),
        rivals=_rivals(world),
        # That a city is held shows only to a unit beside it, which may then attack and not enter.
        presence=presence(world, is_seen | is_beside, ours > 0),
        overseas=own.memory.tiles.is_land & is_apart,
        worked_by=in_sight * _own_workers(world),
        built=world.built,
        spent=world.spent,
    )


def presence(world: World, counted: Flags, is_ours: PlaceFlags) -> Presence:
    """From some of the foreign units."""
    grid, units, ties = world.grid, world.others.units, world.own.ties
    tile, is_allied = read(world.tiles, units.spot), ties.stands(Relation.ALLIANCE)[:, None]
    is_aloft = UNITS.unreachable(units.kind) & ~(units.is_cargo | tile.is_airfield)
    stance = jnp.where(ties.stands(Relation.WAR)[:, None], ENEMY + is_aloft, NEUTRAL)
    guards = tile.is_land & (tile.has_city | ~UNITS.no_zoc(units.kind))
    marks = stance * ~is_allied, jnp.where(is_allied, ALLIED, GUARDED * guards)
    stances, rest = (grid.marked(units.spot, jnp.uint8(counted * each)) for each in marks)
    return Presence(code=stances | rest | is_ours * np.uint8(OWN))


def meet(world: World) -> World:
    """Units or cities side by side give contact, and the first contact means War."""
    grid, own, others = world.grid, world.own, world.others
    beside = grid.near(grid.marked(jnp.concatenate([own.units.spot, own.cities.spot]), True))
    have_met = some(read(beside, jnp.concatenate([others.units.spot, others.cities.spot], -1)))
    is_first = own.ties.stands(Relation.NO_CONTACT)
    return world.with_ties(
        have_met,
        contact_ends=world.turn + _CONTACT_TURNS,
        relation=jnp.where(is_first, int(Relation.WAR), own.ties.relation),
    )


def _own_workers(world: World) -> PerPlace:
    slot = world.worked_by - world.own.city_marks[0]
    is_own = (slot >= 0) & (slot < len(world.own.cities.id))
    return jnp.where(is_own | (world.worked_by == 0), world.worked_by, -1)


def _rivals(world: World) -> Rivals:
    own, others, state = world.own, world.others, world.others.government
    has_embassy = own.embassies(world.built, world.spent)
    in_touch = has_embassy | (own.ties.contact_ends >= world.turn)
    theirs = jax.vmap(Nation.embassies, (0, None, None))(others, world.built, world.spent)
    research = others.research.replace(
        first_target=0 * others.seat, first_bulbs=0 * others.seat, is_chosen=others.seat < 0
    )
    government = select(has_embassy, state, jax.tree.map(lambda _: -1, state))
    ties = world.with_others(ties=others.ties.replace(has_embassy=theirs)).their_ties
    return Rivals(
        seat=others.seat,
        label=others.label,
        is_alive=others.is_alive,
        turns_alive=others.turns_alive,
        ties=ties.replace(gifts=foreign_cities.to_observed_gifts(world, ties.gifts)),
        can_ally=(in_touch | world.their_ties.is_host) & can_ally(world),
        score=jnp.where(in_touch, jax.vmap(score.score_of)(others), -1),
        gold=jnp.where(in_touch, others.gold, -1),
        government=changed(government, in_touch, current=state.current, chosen=state.chosen),
        research=jax.tree.map(has_embassy.__mul__, research),
    )


def can_ally(world: World) -> Flags:
    """For each rival, whether neither it nor the player is at War with an ally of the other's."""
    ties, seats = world.own.ties, world.others.seat

    def clashes(rival: Nation) -> Flags:
        pairs = (Relation.WAR, Relation.ALLIANCE), (Relation.ALLIANCE, Relation.WAR)
        clash = sum(ties.stands(ours) & rival.stands(seats, theirs) for ours, theirs in pairs)
        return jnp.any((clash > 0) & world.others.is_alive)

    return ~jax.vmap(clashes)(world.others)
