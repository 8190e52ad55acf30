"""What a city can build, and at what price."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from target_gym.civ.arrays import Flags, Ints, best, changed, read
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm, effect
from target_gym.civ.grid import CITY_TILES, Grid
from target_gym.civ.ruleset import (
    BARRACKS,
    COINAGE,
    FIRST_UNIT,
    IMPROVEMENTS,
    ITEMS,
    UNITS,
    WONDERS,
    Extra,
    obsolete,
)
from target_gym.civ.state import Units
from target_gym.civ.tiles import Tile

# CivRealm has no action that launches either.
IS_OFFERED = np.concatenate([IMPROVEMENTS["kind"] != "space", ~UNITS["nuclear"]])


def _successors() -> np.ndarray:
    """For each unit type, how many upgrades away each other is, or 0."""
    steps = np.zeros((len(UNITS), len(UNITS)), np.int32)
    for kind in range(len(UNITS)):
        later = kind
        while (later := UNITS["obsolete_by"][later]) >= 0:
            steps[kind, later] = steps[kind].max() + 1
    return steps


_SUCCESSORS = _successors()
_SUCCESSOR_TECHS = Bits.where((_SUCCESSORS > 0) @ (UNITS["tech"][:, None] == np.arange(96)))
_GROUP = np.isin(ITEMS["kind"], ["wonder", "palace"]) + 2 * (ITEMS["kind"] == "unit")
ITEMS.add(group=_GROUP, is_wonder=ITEMS["kind"] == "wonder")


class Site(NamedTuple):
    """What is on a city's tile or beside it."""

    coast: Flags
    river: Flags


def site_at(grid: Grid, tiles: Tile, place: Ints) -> Site:
    near = read(tiles, grid.around(place, CITY_TILES[:9]))
    return Site(near.is_water.any(-1), near.has(Extra.RIVER).any(-1))


def current_units(techs: Bits) -> Flags:
    """The unit types whose tech is known, and none of whose successors' is."""
    return techs.has(UNITS["tech"]) & ~(techs & _SUCCESSOR_TECHS).any() & ~UNITS["unbuildable"]


def buildable(realm: Realm, buildings: Bits, site: Site) -> Flags:
    """For each item, along a new last axis."""
    has, rows = buildings.widened().has, np.arange(len(IMPROVEMENTS))
    coast, river = (jnp.asarray(each)[..., None] for each in site)
    excluded = realm.built | realm.spent | (obsolete(realm.techs) - WONDERS)
    improvements = (
        realm.techs.has(IMPROVEMENTS["tech"])
        & ~has(rows)
        & ~excluded.has(rows)
        & ~_has_better_barracks(buildings)
        & ((IMPROVEMENTS["needs"] < 0) | has(IMPROVEMENTS["needs"]))
        & ((IMPROVEMENTS["site"] != "coast") | coast)
        & ((IMPROVEMENTS["site"] != "river") | river)
        & ((IMPROVEMENTS["kind"] != "space") | (effect("allows_space", realm) > 0))
    )
    units = current_units(realm.techs) & (~UNITS["is_ship"] | coast)
    units &= ~UNITS["nuclear"] | (effect("allows_nuclear", realm) > 0)
    return jnp.concatenate([improvements, units], -1)


def _has_better_barracks(buildings: Bits) -> Flags:
    rows = np.arange(len(IMPROVEMENTS))
    is_barracks = np.array(["Barracks" in name for name in IMPROVEMENTS.names])
    better = Bits.where(is_barracks[:, None] & (rows > rows[:, None])) & BARRACKS
    return (buildings.widened() & better).any()


def default_item(techs: Bits) -> Ints:
    """The latest plain defender."""
    return FIRST_UNIT + best(np.arange(len(UNITS)), current_units(techs) & UNITS["first_build"])


def upgrades(techs: Bits) -> Ints:
    """For each unit type, its last successor that can be built, or itself."""
    is_option = (_SUCCESSORS > 0) & current_units(techs)
    return best(_SUCCESSORS, is_option | np.eye(len(UNITS), dtype=bool))


def price(item: Ints, shields: Ints) -> Ints:
    """The gold that finishes an item."""
    missing = jnp.maximum(ITEMS.cost(item) - shields, 0) * (item != COINAGE)
    surcharge = jnp.where(item >= FIRST_UNIT, missing**2 // 20, 2 * missing * ITEMS.is_wonder(item))
    return (2 * missing + surcharge) * jnp.where(shields == 0, 2, 1)


def upgrade_price(old: Ints, new: Ints) -> Ints:
    return price(FIRST_UNIT + new, UNITS.cost(old) // 2)


def after_switch(old: Ints, new: Ints, shields: Ints, exempt: Ints) -> Ints:
    """The stock after a change of item. A change of kind halves all but the `exempt` shields."""
    kept = jnp.clip(exempt, 0, shields)
    return jnp.where(ITEMS.group(old) == ITEMS.group(new), shields, kept + (shields - kept) // 2)


def upgraded(units: Units, where: Flags, kind: Ints) -> Units:
    hp = jnp.maximum(units.hp * UNITS.hp(kind) // UNITS.hp(units.kind), 1)
    level = jnp.minimum(units.level, UNITS.levels(kind) - 1)
    return changed(units, where, kind=kind, hp=hp, level=level)
