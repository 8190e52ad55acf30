"""Ships, cargo, aircraft and huts, on hand-built positions."""

from collections import Counter

import jax
import numpy as np
import pytest

from positions import (
    EAST,
    GRID,
    HOME,
    WEST,
    at,
    is_refused,
    kinds,
    known,
    later,
    ordered,
    position,
    rival,
    side,
    with_units,
)
from target_gym.civ.foreign_units import sort_foreign_units
from target_gym.civ.research import LINEAGE
from target_gym.civ.ruleset import TECHS, Extra, Relation

pytestmark = pytest.mark.slow

STRAIT = {at(x, y): ("Ocean", ()) for x in range(4, 8) for y in range(GRID.height)}
OFFSHORE = at(4, 3)


def aboard(units, theirs=None, tiles=STRAIT):
    """The first unit is a ship off `HOME`, and the others have had a turn since they boarded."""
    ours = side([(units[0], OFFSHORE), *((name, HOME) for name in units[1:])])
    orders = dict.fromkeys(range(1, len(units)), f"embark_{EAST}")
    return later(ordered(position(ours, theirs, tiles=tiles), unit=orders))


def test_a_ship_takes_as_many_as_it_holds_and_they_sail_with_it():
    world = aboard(["Trireme", "Settlers", "Horsemen", "Warriors"])
    assert world.own.units.place[:4].tolist() == [OFFSHORE] * 3 + [HOME]
    assert is_refused(world, unit={3: f"embark_{EAST}"}) and is_refused(
        world, unit={3: f"goto_{EAST}"}
    )
    assert is_refused(world, unit={1: f"goto_{WEST}"}) and is_refused(world, unit={2: "fortify"})
    world = ordered(world, unit={0: f"goto_{EAST}"}, times=3)
    assert world.own.units.place[:3].tolist() == [at(7, 3)] * 3
    units = ordered(world, unit={2: f"disembark_{EAST}"}).own.units
    assert (units.place[2], units.moves[2], units.carrier[:3].tolist()) == (at(8, 3), 0, [0, 1, 0])


def test_a_trireme_keeps_out_of_deep_water():
    deep = STRAIT | {at(5, 3): ("Deep Ocean", ())}
    world = position(side([("Trireme", OFFSHORE), ("Caravel", OFFSHORE)]), tiles=deep)
    assert is_refused(world, unit={0: f"goto_{EAST}"}) and is_refused(
        world, unit={0: f"goto_{WEST}"}
    )
    assert ordered(world, unit={1: f"goto_{EAST}"}).own.units.place[1] == at(5, 3)


def test_boarding_in_port_is_free_and_the_ship_can_sail_at_once():
    ours = side([("Trireme", HOME), ("Settlers", HOME), ("Settlers", HOME)], [(HOME, 1)])
    world = position(ours, tiles=STRAIT)
    sailed = ordered(world, unit={0: f"goto_{EAST}", 1: "board"})
    assert sailed.own.units.place[:3].tolist() == [OFFSHORE, OFFSHORE, HOME]
    world = ordered(world, unit={1: "board", 2: "board"})
    assert (known(world).loads[0], world.own.units.moves[1]) == (2, 3)
    assert known(ordered(world, unit={1: "deboard"})).loads[0] == 1
    assert known(ordered(world, unit={0: "unit_unload"})).loads[0] == 0


def test_cargo_is_unseen_does_not_defend_and_sinks_with_its_ship():
    world = aboard(["Trireme", "Mech. Inf."], side([("Battleship", at(5, 3))]))
    world = ordered(world, ends=True)
    assert known(world).strangers.exists.sum() == 1
    world = ordered(world, unit={0: f"attack_{WEST}"})
    assert (kinds(world.others), world.own.units_killed) == ([], 2)


def test_only_marines_fight_from_a_ship():
    theirs = side([("Warriors", at(8, 3))], [(at(8, 4), 1)])
    world = ordered(
        aboard(["Transport", "Marines", "Armor"], theirs), unit={0: f"goto_{EAST}"}, times=3
    )
    assert is_refused(world, unit={2: f"attack_{EAST}"}) and is_refused(
        world, unit={2: "conquer_city_7"}
    )
    assert kinds(ordered(world, unit={1: f"attack_{EAST}"}).others) == []
    units = ordered(world, unit={1: "conquer_city_7"}).own.units
    assert (units.place[1], units.carrier[1]) == (at(8, 4), 0)


def test_a_disbanded_ship_takes_its_cargo_and_its_slot_is_not_reused_first():
    ours = side(
        [("Trireme", OFFSHORE), ("Explorer", HOME), ("Warriors", at(1, 1))],
        [(at(1, 1), 1), (at(1, 5), 1, (), "Trireme")],
        government=4,
    )
    world = ordered(position(ours, tiles=STRAIT), unit={1: f"embark_{EAST}"})
    world = with_units(world, home=[0, 0, 0])
    world = world.with_own(
        units=world.own.units.replace(id=np.int32([99, 4, 7, *[0] * 5])),
        cities=world.own.cities.replace(shields=np.int32([0, 40, 0])),
    )
    units = later(world).own.units
    assert units.place[units.exists].tolist() == [at(1, 1), at(1, 5)]


def test_an_allys_ship_carries_our_units():
    world = position(
        side([("Legion", HOME)], [(at(0, 0), 1)]), side([("Galleon", OFFSHORE)]), tiles=STRAIT
    )
    assert is_refused(world, unit={0: f"embark_{EAST}"})
    world = ordered(
        world.with_ties(relation=int(Relation.ALLIANCE)), unit={0: f"embark_{EAST}"}, ends=True
    )
    world = ordered(world, unit={0: f"goto_{EAST}"}, times=2)
    assert (rival(world, 1).units.place[0], known(world).loads[0]) == (at(6, 3), 1)
    units = rival(ordered(world, dipl={1: "cancel_treaty_them"}), 1).units
    assert (units.place[0], units.carrier[0]) == (at(0, 0), 0)


def test_observed_carrier_is_the_allied_ships_row():
    theirs = side([("Warriors", at(9, 0)), ("Warriors", at(9, 0)), ("Galleon", OFFSHORE)])
    world = position(side([("Legion", HOME)]), theirs, tiles=STRAIT)
    world = ordered(world.with_ties(relation=int(Relation.ALLIANCE)), unit={0: f"embark_{EAST}"})
    seen = jax.jit(sort_foreign_units)(known(world))
    assert seen.strangers.place[0, 0] == OFFSHORE
    assert (world.own.units.carrier[0], seen.own.units.carrier[0]) == (8 + 3, 8 + 1)


def test_a_submarine_shows_only_from_beside_it():
    world = position(side([("Destroyer", OFFSHORE)]), side([("Submarine", at(6, 3))]), tiles=STRAIT)
    assert world.own.memory.in_sight[at(6, 3)] and not known(world).strangers.exists.any()
    assert known(ordered(world, unit={0: f"goto_{EAST}"})).strangers.exists.any()


def test_aircraft_need_a_city_an_airbase_or_a_carrier_before_their_fuel_is_gone():
    base = at(1, 6)
    units = [("Fighter", at(2, 2)), ("Bomber", at(2, 2)), ("Fighter", HOME), ("Fighter", base)]
    units += [("Stealth Fighter", HOME), ("Carrier", OFFSHORE)]
    world = position(side(units, [(HOME, 1)]), tiles=STRAIT | {base: ("Plains", [Extra.AIRBASE])})
    world = later(ordered(world, unit={4: f"embark_{EAST}"}))
    assert world.own.units.exists[:6].tolist() == [False, *[True] * 5]
    assert later(world).own.units.exists[:6].tolist() == [False, False, *[True] * 4]
    landed = later(ordered(world, unit={1: "goto_7"}), 2)
    assert landed.own.units.exists[1]


def test_a_helicopter_wears_out_in_the_field():
    world = with_units(position(side([("Helicopter", HOME)], [(at(0, 0), 1)])), hp=[4])
    assert later(world).own.units.hp[0] == 2 and kinds(later(world, 2).own) == []


def test_only_fighters_reach_aircraft_and_a_missile_is_spent():
    ours = side(
        [("Armor", HOME), ("Stealth Fighter", HOME), ("Cruise Missile", HOME), ("Nuclear", HOME)]
    )
    world = position(ours, side([("Bomber", at(4, 3)), ("Warriors", at(2, 3))]))
    assert is_refused(world, unit={0: f"attack_{EAST}"}) and is_refused(
        world, unit={3: f"attack_{WEST}"}
    )
    world = ordered(world, unit={1: f"attack_{EAST}", 2: f"attack_{WEST}"})
    assert (kinds(world.own), kinds(world.others)) == (["Armor", "Stealth Fighter", "Nuclear"], [])


def test_awacs_sees_five_tiles_away():
    in_sight = position(side([("AWACS", HOME)])).own.memory.in_sight
    assert (in_sight == (GRID.distance_sq(HOME, GRID.places) <= 26)).all()


def test_huts_give_their_finds_at_the_stated_odds():
    hut, count = {at(4, 3): ("Plains", [Extra.HUT])}, 280
    world = position(side([("Warriors", HOME), ("Fighter", HOME)]), tiles=hut)
    assert is_refused(world, unit={0: f"goto_{EAST}"})

    def find(after):
        own = after.own
        assert not after.tiles.has(Extra.HUT).any()
        mapped = ["map"] * int(own.memory.tiles.is_known[at(9, 3)])
        return (*kinds(own)[2:], *["tech"] * int(own.research.last > 0), *mapped, own.gold - 50)[0]

    finds = Counter(
        find(ordered(world, unit={0: f"hut_enter_{EAST}"}, seed=n)) for n in range(count)
    )
    odds = {25: 2, 50: 3, 100: 1, "tech": 3, "Legion": 2, "Settlers": 1, "map": 2}
    assert finds.keys() == odds.keys()
    assert all(abs(finds[name] / count - odds[name] / 14) < 0.06 for name in odds)
    assert {find(ordered(world, unit={1: f"hut_enter_{EAST}"}, seed=n)) for n in range(9)} == {0}


def test_hut_keeps_its_unit_when_unit_table_is_full():
    hut = {at(4, 3): ("Plains", [Extra.HUT])}
    worlds = [position(side([("Warriors", HOME)] * count), tiles=hut) for count in (7, 8)]
    outcomes = set()
    for seed in range(20):
        spare, full = (ordered(x, unit={0: f"hut_enter_{EAST}"}, seed=seed) for x in worlds)
        has_unit = len(kinds(spare.own)) == 8
        assert full.tiles.has(Extra.HUT).any() == full.overflow == has_unit
        outcomes.add(has_unit)
    assert outcomes == {False, True}


def test_cargo_cannot_land_from_a_ship_that_has_just_sunk():
    ours = side([("Trireme", HOME), ("Warriors", at(2, 3)), ("Explorer", at(0, 0))])
    sea = dict.fromkeys((HOME, at(4, 3)), ("Ocean", ()))
    world = position(ours, side([("Battleship", at(4, 3))]), tiles=sea)
    world = later(ordered(world, unit={1: f"embark_{EAST}"}))
    assert kinds(ordered(world, unit={0: f"attack_{EAST}", 1: "disembark_3"}).own) == ["Explorer"]


def test_philosophy_from_a_hut_gives_its_free_tech():
    philosophy = TECHS.row("Philosophy")
    others = np.flatnonzero(~np.asarray(LINEAGE.has(philosophy))).tolist()
    hut = {at(4, 3): ("Grassland", [Extra.HUT])}
    world = position(side([("Warriors", HOME)], techs=others), tiles=hut)
    searches = (ordered(world, unit={0: f"hut_enter_{EAST}"}, seed=seed) for seed in range(99))
    lucky = next(each for each in searches if each.own.research.techs.has(philosophy))
    assert later(lucky).own.research.techs.count() == world.own.research.techs.count() + 2
