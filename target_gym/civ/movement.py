"""Where a unit may go, what it costs, and how a unit rests."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from target_gym.civ.arrays import Flags, Ints, changed, read
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm, effect
from target_gym.civ.grid import HERE
from target_gym.civ.keys import Verb
from target_gym.civ.knowledge import ALLIED, ENEMY, GUARDED, OWN, Knowledge
from target_gym.civ.ruleset import FRAGMENTS, TERRAINS, UNITS, Extra, Relation, is_native
from target_gym.civ.state import Units, World
from target_gym.civ.tiles import Tile

_STRAIGHT = 0b01011010  # a bit for each direction


class Steps(NamedTuple):
    """Whether each unit may do these to a tile beside it. They are in the order of `DIRECTED`."""

    goto: Flags
    attack: Flags
    conquer_city: Flags
    hut_enter: Flags
    disembark: Flags
    embark: Flags  # if a ship there has room


def move_rate(kind: Ints, hp: Ints, realm: Realm) -> Ints:
    """Fragments a turn."""
    full = UNITS.moves(kind)
    rate = jnp.where(UNITS.slowed_by_damage(kind), full * hp // UNITS.hp(kind), full)
    rate += FRAGMENTS * effect("extra_moves", realm, unit=kind)
    return jnp.maximum(rate, jnp.minimum(UNITS.min_moves(kind), full))


def move_cost(kind: Ints, origin: Tile, target: Tile, direction: Ints) -> Ints:
    both = Tile(code=origin.code & target.code)
    is_easy = both.has(Extra.ROAD) | (both.has(Extra.RIVER) & ((_STRAIGHT >> direction) & 1 == 1))
    cost = FRAGMENTS * TERRAINS.move_cost(target.terrain)
    cost = jnp.where(is_easy | UNITS.all_roads(kind), 1, cost) * ~both.has(Extra.RAILROAD)
    return jnp.where(UNITS.is_land(kind), cost, FRAGMENTS)


@jax.jit
def steps(knowledge: Knowledge, directions: Ints) -> Steps:
    """`directions` has the units along its last axis, or one element there."""
    grid, own, units = knowledge.grid, knowledge.own, knowledge.own.units
    kind, there = units.kind, grid.towards(units.spot, directions)
    origin, tile = read(knowledge.tiles, units.spot), read(knowledge.tiles, there)
    found, can_stand = read(knowledge.presence, there), is_native(kind, tile.terrain)
    has_friend = found.has(OWN | ALLIED)

    zone = grid.near(knowledge.presence.has(GUARDED))
    is_held = read(zone, units.spot) & read(zone, there) & ~(origin.has_city | tile.has_city)
    is_held &= UNITS.is_land(kind) & ~UNITS.ignores_zoc(kind) & ~has_friend
    is_trespass = ~UNITS.civilian(kind) & own.stands(tile.owner, Relation.PEACE)
    is_barred = (found.stance > 0) | (tile.has_city & own.is_unallied(tile.owner))
    is_clear = ~is_barred & ((directions == HERE) | ~(is_trespass | is_held))
    can_go = is_clear & (can_stand | tile.has_city)

    is_at_war = own.stands(tile.owner, Relation.WAR)
    can_land = ~(UNITS.is_land(kind) & origin.is_water) | UNITS.marines(kind)
    can_strike = UNITS.is_armed(kind) & ~UNITS.nuclear(kind) & can_land & ~has_friend
    can_strike &= can_stand | (UNITS.is_sea(kind) & ~UNITS.no_shore_attack(kind))
    can_strike &= (found.stance == ENEMY) | (found.has_enemy & UNITS.interceptor(kind))
    can_take = UNITS.occupies_city(kind) & ~UNITS.civilian(kind) & can_land & ~found.has_foreigner
    # A city above size 1 survives its conquest, so it needs a free slot.
    needs_slot = read(grid.marked(own.towns.spot, own.towns.size > 1), there)
    can_take &= ~(needs_slot & own.cities.exists.all())
    ways = Steps(
        goto=can_go & ~units.is_cargo & ~tile.has(Extra.HUT),
        attack=can_strike & (is_at_war | ~tile.has_city),
        conquer_city=can_take & tile.has_city & is_at_war,
        hut_enter=can_go & ~units.is_cargo & tile.has(Extra.HUT),
        disembark=can_go & units.is_cargo,
        embark=is_clear & ((directions != HERE) | (tile.has_city & ~units.is_cargo)),
    )
    return Steps(*(is_ready(units) & each for each in ways))


def is_ready(units: Units) -> Flags:
    """Whether each can take an order."""
    return units.exists & (units.moves > 0) & ~units.is_done


def walk(world: World, movers: Flags, directions: Ints) -> World:
    units = world.own.units
    there = world.grid.towards(units.spot, directions)
    origin, target = read(world.tiles, units.spot), read(world.tiles, there)
    is_landing = UNITS.is_land(units.kind) & origin.is_water
    cost = jnp.where(is_landing, units.moves, move_cost(units.kind, origin, target, directions))
    units = changed(exerted(units, movers, cost), movers, place=there, carrier=0)
    return world.with_own(units=units)


def exerted(units: Units, where: Flags, cost: Ints) -> Units:
    """One fragment is enough for anything. A unit that moves or fights drops its job."""
    moves = jnp.maximum(units.moves - cost, 0)
    return changed(units, where, moves=moves, has_moved=True, job=int(Verb.NOTHING), progress=0)


def healed(
    kind: Ints,
    hp: Ints,
    has_rested: Flags,
    is_fortified: Flags,
    is_cargo: Flags,
    tile: Tile,
    buildings: Bits,
    realm: Realm,
) -> Ints:
    """Hit points after a phase. `buildings` are those of the city that it is in."""
    full = UNITS.hp(kind)
    care_pct = effect("heal_pct", realm, buildings=buildings, tile=tile, unit=kind)
    rest = full * jnp.maximum(care_pct, 33 * tile.has_city) // 100
    rest += full // 10 * (jnp.int32(~UNITS.is_helicopter(kind)) + is_fortified)
    wear = full * UNITS.hp_loss_pct(kind) // 100 * ~(is_cargo | tile.is_airfield)
    return jnp.minimum(hp + has_rested * rest + effect("heal_flat", realm) - wear, full)
