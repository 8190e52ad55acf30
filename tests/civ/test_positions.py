"""Rules on land that the server's cases do not cover, on hand-built positions."""

import jax
import numpy as np
import pytest

from positions import (
    EAST,
    GRID,
    HOME,
    WEST,
    at,
    begun,
    books,
    given,
    is_refused,
    kinds,
    known,
    later,
    masks,
    ordered,
    position,
    side,
    start,
    with_city,
)
from support import assert_equal
from target_gym.civ import compact, duel, missions
from target_gym.civ.foreign_units import sort_foreign_units
from target_gym.civ.legality import KEYS
from target_gym.civ.ruleset import (
    ANARCHY,
    GOVERNMENTS,
    IMPROVEMENTS,
    ITEMS,
    PALACE,
    TECHS,
    Extra,
    Relation,
)
from target_gym.civ.score import score_of

pytestmark = pytest.mark.slow


def test_a_first_city_has_a_palace_a_road_and_a_citizen_at_work():
    tiles = {at(4, 4): ("Plains", [23])}  # Wheat
    world = ordered(
        position(side([("Settlers", HOME)] * 2), tiles=tiles),
        unit={0: "build_city", 1: "build_city"},
    )
    assert (world.own.cities.size.tolist(), kinds(world.own)) == ([1, 0, 0], ["Settlers"])
    assert world.own.cities.buildings.has(PALACE)[0] and world.tiles.has(Extra.ROAD)[HOME]
    assert np.flatnonzero(world.worked_by).tolist() == [HOME, at(4, 4)]
    assert ITEMS.names[world.own.cities.item[0]] == "Warriors"
    assert ordered(world, unit={1: "join_city"}).own.cities.size[0] == 2


def test_a_city_grows_builds_and_claims_land():
    world = position(side(cities=[(HOME, 1, ["Palace"])]))
    assert (np.asarray(world.tiles.owner == 0) == (GRID.distance_sq(HOME, GRID.places) <= 18)).all()
    # Two tiles of 2 food feed one citizen, and the centre makes its one shield.
    world = later(world, 10)
    assert (world.own.cities.size[0], kinds(world.own), world.own.units.home[0]) == (
        2,
        ["Warriors"],
        0,
    )
    assert (world.turn, (world.worked_by > 0).sum(), score_of(world.own)) == (11, 3, 2)


def test_orders_repeat_until_the_moves_or_the_rounds_run_out():
    road = {at(x, 3): ("Grassland", [Extra.ROAD, Extra.RAILROAD]) for x in range(12)}
    units = [("Warriors", at(1, 3)), ("Horsemen", at(1, 5)), ("Warriors", at(1, 0))]
    world = position(side(units), tiles=road)
    assert is_refused(world, unit={2: "goto_1"})  # off the map
    world = ordered(world, unit=dict.fromkeys(range(3), f"goto_{WEST}"), times=5)
    assert world.own.units.place[:3].tolist() == [at(10, 3), at(11, 5), at(0, 0)]
    assert is_refused(world, unit={1: f"goto_{WEST}"})


def test_fog_keeps_what_was_last_seen():
    world = position(side([("Horsemen", HOME)]), side([("Settlers", at(4, 3))]))
    assert known(world).strangers.exists.sum() == 1
    world = ordered(ordered(world, unit={0: f"goto_{WEST}"}, times=2), ends=True)
    world = ordered(ordered(world, unit={0: "build_city"}), ends=True)
    seen = known(world)
    assert seen.tiles.is_known[at(4, 3)] and not seen.tiles.has_city.any()
    assert known(ordered(world, unit={0: f"goto_{EAST}"}, times=2)).tiles.has_city[at(4, 3)]


observe = jax.jit(lambda world: compact.flattened(sort_foreign_units(known(world))))


@pytest.mark.parametrize("seed", range(8))
def test_observation_is_independent_of_hidden_units_and_slots(seed):
    rng = np.random.default_rng(seed)
    ours = side([("Explorer", at(2, y)) for y in (1, 6)], [(at(1, 3), 2, ["Palace"])])
    units = [(rng.choice(["Legion", "Workers"]), at(5, y)) for y in rng.integers(8, size=4)]
    cities = [(at(5, 0), 2), (at(5, 7), 3), (at(8, 3), 4, ["Palace"])]

    def make_world():
        hidden = [("Archers", at(8, y)) for y in rng.integers(8, size=rng.integers(5))]
        tables = ([x[n] for n in rng.permutation(len(x))] for x in (units + hidden, cities))
        tiles = {at(8, y): (rng.choice(["Hills", "Desert"]), ()) for y in range(8)}
        return position(ours, side(*tables), tiles=tiles)

    worlds = [make_world() for _ in range(3)]
    for direction in EAST, EAST, WEST, EAST:
        orders = dict.fromkeys([0, 1], f"goto_{direction}")
        worlds = [given(world, unit=orders)[0] for world in worlds]
        for world in worlds[1:]:
            assert_equal(observe(world), observe(worlds[0]))
    assert worlds[0].own.towns.exists.any() and worlds[0].own.tracking.alias_count[0]


def test_foreign_unit_keeps_its_id_and_its_successor_gets_another():
    def get_visible_id(world):
        return np.max(known(world).strangers.id)

    world = position(side([("Explorer", HOME)]), side([("Warriors", at(4, 3))]))
    away = ordered(world, unit={0: f"goto_{WEST}"})
    assert get_visible_id(ordered(away, unit={0: f"goto_{EAST}"})) == get_visible_id(world) > 0
    units = away.others.units
    rebuilt = away.with_others(units=units.replace(id=units.id + 30 * units.exists))
    assert get_visible_id(ordered(rebuilt, unit={0: f"goto_{EAST}"})) > get_visible_id(world)


def test_fogged_city_is_remembered_when_its_slot_is_reused():
    theirs = side([("Settlers", at(2, 6))], [(at(5, 3), 1), (at(8, 0), 1, ["Palace"])])
    world = position(side([("Explorer", at(4, 3)), ("Explorer", at(2, 7))]), theirs)
    world = ordered(ordered(world, unit={0: f"goto_{WEST}"}), ends=True)
    world = with_city(world, id=0).replace(tiles=world.tiles.with_(city=np.int32(-1)))
    world = ordered(world, unit={0: "build_city"}, ends=True)
    assert world.others.cities.place[0, 0] == at(2, 6)
    assert world.own.towns.place[0, :2].tolist() == [at(5, 3), at(2, 6)]
    assert world.own.towns.exists.sum() == world.own.memory.tiles.has_city.sum() == 2


def test_overseas_flag_depends_only_on_known_land():
    ours, far_tile = side([("Explorer", at(7, 3))], [(at(1, 3), 1, ["Palace"])]), at(7, 3)
    joined = start(ours, side([("Explorer", at(1, 7))]))
    x = GRID.xy(GRID.places)[0]
    separate = joined.replace(continent=np.int32(1 + ((x > 4) & (x < 10))))
    assert_equal(known(begun(joined)).overseas, known(begun(separate)).overseas)
    assert known(begun(joined)).overseas[far_tile]
    explored = ordered(begun(joined), unit={0: f"goto_{WEST}"}, times=2)
    assert not known(explored).overseas.any()


def test_the_first_contact_means_war():
    world = position(side([("Horsemen", HOME)]), side([("Settlers", at(5, 3))]))
    world = world.with_ties(relation=int(Relation.NO_CONTACT))
    assert known(world).rivals.gold[0] == -1
    world = ordered(world, unit={0: f"goto_{EAST}"})
    assert (world.own.ties.relation[0], known(world).rivals.gold[0]) == (Relation.WAR, 50)


def test_a_unit_makes_contact_as_it_passes():
    world = position(side([("Explorer", HOME)]), side([("Settlers", at(5, 3))]))
    world = world.with_ties(relation=int(Relation.NO_CONTACT))
    world = ordered(world, unit={0: "goto_2"}, times=2)
    assert (world.own.units.place[0], world.own.ties.relation[0]) == (at(5, 1), Relation.WAR)


def test_a_battle_is_for_the_city_that_it_began_with():
    world = position(side([("Legion", HOME)]), side([("Settlers", 0)], [(at(4, 3), 1)]))
    world = ordered(ordered(world, ends=True), unit={0: "build_city"}, ends=True)
    mission = missions.Mission(*np.int32([missions.Aim.TAKE_CITY, 0, 1]))
    judge = jax.jit(lambda world: missions.verdict(world, mission, np.False_))
    assert tuple(judge(world)) == (-5, False, False)
    assert tuple(judge(ordered(world, unit={0: f"conquer_city_{EAST}"}))) == (0, True, False)


def test_fights_end_as_often_as_playing_them_round_by_round():
    attacker, defender, count = (
        duel.Side(*np.int32([40, 1, 10])),
        duel.Side(*np.int32([45, 2, 7])),
        20_000,
    )
    rng, hp = np.random.default_rng(0), np.array([[10] * count, [7] * count])
    while (goes_on := (hp > 0).all(0)).any():
        hits = rng.random(count) < 40 / 85
        hp -= goes_on * np.array([2 * ~hits, hits])
    drawn = jax.jit(lambda draws: duel.fought(draws, attacker, defender))(
        (np.arange(count) + 0.5) / count
    )
    for ours, played in zip(drawn, hp.clip(0), strict=True):
        shares = [np.bincount(each, minlength=11) / count for each in (ours, played)]
        np.testing.assert_allclose(*shares, atol=0.012)


@pytest.mark.parametrize(("extras", "left"), [((), []), ([Extra.FORTRESS], ["Explorer"])])
def test_a_stack_dies_with_its_defender_except_in_a_fortress(extras, left):
    stack = [("Explorer", at(4, 3)), ("Phalanx", at(4, 3))]
    world = position(side([("Howitzer", HOME)]), side(stack), tiles={at(4, 3): ("Plains", extras)})
    world = ordered(world, unit={0: f"attack_{EAST}"})
    assert (kinds(world.others), world.own.units_killed) == (left, 2 - len(left))
    assert (world.own.units.place[0], world.others.is_alive[0]) == (HOME, bool(left))


def test_a_leader_takes_its_army_with_it():
    world = position(side([("Howitzer", HOME)]), side([("Leader", at(4, 3)), ("Armor", at(9, 7))]))
    world = ordered(world, unit={0: f"attack_{EAST}"})
    assert not (world.others.is_alive[0] or kinds(world.others))


def test_a_city_falls_with_a_tech_and_gold_and_its_palace_moves():
    cities = [(at(4, 3), 4, ["Palace", "Pyramids"]), (at(9, 6), 1)]
    theirs = side(
        [("Warriors", at(4, 3)), ("Warriors", at(8, 0)), ("Phalanx", at(9, 6))], cities, ["Pottery"]
    )
    world = jax.device_get(position(side([("Howitzer", HOME)] * 2), theirs))
    world = world.with_others(
        units=world.others.units.replace(home=0 * world.others.units.home), gold=np.int32([1000, 0])
    )
    assert is_refused(world, unit={0: f"conquer_city_{EAST}"})
    world = ordered(world, unit=dict.fromkeys([0, 1], f"attack_{EAST}"))
    own, loser = world.own, jax.tree.map(lambda x: x[0], world.others)
    assert (own.cities.size[0], own.units.place[:2].tolist()) == (2, [HOME, at(4, 3)])
    assert own.cities.buildings.has(IMPROVEMENTS.row("Pyramids"))[0] and own.research.techs.has(
        TECHS.row("Pottery")
    )
    assert (world.worked_by == 1).sum() == 3  # its citizens have land
    assert own.gold + loser.gold == 1050 and 15 <= own.gold - 50 <= 65
    assert (kinds(loser), loser.units.home[2]) == (["Phalanx"], 1) and loser.cities.buildings.has(
        PALACE
    )[1]
    assert known(ordered(world, ends=True)).tiles.owner[at(4, 3)] == 0  # the loser knows


def test_a_city_of_one_is_destroyed():
    world = position(side([("Warriors", HOME)]), side(cities=[(at(4, 3), 1)]))
    world = ordered(world, unit={0: f"conquer_city_{EAST}"})
    assert not (world.tiles.has_city.any() or world.worked_by.any() or world.others.is_alive[0])


def test_full_tables_are_reported_and_lose_nothing():
    cities = [(at(0, 0), 1, ["Palace"]), (at(0, 4), 1), (at(9, 0), 1)]
    units = [("Warriors", HOME), ("Settlers", at(1, 7)), *[("Explorer", HOME)] * 6]
    world = with_city(position(side(units, cities), side(cities=[(at(4, 3), 3)])), shields=30)
    assert is_refused(world, unit={1: "build_city"})
    waiting = ordered(world, ends=True)
    assert (
        waiting.overflow
        and waiting.others.cities.shields[1, 0] == 31
        and len(kinds(waiting.others)) == 8
    )


def make_siege(own_city_count, sizes):
    """Two Warriors, beside two empty cities of `sizes` to the east and west."""
    cities = [(at(x, 0), 1) for x in (0, 4, 8)[:own_city_count]]
    targets = list(zip((at(4, 3), at(2, 3)), sizes, strict=True))
    return position(side([("Warriors", HOME)] * 2, cities), side(cities=targets))


def test_conquest_is_masked_when_city_table_is_full():
    world = make_siege(own_city_count=3, sizes=(3, 1))
    assert is_refused(world, unit={0: f"conquer_city_{EAST}"})
    # A city of size 1 needs no slot.
    after = ordered(world, unit={0: f"conquer_city_{WEST}"})
    assert after.others.cities.exists[0].tolist() == [True, False, False] and not after.overflow


def test_conquest_lapses_when_last_city_slot_is_taken():
    world = make_siege(own_city_count=2, sizes=(3, 4))
    after = ordered(world, unit={0: f"conquer_city_{EAST}", 1: f"conquer_city_{WEST}"})
    assert after.overflow and after.tiles.has_city.sum() == 4
    assert after.own.units.place[:2].tolist() == [at(4, 3), HOME]
    assert after.own.cities.id[2] == world.others.cities.id[0, 0]
    assert (after.tiles.owner[at(2, 3)], after.others.cities.size[0, 1]) == (1, 4)


def test_purchases_go_in_slot_order_while_the_gold_lasts():
    world = later(position(side(cities=[(at(1, 1), 1), (at(5, 5), 1), (at(8, 1), 1)])))
    world = ordered(world, city=dict.fromkeys(range(3), "city_buy_production"))
    assert (world.own.cities.shields.tolist(), world.own.gold) == ([10, 10, 1], 50 - 2 * 22)
    assert is_refused(world, city={0: "produce_Barracks"})


def test_a_switch_is_reckoned_from_the_start_of_the_turn():
    world = later(position(side(cities=[(HOME, 1)])), 6)
    world = ordered(world, city={0: "produce_Barracks"})
    assert world.own.cities.shields[0] == 3
    assert ordered(world, city={0: "produce_Settlers"}).own.cities.shields[0] == 6


def test_disorder_is_met_with_the_fewest_entertainers():
    world = position(side(cities=[(HOME, 6, ["Palace"])]))
    assert not books(world).people.are_in_disorder[0]
    count = world.own.cities.specialists.entertainers[0]
    legal = np.asarray(masks(world).city[0])
    work = next(key for key in KEYS.city["name"][legal] if key.startswith("city_work"))
    world = ordered(world, city={0: work})
    assert count > 0 and world.own.cities.specialists.entertainers[0] == count - 1
    assert books(world).people.are_in_disorder[0]


def test_an_enemy_takes_a_tile_out_of_work():
    tiles = {at(4, 4): ("Plains", [23])}
    world = position(side(cities=[(HOME, 1)]), side([("Warriors", at(5, 4))]), tiles=tiles)
    assert world.worked_by[at(4, 4)]
    world = ordered(ordered(world, ends=True), unit={0: f"goto_{WEST}"}, ends=True)
    assert not world.worked_by[at(4, 4)] and (world.worked_by > 0).sum() == 2


def test_famine_takes_settlers_and_then_citizens():
    world = position(side([("Settlers", at(8, 0))], [(HOME, 2)]), ground="Desert")
    world = world.with_own(units=world.own.units.replace(home=0 * world.own.units.home))
    world = later(world)
    assert (world.own.cities.size[0], kinds(world.own)) == (2, [])
    assert later(world).own.cities.size[0] == 1
    assert not later(world, 2).tiles.has_city.any()


def test_deficits_disband_the_newest_units_and_sell_a_building():
    world = with_city(position(side([("Warriors", HOME)] * 6, [(HOME, 1, ["Temple"])])), shields=5)
    world = later(
        world.with_own(
            units=world.own.units.replace(home=0 * world.own.units.home), gold=np.int32(0)
        )
    )
    assert world.own.units.exists.tolist() == [True] * 4 + [False] * 4
    assert world.own.gold == 29 and not world.own.cities.buildings.any()[0]


def test_a_wonder_is_built_once():
    cities = [(at(x, 3), 1, (), "Pyramids") for x in (1, 6)]
    world = position(side(cities=cities, techs=["Masonry"]))
    world = later(world.with_own(cities=world.own.cities.replace(shields=np.int32([200] * 3))), 2)
    assert world.own.cities.buildings.has(IMPROVEMENTS.row("Pyramids")).tolist() == [
        True,
        False,
        False,
    ]
    assert (
        world.own.cities.shields[1] == 202 and ITEMS.names[world.own.cities.item[1]] == "Warriors"
    )


def test_research_follows_its_goal_and_a_change_forfeits_the_bulbs():
    world = position(side(cities=[(HOME, 1)], techs=["Ceremonial Burial"]))
    world = later(ordered(ordered(world, city={0: "produce_Coinage"}), tech="Monarchy"))
    assert TECHS.names[world.own.research.target] == "Alphabet"
    world = later(world.with_own(research=world.own.research.replace(bulbs=np.int32(20))))
    switched = ordered(world, tech="Pottery")
    assert (switched.own.research.bulbs, ordered(switched, tech="Alphabet").own.research.bulbs) == (
        0,
        20,
    )
    world = later(world.with_own(research=world.own.research.replace(bulbs=np.int32(30))))
    assert (world.own.research.bulbs, TECHS.names[world.own.research.last]) == (2, "Alphabet")
    assert is_refused(world, tech="Alphabet")


@pytest.mark.parametrize(("theirs", "gained"), [([], 2), (["Philosophy"], 1)])
def test_the_first_to_philosophy_gets_a_free_tech(theirs, gained):
    world = position(
        side(cities=[(HOME, 1)], techs=["Mysticism", "Literacy"]),
        side([("Explorer", 0)], techs=theirs),
    )
    world = ordered(world, tech="Philosophy")
    world = later(world.with_own(research=world.own.research.replace(bulbs=np.int32(226))))
    assert world.own.research.techs.count() == 3 + gained


def test_a_revolution_takes_one_to_five_turns():
    world = position(side(cities=[(HOME, 1)], techs=["Monarchy"]))
    assert is_refused(world, gov="change_gov_Republic") and is_refused(
        world, gov="set_sci_lux_tax_70_0_30"
    )
    revolts = [ordered(world, gov="change_gov_Monarchy", seed=seed) for seed in range(40)]
    assert {int(each.own.government.revolution_ends) for each in revolts} == {2, 3, 4, 5, 6}
    world = next(each for each in revolts if each.own.government.revolution_ends == 3)
    world = later(ordered(world, gov="set_sci_lux_tax_0_100_0"))
    assert world.own.government.current == ANARCHY
    state = later(world).own.government
    assert (GOVERNMENTS.names[state.current], state.science_rate, state.luxury_rate) == (
        "Monarchy",
        30,
        70,
    )


def test_an_upgrade_goes_to_the_last_successor():
    world = position(side([("Warriors", HOME)], [(HOME, 1)], ["Feudalism", "Gunpowder"]))
    assert is_refused(world, unit={0: "upgrade"})
    world = ordered(world.with_own(gold=np.int32(100)), unit={0: "upgrade"})
    assert (kinds(world.own), world.own.gold, world.own.units.hp[0]) == (["Musketeers"], 19, 20)


def test_pillage_removes_the_last_thing_built():
    tiles = {HOME: ("Plains", [Extra.IRRIGATION, Extra.ROAD, Extra.RIVER])}
    world = later(ordered(position(side([("Warriors", HOME)]), tiles=tiles), unit={0: "pillage"}))
    assert world.tiles.extras[HOME] == 1 << Extra.IRRIGATION | 1 << Extra.RIVER
