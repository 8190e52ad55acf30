"""The order of play: a player's orders, the end of its phase, and the start of the next."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.civ import (
    borders,
    diplomacy,
    government,
    movement,
    score,
    terrain_work,
    trade,
    transport,
)
from target_gym.civ.arrays import Ints, read
from target_gym.civ.citizens import place_citizens
from target_gym.civ.harvest import harvest
from target_gym.civ.legality import ByActor
from target_gym.civ.orders import obey
from target_gym.civ.output import Report
from target_gym.civ.sight import look, meet, update_tracking
from target_gym.civ.state import World
from target_gym.civ.treaties import Answer
from target_gym.core.batching import select
from target_gym.core.loops import only_if


@partial(jax.jit, static_argnames="answer")
def act(
    key: PRNGKeyArray,
    world: World,
    actions: ByActor,
    repeats: Ints,
    rounds: Ints,
    answer: Answer | None,
) -> World:
    """Obey orders that have been judged legal. The player's phase goes on."""
    world = meet(obey(key, world, actions, repeats, rounds, answer))
    others = jax.vmap(score.unless_defeated, (0, None))(world.others, world.is_skirmish)
    own = score.unless_defeated(world.own, world.is_skirmish)
    return world.replace(own=own, others=others)


@jax.jit
def pass_on(key: PRNGKeyArray, world: World, books: Report, loads: Ints) -> World:
    """End the player's phase, and start the next player's."""
    world = harvest(key, _rest(world), books, loads)
    world = world.replace(own=score.unless_defeated(world.own, world.is_skirmish)).handed_on()
    is_new_turn = world.own.seat == 0
    redrawn = only_if(is_new_turn, lambda: borders.redraw(world).tiles, world.tiles)
    world = world.replace(
        tiles=select(is_new_turn, redrawn, world.tiles), turn=world.turn + is_new_turn
    )
    return start_phase(world)


def put_in_order(world: World) -> World:
    """What follows from any change, for the player whose phase it is."""
    return place_citizens(update_tracking(look(trade.reckoned(transport.settled(world)))))


def start_phase(world: World) -> World:
    world = terrain_work.work(diplomacy.aged(world))
    own = world.own
    units, cities, research = own.units, own.cities, own.research
    no_units, no_cities = jnp.zeros_like(units.is_done), jnp.zeros_like(cities.has_sold)
    moves = movement.move_rate(units.kind, units.hp, world.realm)
    return world.with_own(
        turns_alive=own.turns_alive + own.is_alive,
        units=units.replace(moves=moves, has_moved=no_units, is_done=no_units),
        cities=cities.replace(
            first_item=cities.item,
            first_shields=cities.shields,
            has_bought=no_cities,
            has_sold=no_cities,
        ),
        research=research.replace(first_target=research.target, first_bulbs=research.bulbs),
        government=government.settled(own.government, world.turn),
    )


def _rest(world: World) -> World:
    """Units heal or wear out, and burn fuel."""
    units = world.own.units
    tile = read(world.tiles, units.spot)
    repose = ~units.has_moved, units.is_fortified, units.is_cargo
    buildings = world.city_on(tile).buildings
    hp = movement.healed(units.kind, units.hp, *repose, tile, buildings, world.realm)
    return world.with_own(units=transport.refuelled(units.replace(hp=hp).without(hp <= 0), tile))
