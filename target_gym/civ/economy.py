"""The books of all of a player's cities."""

import jax
import jax.numpy as jnp

from target_gym.civ.arrays import NOWHERE, Flags, Ints, read, slots, total
from target_gym.civ.grid import CITY_TILES
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.output import Circumstances, Report, Yield, report, tile_yield
from target_gym.civ.ruleset import UNITS


def city_places(knowledge: Knowledge) -> Ints:
    """The 21 places of each city."""
    return knowledge.grid.around(knowledge.own.cities.spot, CITY_TILES)


def worked(knowledge: Knowledge) -> Flags:
    """Which of its 21 tiles each city works."""
    return read(knowledge.worked_by, city_places(knowledge)) == knowledge.own.city_marks[:, None]


def is_open(knowledge: Knowledge, places: Ints) -> Flags:
    """Whether the player's citizens may stand on these tiles, if no others do."""
    tile = read(knowledge.tiles, places)
    is_free = ~tile.is_foreign(knowledge.own.seat) & ~read(knowledge.presence, places).has_foreigner
    return tile.is_known & is_free


@jax.jit
def reports(knowledge: Knowledge) -> Report:
    cities, realm = knowledge.own.cities, knowledge.realm
    tiles = read(knowledge.tiles, city_places(knowledge))
    yields = tile_yield(tiles, realm, cities.buildings.widened(), cities.is_celebrating[:, None])
    land = Yield(*(total(each, worked(knowledge)) for each in yields))
    land, city = land._replace(trade=land.trade + cities.route_trade), circumstances(knowledge)
    return report(land, cities.size, cities.specialists, cities.buildings, realm, city)


@jax.jit
def circumstances(knowledge: Knowledge) -> Circumstances:
    own = knowledge.own
    units, cities = own.units, own.cities
    tile, kind = read(knowledge.tiles, units.spot), units.kind
    is_away = UNITS.is_armed(kind) & ~tile.has_city & (tile.owner != own.seat)
    is_home = units.exists & (units.home == slots(cities.id)[:, None])
    distance = knowledge.grid.distance(cities.place, own.capital)
    return Circumstances(
        science_rate=jnp.full_like(cities.id, own.government.science_rate),
        luxury_rate=jnp.full_like(cities.id, own.government.luxury_rate),
        cities=jnp.full_like(cities.id, own.city_count),
        palace_distance=jnp.where(own.capital < NOWHERE, distance, -1),
        food_upkeep=total(UNITS.upkeep_food(kind), is_home),
        shield_upkeep=total(UNITS.upkeep_shield(kind), is_home),
        at_war=total(UNITS.unhappy(kind) * (is_away | UNITS.field(kind)), is_home),
        garrison=total(~UNITS.civilian(kind), units.spot == cities.place[:, None]),
    )
