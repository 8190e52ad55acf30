"""A player's table of foreign cities. Its rows are independent of the owners' hidden slots."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from target_gym.civ.arrays import Ints, changed, first, read, slots, some, total
from target_gym.civ.bits import Bits
from target_gym.civ.keys import Clause, clause_rows
from target_gym.civ.ruleset import IMPROVEMENTS, PALACE, WONDERS
from target_gym.civ.state import Gifts, PlaceFlags, Towns, World

_VISIBLE_BUILDINGS = WONDERS | Bits.of([PALACE, IMPROVEMENTS.row("City Walls")])
_FIRST_CLAUSE = clause_rows(Clause.TRADE_CITY).start


def update_foreign_cities(world: World, is_observed: PlaceFlags) -> Towns:
    """Return `world.own.towns` updated from the observed tiles and the cities offered in meetings.

    New cities take the free rows in order of tile index. A rival has no more cities than rows, so
    a full table holds a stale entry, and the first row that is not observed is then replaced.
    """
    towns, cities, matches = world.own.towns, world.others.cities, _match_rows_to_slots(world)
    is_offered, is_listed = world.their_ties.gifts[_get_clause_slice(world)].T, some(matches, 1)
    is_seen = read(is_observed, cities.spot) | (is_offered & ~is_listed)
    is_new, is_gone = is_seen & ~is_listed, read(is_observed, towns.spot) & ~some(matches)
    towns = towns.without(is_gone)

    is_confirmed = some(matches & (is_seen | is_offered)[:, None])
    priority = (jnp.int32(towns.exists) + is_confirmed) * towns.id.shape[-1] + slots(towns.id)
    row_rank = total(priority[:, None] < priority[..., None])
    city_rank = total(is_new[:, None] & (cities.place[:, None] < cities.place[..., None]))
    is_assigned = is_new[:, None] & (row_rank[..., None] == city_rank[:, None])
    is_source = is_assigned | (matches & is_seen[:, None])
    visible = Towns(
        id=cities.id,
        place=cities.place,
        size=cities.size,
        mood=jnp.int32(cities.was_happy) - (cities.disorder_turns > 0),
        buildings=cities.buildings & _VISIBLE_BUILDINGS,
    )
    update = jax.vmap(read)(visible, first(is_source))
    return changed(towns, update.exists, **vars(update))


def to_observed_gifts(world: World, gifts: Gifts) -> Gifts:
    """Return the rivals' `gifts` with cities indexed by the player's rows, not by owner slots."""
    clauses = _get_clause_slice(world)
    is_offered = some(_match_rows_to_slots(world) & gifts[clauses].T[:, None])
    return jnp.concatenate([gifts[: clauses.start], is_offered.T, gifts[clauses.stop :]])


def to_owner_clauses(world: World, clauses: Ints) -> Ints:
    """Return one clause per rival, with a city's row replaced by its owner's slot.

    The result is past the end of `CLAUSES` if the rival no longer has that city.
    """
    slot = jax.vmap(read)(first(_match_rows_to_slots(world)), clauses - _FIRST_CLAUSE)
    return jnp.where(clauses >= _FIRST_CLAUSE, _FIRST_CLAUSE + slot, clauses)


def _match_rows_to_slots(world: World) -> Bool[Array, "rivals rows slots"]:
    towns = world.own.towns
    return towns.exists[..., None] & (towns.id[..., None] == world.others.cities.id[:, None])


def _get_clause_slice(world: World) -> slice:
    return slice(_FIRST_CLAUSE, _FIRST_CLAUSE + len(world.own.cities.id))
