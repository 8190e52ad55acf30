"""What only a city's owner knows of it, and what a Diplomat finds out."""

from typing import Any

import jax
import jax.numpy as jnp

from target_gym.civ import economy, growth, legality, production
from target_gym.civ.arrays import ceiling, first, read
from target_gym.civ.grid import CITY_RADIUS_SQ
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.output import Report
from target_gym.civ.ruleset import COINAGE, FIRST_UNIT, IMPROVEMENTS, ITEMS, NEVER, OUTPUTS
from target_gym.civ.sight import known
from target_gym.civ.state import World
from target_gym.core.loops import only_if

Fields = dict[str, Any]


def sheets(knowledge: Knowledge, books: Report) -> Fields:
    """CivRealm's fields of each of a player's cities."""
    cities = knowledge.own.cities
    made, surplus, people = books.made, books.surplus, books.people
    larder = growth.Larder(cities.size, cities.food)
    turns = growth.granary_turns(larder, surplus.food, cities.buildings, knowledge.realm)
    cost, is_unit, is_coinage = (
        ITEMS.cost(cities.item),
        cities.item >= FIRST_UNIT,
        cities.item == COINAGE,
    )
    missing, can_build = cost - cities.shields, legality.can_produce(knowledge)
    wait = jnp.where(surplus.shield > 0, ceiling(missing, jnp.maximum(surplus.shield, 1)), NEVER)
    zeros = jnp.zeros_like(cities.id)
    return {
        "food_stock": cities.food,
        "granary_size": growth.granary(cities.size),
        "granary_turns": turns,
        "growth_in": turns,
        "shield_stock": cities.shields,
        "buy_cost": production.price(cities.item, cities.shields),
        "production_kind": ~is_unit,
        "production_value": cities.item - FIRST_UNIT * is_unit,
        "turns_to_prod_complete": jnp.where(missing > 0, wait, 1) * ~is_coinage,
        "prod_process": cities.shields.astype(float) / cost * ~is_coinage,
        "before_change_shields": cities.first_shields,
        "turn_last_built": jnp.maximum(cities.last_built, 0),
        "last_turns_shield_surplus": cities.last_surplus,
        "luxury": made.luxury,
        "science": made.science,
        "bulbs": made.science,
        **{f"prod_{name}": getattr(made, name) for name in OUTPUTS[:4]},
        **{f"surplus_{name}": getattr(surplus, name) for name in OUTPUTS[:4]},
        "city_waste": zeros,
        "city_corruption": books.corruption,
        "city_pollution": books.pollution,
        "state": (1 + (cities.is_celebrating & books.is_happy)) * ~people.are_in_disorder,
        **{f"ppl_{name}": count for name, count in people._asdict().items()},
        "ppl_stages": jnp.stack([x for each in zip(*books.stages, strict=True) for x in each], -1),
        "can_build_unit": can_build[:, FIRST_UNIT:],
        "can_build_improvement": can_build[:, :FIRST_UNIT],
        "improvements": cities.buildings.flags(len(IMPROVEMENTS)),
        "city_radius_sq": zeros + CITY_RADIUS_SQ,
        "disbanded_shields": zeros,
        "caravan_shields": zeros,
    }


def dossier(world: World) -> Fields:
    """The sheet of the foreign city that the player has investigated, with its id, or zeros."""
    is_it = world.others.cities.exists & (world.others.cities.id == world.own.investigated)

    def compiled() -> Fields:
        host = known(world.seen_from(read(world.others.seat, first(is_it.any(-1)))))
        sheet = sheets(host, economy.reports(host)) | {"id": host.own.cities.id}
        return read(sheet, first(is_it.any(0)))

    return only_if(is_it, compiled, jax.tree.map(jnp.zeros_like, jax.eval_shape(compiled)))
