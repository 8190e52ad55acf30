"""Where each kind of unit wants to be, and fields that lead there."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import sites, terrain_work
from target_gym.civ.arrays import Flags, best, read, some
from target_gym.civ.grid import CITY_TILES, Plane
from target_gym.civ.keys import Verb
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.ruleset import TERRAINS, UNITS, Extra, Relation
from target_gym.civ.tiles import Tile
from target_gym.core.fusion import stored

STEP = 3  # costs are in tenths of a site's worth
NO_GOAL = 10_000
_FAR = 1000
_SWEEPS = 8
_BEST_SITE = 150
_UNKNOWN_WORTH = 4
_UNKNOWN_SEA = 9 * STEP  # a ship explores when it knows of no errand within reach
_UNWORKED_STEPS = 3  # how much further a worker goes for a tile that a citizen works


class Goals(NamedTuple):
    """For each role, the cost of ending at each place, or `NO_GOAL`."""

    settler: Plane
    worker: Plane
    explorer: Plane
    soldier: Plane
    ship: Plane  # the rest are at sea
    laden_ship: Plane


def goals_of(knowledge: Knowledge) -> Goals:
    grid, own, tiles = knowledge.grid, knowledge.own, knowledge.tiles
    site = sites.site_values(grid, jnp.where(tiles.is_known, sites.worth(tiles), _UNKNOWN_WORTH))
    is_site = (
        sites.can_hold_city(tiles) & ~tiles.is_foreign(own.seat) & ~grid.near(tiles.has_city, 2)
    )
    is_target = knowledge.presence.has_enemy
    is_target |= tiles.has_city & own.stands(tiles.owner, Relation.WAR)
    # An army with no city to keep goes looking for the enemy.
    is_lead = ~own.memory.in_sight & ~own.cities.exists.any() & ~some(is_target)
    hunt = jnp.where(is_target | is_lead, 4 * STEP * (is_lead & tiles.is_known), NO_GOAL)
    detour = STEP * _UNWORKED_STEPS * (knowledge.worked_by == 0)
    settler = jnp.where(is_site, _BEST_SITE - 2 * site, NO_GOAL)
    units, unknown = own.units, jnp.where(tiles.is_known, NO_GOAL, _UNKNOWN_SEA)
    is_waiting = UNITS.founder(units.kind) & ~units.is_cargo & ~read(knowledge.overseas, units.spot)
    costs = Goals(
        settler=settler,
        worker=jnp.where(_needs_work(knowledge) & (tiles.owner == own.seat), detour, NO_GOAL),
        explorer=jnp.where(tiles.is_known, NO_GOAL, 0),
        soldier=jnp.where(tiles.is_water, NO_GOAL, hunt),
        ship=jnp.where(
            own.cities.exists.any(),
            jnp.where(grid.marked(units.spot, is_waiting), 0, unknown),
            jnp.where(tiles.is_land, NO_GOAL, hunt),
        ),
        laden_ship=jnp.where(is_site & knowledge.overseas, 0, unknown),
    )
    return Goals(*(cost.astype(jnp.int16) for cost in costs))


def fields(knowledge: Knowledge, goals: Goals) -> Plane:
    """For each role, the least cost of travel and goal. Beyond the sweeps it is a straight line."""
    grid, costs = knowledge.grid, stored(jnp.concatenate(goals)).reshape(len(goals), -1)
    beacons = best(-jnp.int32(costs))[:, None]
    line = jnp.where(some(costs < NO_GOAL)[:, None], _FAR, NO_GOAL)
    line += STEP * grid.distance(beacons, grid.places)
    tiles, kinds = knowledge.tiles, knowledge.own.units.kind
    has_trireme = some(knowledge.own.units.exists & UNITS.is_trireme(kinds))
    is_shoal = tiles.is_land | (has_trireme & (tiles.terrain == TERRAINS.row("Deep Ocean")))
    is_at_sea = np.arange(len(goals))[:, None] >= Goals._fields.index("ship")
    is_barred = jnp.where(is_at_sea, is_shoal & ~tiles.has_city, tiles.is_water)
    floor = stored(jnp.int16(NO_GOAL) * is_barred)

    def sweep(_: int, field: Plane) -> Plane:
        nearby = grid.swept(field, 1, jnp.minimum, NO_GOAL)
        return jnp.clip(nearby + STEP, floor, costs)

    return jax.lax.fori_loop(0, _SWEEPS, sweep, jnp.clip(jnp.int16(line), floor, costs))


def is_for_mining(tile: Tile) -> Flags:
    return (tile.terrain == TERRAINS.row("Hills")) | (tile.terrain == TERRAINS.row("Mountains"))


def _needs_work(knowledge: Knowledge) -> Flags:
    tiles, techs = knowledge.tiles, knowledge.own.research.techs
    has_water = sum(knowledge.grid.shifted(terrain_work.is_wet(tiles), CITY_TILES[:5], False)) > 0
    can_irrigate = has_water & terrain_work.is_suited(tiles, Verb.IRRIGATION)
    is_bare = ~tiles.has(Extra.IRRIGATION, Extra.MINE, Extra.OIL_WELL)
    needs_road = ~tiles.has(Extra.ROAD) & terrain_work.can_pave(tiles, techs)
    return (
        tiles.is_land
        & ~tiles.has_city
        & (needs_road | (is_bare & (can_irrigate | is_for_mining(tiles))))
    )
