"""Caravans and trade routes."""

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ.arrays import Flags, Ints, first, read, slots, some, total
from target_gym.civ.bits import Bits
from target_gym.civ.effects import effect
from target_gym.civ.grid import Grid
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.ruleset import TECHS, UNITS
from target_gym.civ.state import Nation, Routes, Units, World
from target_gym.core.loops import only_if

_LEAST_STEPS = 9  # between two cities of one player
# For a marketplace and a route, and then for each of Railroad and Flight that is known.
_FACTORS = np.float32([[2 ** ((e - 585 * known) / 1000) for known in range(3)] for e in (0, 1585)])


def route_trade(grid: Grid, distance: Ints, sizes: Ints, foreign: Flags, overseas: Flags) -> Ints:
    """What each end gains every turn. `sizes` is the sum of both."""
    return (_weighted(grid, distance) + sizes) * (1 + foreign) * (1 + overseas) // 12


def bonus(grid: Grid, steps: Ints, surpluses: Ints, is_route: Flags, techs: Bits) -> Ints:
    """What a trader earns once, in gold and again in bulbs."""
    known = sum(jnp.int32(techs.has(TECHS.row(name))) for name in ("Railroad", "Flight"))
    base = (_weighted(grid, steps) + 10) * surpluses // 24
    return jnp.int32(jnp.ceil(base * jnp.asarray(_FACTORS)[jnp.int32(is_route), known]))


def _weighted(grid: Grid, distance: Ints) -> Ints:
    return (distance + 40 * distance // max(grid)) // 2


def possible(knowledge: Knowledge, places: Ints) -> tuple[Flags, Flags]:
    """Whether each unit could open a route to the city there, and if not, sell its goods."""
    own, units, tile = knowledge.own, knowledge.own.units, read(knowledge.tiles, places)
    is_far = knowledge.grid.steps(read(own.cities.place, units.home), places) >= _LEAST_STEPS
    is_foreign = tile.owner != own.seat
    can_trade = UNITS.trader(units.kind) & (units.home >= 0) & tile.has_city & (is_foreign | is_far)
    has_room = _has_room(own, knowledge.built, knowledge.spent)
    can_route = read(has_room, units.home) & (is_foreign | read(has_room, tile.city))
    can_route &= ~_is_listed(own.routes, units.home, places)
    return can_trade & can_route, can_trade & ~can_route


def delivered(world: World, trader: Units, place: Ints, trades: Flags, is_route: Flags) -> World:
    """One unit's goods reach a city. With no room for a route there, they are just sold."""
    own, nations, tile = world.own, world.nations, read(world.tiles, place)
    home, row = read(own.cities, trader.home), world.city_row(tile)
    has_room = jax.vmap(_has_room, (0, None, None))(nations, world.built, world.spent).ravel()
    is_route &= trades & read(has_room, trader.home) & read(has_room, row)
    is_route &= ~_is_listed(own.routes, trader.home, place)

    rows = slots(has_room).reshape(len(nations.seat), 1, -1)
    partner = jnp.where(rows == row, home.place + 1, (rows == trader.home) * (place + 1))
    free = first(nations.routes.swapaxes(1, 2) == 0)[:, None]
    is_written = is_route & (np.arange(len(own.routes))[:, None] == free)
    routes = nations.routes + is_written * partner

    surpluses = home.last_trade + world.city_on(tile).last_trade
    steps = world.grid.steps(home.place, place)
    earned = trades * bonus(world.grid, steps, surpluses, is_route, own.research.techs)
    research = own.research.replace(
        bulbs=own.research.bulbs + earned, first_bulbs=own.research.first_bulbs + earned
    )
    world = world.with_own(routes=routes[0], gold=own.gold + earned, research=research)
    return world.with_others(routes=routes[1:])


def reckoned(world: World) -> World:
    """The player's routes are valued, and those whose other end has changed hands are dropped."""
    own, grid, cities = world.own, world.grid, world.own.cities

    def valued() -> tuple[Routes, Ints]:
        places = own.routes - 1
        tile, everyones = read(world.tiles, places), jnp.concatenate(list(world.nations.routes), -1)
        is_open = _is_listed(everyones, world.city_row(tile), cities.place)
        trade = route_trade(
            grid,
            grid.distance(cities.place, jnp.maximum(places, 0)),
            cities.size + world.city_on(tile).size,
            tile.owner != own.seat,
            read(world.continent, places) != read(world.continent, cities.place),
        )
        return own.routes * is_open, total(trade, is_open, axis=0)

    routes, trade = only_if(own.routes > 0, valued, (own.routes, jnp.zeros_like(cities.id)))
    return world.with_own(routes=routes, cities=cities.replace(route_trade=trade))


def _has_room(nation: Nation, built: Bits, spent: Bits) -> Flags:
    return total(nation.routes > 0, axis=0) < effect("trade_routes", nation.realm(built, spent))


def _is_listed(routes: Routes, city: Ints, place: Ints) -> Flags:
    return some(read(routes.T, city) == place[..., None] + 1)
