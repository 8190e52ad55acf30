"""A round of attacks. Each tile is attacked once at most."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.civ import duel, movement
from target_gym.civ.arrays import NOWHERE, Flags, Ints, changed, flat, read, slots, total, winners
from target_gym.civ.bits import Bits
from target_gym.civ.diplomacy import MOST_LOVE
from target_gym.civ.duel import Chance, Fighter, Side
from target_gym.civ.effects import Realm, effect
from target_gym.civ.ruleset import FRAGMENTS, UNITS, Extra
from target_gym.civ.state import Nation, Units, World
from target_gym.civ.tiles import Tile
from target_gym.core import random

_PROMOTION_PCT = np.array([50, 33, 20, 0], np.int32)
_GRUDGE = 200


def attack(key: PRNGKeyArray, world: World, wanted: Flags, directions: Ints) -> tuple[World, Flags]:
    """Also gives who attacked: of those that wanted one tile, the lowest slot."""
    grid, own, theirs = world.grid, world.own, world.others.units
    count = len(own.units.id)
    targets = grid.towards(own.units.spot, directions)
    attackers = winners(targets, grid.size, wanted)
    # The rest is worked out for each foreign unit, against the attacker of its tile.
    foe = read(grid.marked(targets, attackers * (slots(targets) + 1)), theirs.spot) - 1
    tile, foe_fighter = read(world.tiles, theirs.spot), read(Fighter.of(own.units), foe)
    ours, their_side = jax.vmap(partial(_sides, world))(world.others, foe_fighter, tile)
    can_defend = (foe >= 0) & ~(theirs.is_cargo & tile.is_water)
    candidates = flat((can_defend, theirs.kind, their_side, ours))
    defends = duel.defenders(foe.ravel(), count, *candidates).reshape(foe.shape)

    fight_draw, promotion_draw = random.uniform(key, 0, 1, np.arange(2 * count).reshape(2, count))
    our_hp, their_hp = duel.fought(read(fight_draw, foe), ours, their_side)
    hp_left = jax.ops.segment_sum(our_hp.ravel(), jnp.where(defends, foe, NOWHERE).ravel(), count)
    has_won = attackers & (hp_left > 0)

    units = _after_attacking(own.units, attackers, hp_left, world.realm)
    units = _promoted(units, has_won, promotion_draw, world.realm)
    stormed = jnp.where(has_won & UNITS.is_land(own.units.kind), targets, -1)
    others = jax.vmap(partial(_after_defending, world, stormed))(
        world.others, defends, their_hp, read(has_won, foe), tile, read(promotion_draw, foe)
    )
    killed = total(theirs.exists & ~others.units.exists, axis=None)
    own = changed(own, attackers.any(), last_fight=world.turn)
    own = own.replace(units=units, units_killed=own.units_killed + killed)
    love = jnp.maximum(world.their_ties.love - _GRUDGE * total(defends), -MOST_LOVE)
    return world.replace(own=own, others=others).with_their_ties(love=love), attackers


def moves_spent(kind: Ints, hp_before: Ints, hp_after: Ints, moves: Ints, realm: Realm) -> Ints:
    """What an attack costs: a move, and what the damage takes from a turn's moves."""
    slowing = movement.move_rate(kind, hp_before, realm) - movement.move_rate(kind, hp_after, realm)
    return jnp.where(UNITS.one_attack(kind), moves, jnp.minimum(FRAGMENTS + slowing, moves))


def is_sheltered(tile: Tile) -> Flags:
    """Whether a stack outlives its defender here."""
    return tile.has_city | tile.has(Extra.FORTRESS, Extra.AIRBASE)


def loses_citizen(size: Ints, is_stormed: Flags, buildings: Bits, realm: Realm) -> Flags:
    """A city is stormed when a land unit beats its defender."""
    return (size > 1) & is_stormed & (effect("keeps_citizens", realm, buildings=buildings) == 0)


def _sides(world: World, nation: Nation, foe: Fighter, tile: Tile) -> tuple[Side, Side]:
    units, buildings = nation.units, world.city_on(tile).buildings
    realm = nation.realm(world.built, world.spent)
    return duel.sides(foe, Fighter.of(units), units.is_fortified, tile, buildings, realm)


def _after_attacking(units: Units, attackers: Flags, hp: Ints, realm: Realm) -> Units:
    cost = moves_spent(units.kind, units.hp, hp, units.moves, realm)
    units = changed(movement.exerted(units, attackers, cost), attackers, hp=hp)
    return units.without(attackers & ((hp == 0) | UNITS.is_missile(units.kind)))


def _after_defending(
    world: World,
    stormed: Ints,
    nation: Nation,
    defends: Flags,
    hp: Ints,
    is_beaten: Flags,
    tile: Tile,
    draw: Chance,
) -> Nation:
    units, cities, realm = nation.units, nation.cities, nation.realm(world.built, world.spent)
    dies = is_beaten & (defends | ~is_sheltered(tile))
    holds = defends & ~is_beaten
    has_lost = jnp.any(dies & UNITS.leader(units.kind))
    units = _promoted(changed(units, holds, hp=hp), holds, draw, realm).without(dies | has_lost)

    is_stormed = (cities.spot[:, None] == stormed).any(-1)
    shrinks = loses_citizen(cities.size, is_stormed, cities.buildings, realm)
    return changed(nation, defends.any(), last_fight=world.turn).replace(
        units=units,
        cities=cities.replace(size=cities.size - shrinks),
        is_alive=nation.is_alive & ~has_lost,
        units_killed=nation.units_killed + total(holds),
    )


def _promoted(units: Units, survivors: Flags, draw: Chance, realm: Realm) -> Units:
    bonus_pct = effect("promotion_pct", realm, unit=units.kind)
    is_lucky = 1e4 * draw < read(_PROMOTION_PCT, units.level) * (100 + bonus_pct)
    can_rise = units.level + 1 < UNITS.levels(units.kind)
    return units.replace(level=units.level + (survivors & is_lucky & can_rise))
