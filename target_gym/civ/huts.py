"""What a unit finds in a hut."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.civ import research, sight
from target_gym.civ.arrays import Flags, any_of, first, read, write
from target_gym.civ.recruits import enlisted
from target_gym.civ.ruleset import TECHS, UNITS, Extra, Table
from target_gym.civ.state import World
from target_gym.civ.tiles import bits_of
from target_gym.core import random
from target_gym.core.loops import repeat_while

_MAP_RADIUS_SQ = 30
_ODDS = {"25": 2, "50": 3, "100": 1, "tech": 3, "Legion": 2, "Settlers": 1, "map": 2}
_NAMES = [name for name, odds in _ODDS.items() for _ in range(odds)]
_FINDS = Table({"name": _NAMES})  # all as likely
_FINDS.add(
    gold=[int(name) if name.isdigit() else 0 for name in _NAMES],
    unit=[UNITS.row(name) if name in UNITS.names else -1 for name in _NAMES],
    **{f"is_{name}": np.equal(_NAMES, name) for name in ("tech", "map")},
)


def searched(key: PRNGKeyArray, world: World, entered: Flags) -> World:
    """The huts under units that have just moved, in slot order. An aircraft finds nothing.

    A hut stays on the map if it holds a unit for which the player has no free slot.
    """
    grid, units = world.grid, world.own.units

    def search_next(pending: tuple[Flags, World]) -> tuple[Flags, World]:
        waiting, world = pending
        slot = first(waiting)
        finder, drawing = read(units, slot), random.child(key, slot)
        tile, is_lucky = read(world.tiles, finder.place), waiting.any() & UNITS.is_land(finder.kind)
        bare = tile.with_(extras=tile.extras & ~bits_of(Extra.HUT))
        find = jnp.int32(random.uniform(random.child(drawing, 0), 0, len(_FINDS)))

        own, kind = world.own, _FINDS.unit(find)
        tech = any_of(random.child(drawing, 1), research.available(own.research.techs))
        learns = is_lucky & _FINDS.is_tech(find) & (tech < len(TECHS))
        is_mapped = grid.distance_sq(finder.place, grid.places) <= _MAP_RADIUS_SQ
        world = world.with_own(
            gold=own.gold + is_lucky * _FINDS.gold(find),
            research=research.learn(own.research, tech, learns),
            memory=sight.revealed(own.memory, is_lucky & _FINDS.is_map(find) & is_mapped),
        )
        has_unit = is_lucky & (kind >= 0)
        is_emptied = waiting.any() & ~(has_unit & own.units.exists.all())
        world = world.replace(tiles=write(world.tiles, finder.place, bare, is_emptied))
        world = enlisted(world, has_unit, kind, finder.place)
        return waiting & (units.place != finder.place), world

    start = entered & read(world.tiles, units.spot).has(Extra.HUT), world
    return repeat_while(lambda pending: pending[0], search_next, start)[1]
