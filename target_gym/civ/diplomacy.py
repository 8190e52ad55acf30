"""Relations between players: how pacts run out or are broken, and what that does to units."""

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import production, transport
from target_gym.civ.arrays import Flags, Ints, best, changed, read
from target_gym.civ.effects import Realm, effect
from target_gym.civ.ruleset import GOVERNMENTS, UNITS, Relation
from target_gym.civ.state import Nation, Units, World

MOST_LOVE = 1000
_PACT_TURNS = 16
_LOVE_A_TURN = 10


def with_relation(world: World, where: Flags, relation: Ints) -> World:
    return world.with_ties(where, relation=relation, pact_ends=world.turn + _PACT_TURNS)


def is_vetoed(realm: Realm) -> Flags:
    """Whether a senate keeps the player from breaking a pact."""
    return (GOVERNMENTS.senate(realm.government) > 0) & (effect("no_anarchy", realm) == 0)


def cancelled(world: World, where: Flags) -> World:
    was_allied = world.own.ties.stands(Relation.ALLIANCE)
    relation = jnp.where(was_allied, int(Relation.ARMISTICE), int(Relation.WAR))
    return with_relation(world, where, relation)


def aged(world: World) -> World:
    """As the player's phase starts. When Peace comes, its soldiers on the other's land disband."""
    ties, is_due = world.own.ties, world.own.ties.pact_ends == world.turn
    relation = jnp.where(ties.stands(Relation.CEASEFIRE), int(Relation.WAR), int(Relation.PEACE))
    is_timed = ties.stands(Relation.CEASEFIRE, Relation.ARMISTICE)
    world = world.with_ties(is_due & is_timed, relation=relation)

    own, units = world.own, world.own.units
    is_new_peace = is_due & own.ties.stands(Relation.PEACE)
    is_trespassing = own.is_among(read(world.tiles, units.spot).owner, is_new_peace)
    charm = jax.vmap(lambda rival: effect("love", rival.realm(world.built, world.spent)))
    love = ties.love + _LOVE_A_TURN * own.ties.has_pact + charm(world.others)
    world = world.with_own(units=units.without(is_trespassing & ~UNITS.civilian(units.kind)))
    return world.with_own_ties(love=jnp.minimum(love, MOST_LOVE))


def evicted(world: World) -> World:
    """Units leave the cities and ships of those who are no allies.

    The player's units, and passengers on another's ship, also leave tiles that they would then
    share with such. Each goes to the nearest city of its own that it can be in, or is lost.
    """
    grid, nations = world.grid, transport.settled(world).nations

    def host(nation: Nation) -> Ints:
        return (nation.units.carrier - 1) // len(nation.units.id)

    def is_unwelcome(nation: Nation) -> Flags:
        tile = read(world.tiles, nation.units.spot)
        return nation.is_unallied(host(nation)) | (tile.has_city & nation.is_unallied(tile.owner))

    unwelcome = jax.vmap(is_unwelcome)(nations)

    def evict(nation: Nation, leaves: Flags, is_mover: Flags) -> Units:
        units, cities, tile = nation.units, nation.cities, read(world.tiles, nation.units.spot)
        strangers = nation.is_unallied(nations.seat)[:, None] & ~unwelcome
        is_contested = read(grid.marked(nations.units.spot, strangers), units.spot)
        is_guest = units.is_cargo & (host(nation) != nation.seat)
        is_home = tile.has_city & (tile.owner == nation.seat)
        leaves |= (is_mover | is_guest) & is_contested & ~is_home
        is_port = production.site_at(grid, world.tiles, cities.spot).coast
        is_fit = cities.exists & (is_port | ~UNITS.is_ship(units.kind)[:, None])
        refuge = best(-grid.distance_sq(units.place[:, None], cities.place), is_fit)
        units = changed(units, leaves, place=read(cities.place, refuge), carrier=0, job=0)
        return units.without(leaves & ~is_fit.any(-1))

    units = jax.vmap(evict)(nations, unwelcome, np.arange(world.own.players) == 0)
    return world.with_nations(nations.replace(units=units))
