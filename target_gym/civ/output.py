"""What a tile yields, and what one city makes of its tiles."""

from typing import NamedTuple

import jax.numpy as jnp

from target_gym.civ import mood
from target_gym.civ.arrays import Flags, Ints, divided, percent
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm, effect
from target_gym.civ.ruleset import ANARCHY, GOVERNMENTS, IMPROVEMENTS, OUTPUTS, TERRAINS, Extra
from target_gym.civ.tiles import Tile, bare_output

FOOD_PER_CITIZEN = 2
_FREE_POLLUTION = 20


class Yield(NamedTuple):
    food: Ints
    shield: Ints
    trade: Ints


class Outputs(NamedTuple):
    food: Ints
    shield: Ints
    trade: Ints
    gold: Ints
    luxury: Ints
    science: Ints


class Specialists(NamedTuple):
    entertainers: Ints
    scientists: Ints
    taxmen: Ints

    @property
    def total(self) -> Ints:
        return sum(self)


class Circumstances(NamedTuple):
    """What a city's player and units mean to it."""

    science_rate: Ints
    luxury_rate: Ints
    cities: Ints
    palace_distance: Ints  # -1 with no Palace
    food_upkeep: Ints  # these three are summed over the units whose home it is
    shield_upkeep: Ints
    at_war: Ints
    garrison: Ints


class Report(NamedTuple):
    made: Outputs
    surplus: Outputs
    corruption: Ints
    pollution: Ints
    stages: tuple[mood.People, ...]
    is_happy: Flags

    @property
    def people(self) -> mood.People:
        return self.stages[-1]


def tile_yield(tile: Tile, realm: Realm, buildings: Bits, is_celebrating: Flags) -> Yield:
    """What a city gets from working a tile."""
    is_mined = tile.has(Extra.MINE, Extra.OIL_WELL)
    is_irrigated = tile.has(Extra.IRRIGATION) | (tile.has_city & ~is_mined)
    built = Yield(
        is_irrigated * TERRAINS.irrigation_food(tile.terrain),
        is_mined * TERRAINS.mine_shield(tile.terrain),
        tile.has(Extra.ROAD) * TERRAINS.road_trade(tile.terrain) + tile.has(Extra.RIVER),
    )
    is_penalised = GOVERNMENTS.tile_penalty(realm.government) & ~is_celebrating

    def amount(output: str, extra: Ints) -> Ints:
        def value(name: str) -> Ints:
            return effect(name, realm, buildings=buildings, tile=tile, output=output)

        amount = bare_output(tile, output) + extra
        if output == "shield":
            amount += tile.has(Extra.RAILROAD) * (amount >> 1)
        amount += value("tile_add")
        amount += (amount > 0) * (
            value("tile_inc") + is_celebrating * value("tile_inc_celebrating")
        )
        amount += percent(amount, value("tile_pct"))
        amount -= is_penalised & (amount > 2)
        amount -= tile.has(Extra.POLLUTION) * (amount >> 1)
        return amount if output == "trade" else jnp.maximum(amount, tile.has_city)

    return Yield(*map(amount, Yield._fields, built))


def report(
    land: Yield,
    size: Ints,
    specialists: Specialists,
    buildings: Bits,
    realm: Realm,
    city: Circumstances,
) -> Report:
    """A city's books, from the sum of the tiles that it works."""

    def value(name: str, output: str | None = None) -> Ints:
        return effect(name, realm, buildings=buildings, output=output)

    corruption = _corruption(land.trade, realm.government, city.palace_distance)
    corruption -= percent(corruption, value("corruption_cut_pct", "trade")) * _is_cut(realm, city)
    trade = land.trade - (corruption := jnp.minimum(corruption, land.trade))
    science, gold, luxury = _shares(trade, realm.government, city)
    gold += 3 * specialists.taxmen
    luxury += 2 * specialists.entertainers
    science += 3 * specialists.scientists
    raw = Outputs(land.food, land.shield, trade, gold, luxury, science)
    made = Outputs(
        *(percent(x, 100 + value("output_pct", name)) for name, x in zip(OUTPUTS, raw, strict=True))
    )

    born = mood.born(realm.government, city.cities, size, specialists.total)
    stages = mood.stages(born, realm, buildings, made.luxury, city.garrison, city.at_war)
    people = stages[-1]
    by_size = percent(100 + value("pollution_size_pct"), 100 + value("pollution_tech_pct"))
    by_shields = jnp.maximum(100 + value("pollution_shield_pct"), 0)
    pollution = percent(made.shield, by_shields) + percent(size, by_size) - _FREE_POLLUTION

    used = _used(size, buildings, realm, city)
    rioting = made._replace(
        food=jnp.minimum(made.food, used.food),
        shield=jnp.minimum(made.shield, used.shield),
        gold=0,
        science=0,
    )
    made = Outputs(*map(jnp.where, [people.are_in_disorder] * len(made), rioting, made))
    surplus = Outputs(*map(jnp.subtract, made, used))
    return Report(
        made, surplus, corruption, jnp.maximum(pollution, 0), stages, people.are_happy(size)
    )


def _corruption(trade: Ints, government: Ints, distance: Ints) -> Ints:
    per_tile = GOVERNMENTS.corruption_per_tile(government)
    lost = percent(trade, GOVERNMENTS.corruption_pct(government) + per_tile * distance)
    return jnp.where((distance < 0) & (per_tile > 0), trade, lost)


def _is_cut(realm: Realm, city: Circumstances) -> Flags:
    """A Courthouse does nothing for a government that needs a Palace and has none."""
    return (city.palace_distance >= 0) | (GOVERNMENTS.corruption_per_tile(realm.government) == 0)


def _shares(trade: Ints, government: Ints, city: Circumstances) -> list[Ints]:
    """Science, gold and luxury. What rounding leaves over goes to the largest remainders."""
    science = jnp.where(government == ANARCHY, 0, city.science_rate)
    luxury = jnp.where(government == ANARCHY, 100, city.luxury_rate)
    exact = [divided(trade * rate, 100) for rate in (science, 100 - science - luxury, luxury)]
    shares = [share for share, _ in exact]
    # A tie goes to the smaller share, and then to the first.
    claims = [left * 2**20 - 4 * share - place for place, (share, left) in enumerate(exact)]
    spare = trade - sum(shares)
    ranks = [sum(jnp.int32(other > claim) for other in claims) for claim in claims]
    return [share + (rank < spare) for share, rank in zip(shares, ranks, strict=True)]


def _used(size: Ints, buildings: Bits, realm: Realm, city: Circumstances) -> Outputs:
    government, upkeeps = realm.government, IMPROVEMENTS["upkeep"]
    food = FOOD_PER_CITIZEN * size + GOVERNMENTS.food_upkeep_factor(government) * city.food_upkeep
    shield = jnp.maximum(city.shield_upkeep - GOVERNMENTS.free_shield_upkeep(government), 0)
    free = effect("free_upkeep", realm)
    gold = sum(
        upkeep * (upkeep > free) * (buildings & Bits.where(upkeeps == upkeep)).count()
        for upkeep in set(upkeeps.tolist()) - {0}
    )
    return Outputs(food, shield, 0, gold, 0, 0)
