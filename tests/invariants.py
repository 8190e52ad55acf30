"""What holds in every position of the empire game."""

from itertools import combinations

import jax
import numpy as np
from scipy import ndimage

from support import assert_equal
from target_gym.civ.ruleset import PALACE, TERRAINS, UNITS, Extra, Relation
from target_gym.civ.tiles import Tile
from target_gym.core.batching import rows_of


def check_world(world):
    """One game, in NumPy, during seat 0's phase."""
    nations = [world.own, *(rows_of(world.others, n) for n in range(world.own.players - 1))]
    ids = np.concatenate([table.id for x in nations for table in (x.units, x.cities)])
    assert len(set(ids[ids > 0])) == (ids > 0).sum()
    assert world.tiles.has_city.sum() == sum(x.cities.exists.sum() for x in nations)
    for nation in nations:
        _check_cities(world, nation)
    _check_units(world, nations)
    for a, b in combinations(nations, 2):
        relation = a.ties.relation[a.rank_of(b.seat) - 1]
        assert relation == b.ties.relation[b.rank_of(a.seat) - 1]
        assert relation == Relation.ALLIANCE or not _stands(a) & _stands(b)

    cities = world.own.cities
    workers = (world.worked_by == np.flatnonzero(cities.exists)[:, None] + 1).sum(1) - 1
    assert_equal(workers + sum(cities.specialists)[cities.exists], cities.size[cities.exists])
    _check_sight(world, nations)
    _check_home_continent(world)


def _stands(nation):
    return {x for table in (nation.units, nation.cities) for x in table.place[table.exists]}


def _check_cities(world, nation):
    cities, homes = rows_of(nation.cities, nation.cities.exists), nation.units.home
    assert nation.cities.exists[homes[nation.units.exists & (homes >= 0)]].all()
    assert (world.tiles.owner[cities.place] == nation.seat).all()
    assert_equal(world.tiles.city[cities.place], np.flatnonzero(nation.cities.exists))
    assert cities.buildings.has(PALACE).sum() == bool(len(cities.id))
    stocks = nation.gold, nation.research.bulbs, *cities.food, *cities.shields, *cities.size - 1
    assert min(stocks) >= 0


def _check_units(world, nations):
    table = jax.tree.map(lambda *x: np.concatenate(x), *(x.units for x in nations))
    units = rows_of(table, table.exists)
    assert ((units.hp > 0) & (units.hp <= UNITS["hp"][units.kind])).all()
    assert (units.fuel_used < np.maximum(UNITS["fuel"][units.kind], 1)).all()
    is_native = (UNITS["terrains"][units.kind] >> world.tiles.terrain[units.place]) & 1 == 1
    assert (is_native | units.is_cargo | world.tiles.has_city[units.place]).all()
    cargo = rows_of(units, units.is_cargo)
    ships = rows_of(table, cargo.carrier - 1)
    assert ships.exists.all() and (ships.place == cargo.place).all()
    assert (np.bincount(cargo.carrier)[cargo.carrier] <= UNITS["capacity"][ships.kind]).all()


def _check_sight(world, nations):
    """Each unit and city sees its own disc, and a land unit in a Fortress may see further."""
    grid, least, most = world.grid, *np.zeros((2, world.grid.size), bool)
    x, y = grid.xy(grid.places)
    for nation in [
        world.own,
        *(each for each in nations[1:] if each.ties.gives_vision[-each.seat]),
    ]:
        units, cities = (rows_of(t, t.exists) for t in (nation.units, nation.cities))
        places = np.append(units.place, cities.place)[:, None]
        dx = abs(x - x[places])
        apart = np.minimum(dx, grid.width - dx) ** 2 + (y - y[places]) ** 2
        reach = np.append(UNITS["vision_sq"][units.kind], [5] * len(cities.id))[:, None]
        least |= (apart <= reach).any(0)
        most |= (apart <= reach + 8 * np.asarray(world.tiles.has(Extra.FORTRESS))[places]).any(0)
    assert ((least <= world.own.memory.in_sight) & (world.own.memory.in_sight <= most)).all()


def _check_home_continent(world):
    """It is the component of the known land that has the capital."""
    own, is_land = world.own, np.asarray(world.own.memory.tiles.is_land).reshape(world.grid)
    capitals = own.cities.place[own.cities.exists & own.cities.buildings.has(PALACE)]
    expected = np.isin(world.grid.places, capitals).reshape(world.grid)
    while True:
        padded = np.pad(expected, [(0, 0), (1, 1)])
        dilated = is_land & ndimage.maximum_filter(padded, 3, mode="wrap")[:, 1:-1]
        if np.array_equal(dilated, expected):
            break
        expected = dilated
    assert_equal(own.tracking.home_continent, expected.ravel())


def check_fields(view, grid):
    """A batch of `env.fields`."""
    place = {"x": (0, grid.width - 1), "y": (0, grid.height - 1)}
    people = {f"ppl_{mood}": (-1, 40) for mood in ("happy", "content", "unhappy", "angry")}
    bounds = {
        "map": {"status": (0, 2), "extras": (0, 1), "output": (0, 6)},
        "unit": place
        | {"health": (1, UNITS["hp"].max()), "veteran_level": (0, 3), "activity": (-1, 15)}
        | {"moves_left": (-1, UNITS["moves"].max() + 9)},
        "city": place
        | people
        | {"size": (1, 40), "state": (-1, 2), "production_value": (-1, 67), "buy_cost": (-1, 9999)},
        "player": {"nation": (0, 559), "love": (-1000, 1000), "tax": (-1, 100)}
        | {"government": (-1, 5), "target_government": (-1, 6), "revolution_finishes": (-1, 5)}
        | {"researching": (-1, 88)},
        "dipl": {"diplomatic_state": (0, 5), "meeting_initializers": (-1, 3)},
        "tech": {"inv_state": (0, 2)},
    }
    for group, limits in bounds.items():
        for name, (low, high) in limits.items():
            values = view[group][name][view[group].get("mask", ...)]
            assert ((values >= low) & (values <= high)).all(), (group, name)
    assert set(np.unique(view["map"]["terrain"])) <= {*range(1, len(TERRAINS)), 255}
    assert_equal(view["map"]["unit"].sum((1, 2, 3)), view["unit"]["mask"].sum(1))


def with_the_unseen_changed(rng, world, embassies):
    """A batch of games. `embassies` says with which rivals seat 0 has one."""
    own, others, units = world.own, world.others, world.others.units
    in_sight, rows = own.memory.in_sight, np.arange(len(world.turn))[:, None, None]

    def noise(values, is_hidden=True):
        # An investigated city's sheet follows from much that is otherwise hidden.
        is_hidden = is_hidden & (own.investigated == 0).reshape(-1, *[1] * (values.ndim - 1))
        return np.where(is_hidden, rng.integers(1, 9, values.shape), values).astype(values.dtype)

    is_far = ~in_sight[rows, units.place] & (own.investigated == 0)[:, None, None]
    is_unallied = (own.ties.relation != Relation.ALLIANCE)[..., None]
    is_hidden = is_far | (world.tiles.has_city[rows, units.place] & is_unallied)
    units = units.replace(
        place=np.where(is_far, in_sight.argmin(1)[:, None, None].astype(np.int32), units.place),
        **{name: noise(getattr(units, name), is_hidden) for name in ("kind", "hp", "level", "job")},
        **{name: noise(getattr(units, name)) for name in ("moves", "home", "fuel_used")},
    )
    cities, research = others.cities, others.research
    others = others.replace(
        units=units,
        cities=cities.replace(item=noise(cities.item), food=noise(cities.food)),
        gold=noise(others.gold, (own.ties.contact_ends < world.turn[:, None]) & ~embassies),
        research=research.replace(target=noise(research.target, ~embassies)),
        memory=jax.tree.map(noise, others.memory),
        routes=noise(others.routes),
    )
    tiles = Tile(code=noise(world.tiles.code, ~in_sight))
    return world.replace(
        others=others,
        tiles=tiles,
        worked_by=noise(world.worked_by, ~in_sight),
        continent=noise(world.continent),
    )


def renumber_foreign_units(rng, world):
    """Return a batch of games whose rivals' units have other ids and slots, as after other builds.

    Units on one tile keep their order, which breaks ties between defenders.
    """
    world = jax.tree.map(np.array, world)
    units, tracking = world.others.units, world.own.tracking
    slot_count = units.id.shape[-1]
    new_slots = rng.random(units.id.shape).argsort()
    for game, rival in np.ndindex(units.id.shape[:2]):
        slots, tile_indices = new_slots[game, rival], units.place[game, rival]
        for tile_index in np.unique(tile_indices):
            slots[tile_indices == tile_index] = np.sort(slots[tile_indices == tile_index])
        for column in (*vars(units).values(), tracking.unit_id, tracking.alias):
            column[game, rival, slots] = column[game, rival].copy()
    for game, slots in enumerate(new_slots):
        marks = slots + slot_count * world.others.seat[game, :, None] + 1
        new_marks = np.append(np.arange(slot_count + 1), marks)
        for carrier in world.own.units.carrier, units.carrier:
            carrier[game] = new_marks[carrier[game]]
    extra_count = rng.integers(1, 100)
    world.others.ids_used[:] += extra_count
    for ids in units.id, tracking.unit_id:
        ids[ids > 0] += extra_count * world.own.players
    return world
