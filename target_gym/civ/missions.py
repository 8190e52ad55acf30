"""How a mini-game is scored, won and lost. The player is seat 0."""

from enum import IntEnum
from typing import NamedTuple

import jax
import jax.numpy as jnp

from target_gym.civ import sites
from target_gym.civ.arrays import Flags, Ints, read, total
from target_gym.civ.bits import Bits
from target_gym.civ.grid import CITY_TILES
from target_gym.civ.output import tile_yield
from target_gym.civ.ruleset import GOVERNMENTS, WONDERS
from target_gym.civ.state import World

FIFTHS = 5  # scores are whole numbers of these


class Aim(IntEnum):
    BUILD_CITY = 0
    BUILD_INFRA = 1
    BUILD_WONDER = 2
    SETTLE_OVERSEAS = 3
    TRADE_TECH = 4
    DEFEAT = 5  # this and all below are battles
    TAKE_CITY = 6
    HOLD_CITY = 7


class Mission(NamedTuple):
    aim: Ints
    goal: Ints  # a score; a battle has none
    continent: Ints  # that the player's city starts on


class Verdict(NamedTuple):
    score: Ints
    is_won: Flags
    is_lost: Flags


def verdict(world: World, mission: Mission, is_late: Flags) -> Verdict:
    """`world` is from seat 0's side, and `is_late` says that the last turn is over."""
    own, foe = world.own, read(world.others, 0)
    has_city = own.cities.exists.any()
    # Of the cities that there were before turn 1.
    holds, foe_holds = (jnp.any(x.cities.exists & (x.cities.founded == 0)) for x in (own, foe))
    place = jnp.where(has_city, own.cities.place[0], own.units.place[0])
    site = read(sites.site_values(world.grid, sites.worth(world.tiles)), place)
    estate = _improved_worth(world, place)
    has_wonder = (own.cities.buildings.union(own.cities.exists) & WONDERS).any()
    is_overseas = read(world.continent, own.cities.place) != mission.continent
    has_colony, has_traded = jnp.any(own.cities.exists & is_overseas), own.techs_traded > 0
    lead = FIFTHS * (total(own.units.exists) - total(foe.units.exists))
    verdicts = {
        Aim.BUILD_CITY: Verdict(site, has_city & (site >= mission.goal), ~own.units.exists.any()),
        Aim.BUILD_INFRA: Verdict(estate, estate >= mission.goal, ~has_city),
        Aim.BUILD_WONDER: Verdict(FIFTHS * has_wonder, has_wonder, ~has_city),
        Aim.SETTLE_OVERSEAS: Verdict(FIFTHS * has_colony, has_colony, ~has_city),
        Aim.TRADE_TECH: Verdict(FIFTHS * has_traded, has_traded, ~has_city),
        Aim.DEFEAT: Verdict(lead, ~foe.is_alive, ~own.is_alive),
        Aim.TAKE_CITY: Verdict(lead - FIFTHS * foe.city_count, ~foe_holds, ~own.is_alive),
        Aim.HOLD_CITY: Verdict(
            lead + FIFTHS * own.city_count, holds & (is_late | ~foe.is_alive), ~holds
        ),
    }
    score, is_won, is_lost = read(
        jax.tree.map(lambda *x: jnp.stack(x), *map(verdicts.get, Aim)), mission.aim
    )
    return Verdict(jnp.int32(score), is_won, ~is_won & (is_lost | is_late))


def _improved_worth(world: World, place: Ints) -> Ints:
    """Of a city's 21 tiles, under a government that neither adds nor takes away."""
    tiles = read(world.tiles, world.grid.around(place, CITY_TILES)).with_(city=-1)
    realm = world.realm._replace(government=jnp.int32(GOVERNMENTS.row("Monarchy")))
    food, shield, trade = tile_yield(tiles, realm, Bits.of(), jnp.asarray(False))
    return total(2 * food + 2 * shield + trade)
