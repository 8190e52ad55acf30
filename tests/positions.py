"""Hand-built positions of the empire game."""

from functools import partial

import jax
import numpy as np

from support import assert_equal
from target_gym.civ import economy, game, legality, sight
from target_gym.civ.bits import Bits
from target_gym.civ.forms import Orders, actor_shapes
from target_gym.civ.grid import Grid
from target_gym.civ.legality import KEYS, NOTHING, ByActor
from target_gym.civ.ruleset import DESPOTISM, IMPROVEMENTS, ITEMS, TECHS, TERRAINS, UNITS
from target_gym.civ.start import Side, Start, begin
from target_gym.civ.state import Sizes
from target_gym.civ.tiles import Tile

GRID = Grid(12, 8)
SIZES = Sizes(GRID, players=3, units=8, cities=3)


def at(x, y):
    return x * GRID.height + y


def stacked(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *jax.tree.map(typed, list(trees)))


def typed(leaf):
    return np.int32(leaf) if type(leaf) is int else leaf


def row(table, name):
    return table.row(name) if isinstance(name, str) else name


def side(units=(), cities=(), techs=(), government=DESPOTISM, has_embassies=False):
    """A unit is `(type, place)`. A city is `(place, size)`, then any buildings and its item."""
    units = [*units, *[(-1, 0)] * (SIZES.units - len(units))]
    cities = [*cities, *[(0, 0)] * (SIZES.cities - len(cities))]
    place, size, buildings, item = zip(
        *((*c, (), -1)[:2] + (*c[2:], (), -1)[:1] + (*c[3:], -1)[:1] for c in cities), strict=True
    )
    return Side(
        unit_kind=np.int32([row(UNITS, kind) for kind, _ in units]),
        unit_place=np.int32([place for _, place in units]),
        city_place=np.int32(place),
        city_size=np.int32(size),
        buildings=stacked(Bits.of(row(IMPROVEMENTS, x) for x in own) for own in buildings),
        item=np.int32([row(ITEMS, x) for x in item]),
        techs=Bits.of([0, *(row(TECHS, tech) for tech in techs)]),
        government=government,
        has_embassies=np.bool_(has_embassies),
    )


def start(ours, theirs, tiles=None, ground="Grassland", third=None):
    """`tiles` maps a place to `(terrain, extras)`. The third player is out, unless it is given."""
    tiles = [(tiles or {}).get(place, (ground, ())) for place in range(GRID.size)]
    return Start(
        tiles=stacked(Tile.of(row(TERRAINS, terrain), extras) for terrain, extras in tiles),
        continent=np.ones(GRID.size, np.int32),
        sides=stacked([ours, theirs, third or side()]),
        is_skirmish=np.True_,
    )


begun = jax.jit(partial(begin, jax.random.key(0), sizes=SIZES))


def position(ours, theirs=None, **map_):
    return begun(start(ours, theirs or side([("Explorer", at(11, 7))]), **map_))


ROUNDS = 3
HOME, EAST, WEST = at(3, 3), 4, 3
play = jax.jit(lambda key, world, orders: game.play(key, world, orders, 0, 1.0, ROUNDS))
known = jax.jit(sight.known)
books = jax.jit(lambda world: economy.reports(sight.known(world)))
masks = jax.jit(lambda world: legality.masks(legality.options(known(world), books(world))))


def given(world, times=1, ends=False, seed=0, **keys):
    """`unit={slot: key}`, `city={slot: key}`, `dipl={rival: key}`, `gov=key` and `tech=name`."""
    actions = ByActor(*map(np.full, actor_shapes(SIZES), NOTHING, [np.int32] * 5))
    for kind, chosen in keys.items():
        for slot, key in chosen.items() if isinstance(chosen, dict) else [((), chosen)]:
            getattr(actions, kind)[slot] = getattr(KEYS, kind).row(key)
    orders = Orders(actions, np.full(SIZES.units, times, np.int32), np.bool_(ends), np.False_)
    return jax.device_get(play(jax.random.PRNGKey(seed), world, orders))


def ordered(world, **orders):
    world, is_illegal = given(world, **orders)
    assert not is_illegal
    if orders.get("ends") and world.own.seat == 2 and not world.own.is_alive:
        return ordered(world, ends=True).replace(overflow=world.overflow)
    return world


def is_refused(world, **orders):
    after, is_illegal = given(world, **orders)
    if is_illegal:
        assert_equal(after, ordered(world))
    return is_illegal


def later(world, turns=1):
    seat = world.own.seat
    for _ in range(turns):
        while (world := ordered(world, ends=True)).own.seat != seat:
            pass
    return world


def with_city(world, **values):
    """Of the first slot."""
    cities = jax.device_get(world.own.cities)
    changes = {
        name: np.r_[x, getattr(cities, name)[1:]].astype(np.int32) for name, x in values.items()
    }
    return world.with_own(cities=cities.replace(**changes))


def kinds(nation):
    units = jax.device_get(nation.units)
    return UNITS["name"][units.kind[units.id > 0]].tolist()


def with_units(world, **values):
    """Of the first slots."""
    units = jax.device_get(world.own.units)
    changes = {
        name: np.r_[x, getattr(units, name)[len(x) :]].astype(np.int32)
        for name, x in values.items()
    }
    return world.with_own(units=units.replace(**changes))


def rival(world, number=0):
    return jax.tree.map(lambda x: x[number], world.others)
