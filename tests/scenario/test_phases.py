"""Each rule of the tick, on a position built by hand."""

import pytest

from target_gym.scenario import Ending, Fate, Homeward, Status
from worlds import (
    NM,
    airbase,
    aircraft,
    at,
    bearing,
    facility,
    game,
    ids,
    km,
    patrol,
    run,
    ship,
    store,
    strike,
    ticks_until,
    turn,
    weapon,
)


def shots(scenario):
    return [(weapon.name.split(" #")[0], weapon.target_id) for weapon in scenario.weapons]


def row(played, id):
    return played._loaded.row(id)


def test_sams_fire_one_round_a_tick_each_and_share_a_limit_of_ten():
    sams = [facility(name, weapons=[store(name)]) for name in "abc"]
    played = game(facilities=sams, aircraft=[aircraft("jet", at=(20 * NM, 0))])
    assert "".join(name for name, _ in shots(run(played, 6))) == "abcabcabca"


def test_a_sam_changes_store_in_the_middle_of_its_list():
    stores = [store("short", reach=15), store("long", rounds=1, reach=40)]
    jets = [aircraft(id, at=(nm * NM, 0)) for id, nm in (("a", 30), ("b", 30), ("c", 10))]
    scenario = run(game(facilities=[facility("sam", weapons=stores)], aircraft=jets), 1)
    assert shots(scenario) == [("long", "a"), ("short", "c")]


@pytest.mark.parametrize(("detection", "reach", "fired"), [(21, 21, 1), (19, 99, 0), (99, 19, 0)])
def test_a_target_must_be_detected_and_in_reach(detection, reach, fired):
    sam = facility("sam", range=detection, weapons=[store(reach=reach)])
    played = game(facilities=[sam], aircraft=[aircraft("jet", at=(20 * NM, 0))])
    assert len(run(played, 1).weapons) == fired


@pytest.mark.parametrize(("flag", "shooter"), [("sam", "f"), ("ship", "s"), ("attack", "a")])
def test_each_kind_of_unit_has_its_own_flag(flag, shooter):
    played = game(
        flag,
        facilities=[facility("f", weapons=[store("f")])],
        ships=[ship("s", "red", weapons=[store("s")])],
        aircraft=[aircraft("a", "red", weapons=[store("a")]), aircraft("jet", at=(20 * NM, 0))],
    )
    assert shots(run(played, 1)) == [(shooter, "jet")]


def test_only_the_shooters_list_of_hostiles_counts():
    jets = [aircraft(s, s, (n * NM, 0), weapons=[store(s)]) for n, s in ((0, "blue"), (9, "green"))]
    played = game(aircraft=jets, relationships={"hostiles": {"green": ["blue"]}})
    assert shots(run(played, 2)) == [("green", "blue")]


@pytest.mark.parametrize(("kind", "make", "limit"), [("ships", ship, 5), ("aircraft", aircraft, 1)])
def test_units_defend_only_themselves_whatever_their_doctrine(kind, make, limit):
    units = [make(id, weapons=[store(id)]) for id in ("escort", "victim")]
    played = game("", weapons=[weapon("in", "red", (25 * NM, 0), "victim")], **{kind: units})
    assert shots(run(played, 8))[1:] == [("victim", "in")] * limit


def test_an_interceptor_destroys_its_missile():
    played = game(
        ships=[ship("victim", weapons=[store(lethality=1)])],
        weapons=[weapon("in", "red", (25 * NM, 0), "victim", lethality=1, speed=600)],
    )
    scenario = run(played, 200)
    assert ids(scenario.ships) == ["victim"] and not scenario.weapons
    ended = played.events.weapons_ended
    assert (ended[Fate.HIT], ended[Fate.INTERCEPTED], ended[Fate.TARGET_GONE]) == (1, 1, 4)


def test_fighters_take_the_first_free_target_and_only_later_ones_see_the_shot():
    def fighter(id, side, nm):
        return aircraft(id, side, (nm * NM, 0), weapons=[store(id)])

    jets = [fighter("a", "blue", 0), fighter("far", "red", 25), fighter("near", "red", 5)]
    scenario = run(game(aircraft=[*jets, fighter("b", "blue", 1)]), 1)
    first, _, _, near_shot = scenario.weapons[:4]
    assert shots(scenario) == [
        *[("a", "far"), ("far", "a"), ("far", first.id)],
        *[("near", "b"), ("b", "near"), ("b", near_shot.id)],
    ]
    assert [jet.target_id for jet in scenario.aircraft] == ["far", "a", "b", "near"]


def test_a_fighter_keeps_one_store_for_its_turn():
    stores = [store("long", rounds=1), store("short", reach=25)]
    played = game(
        aircraft=[aircraft("jet", weapons=stores), aircraft("foe", "red", (20 * NM, 0))],
        weapons=[weapon("in", "red", (20 * NM, 0), "jet")],
    )
    assert shots(run(played, 1))[1:] == [("long", "foe")]
    assert shots(run(played, 1))[2:] == [("short", "in")]


def test_a_chaser_aims_five_miles_behind_the_heading_that_its_target_has_by_then():
    def chaser(id, where, target):
        return aircraft(id, at=where, speed=0, weapons=[store()], targetId=target)

    jets = [chaser("early", (-1, 1), "middle"), chaser("middle", (0, 1), "prey")]
    jets += [chaser("late", (1, 1), "middle"), aircraft("prey", "red", heading=90)]
    early, middle, late, _ = run(game("chase", aircraft=jets), 1).aircraft
    assert km(middle.route[0], (0, -5 * NM)) < 1e-3 and middle.heading == pytest.approx(270)
    assert km(early.route[0], (-5 * NM, 1)) < 1e-3
    assert km(late.route[0], (0, 1 + 5 * NM)) < 1e-3
    assert not run(game("", aircraft=jets), 1).aircraft[1].route


def test_a_patrol_keeps_a_waypoint_inside_its_area_and_the_later_patrol_wins():
    west, east = ([(0, x), (0, x + 1), (1, x + 1), (1, x)] for x in (0, 2))
    jets = [aircraft(id, route=[(0.5, 0.5), (9, 9)]) for id in ("kept", "both", "idle")]
    missions = [patrol("w", ["kept", "both"], west), patrol("e", ["both"], east)]
    missions += [patrol("off", ["idle"], east, active=False), patrol("line", ["idle"], east[:2])]
    kept, both, idle = run(game(aircraft=jets, missions=missions), 1).aircraft
    assert kept.route == idle.route == [[0.5, 0.5], [9, 9]]
    assert len(both.route) == 1 and 2 < both.route[0][1] < 3


def test_a_strike_closes_to_its_standoff_point_and_fires_every_tick_until_it_is_empty():
    played = game(
        "strike_rtb",
        aircraft=[aircraft("jet", range=20, weapons=[store(rounds=3)], route=[(0, NM)])],
        facilities=[facility("depot", at=(40 * NM, 0))],
        airbases=[airbase("home", at=(-1, 0))],
        missions=[strike("raid", ["jet"], ["depot"])],
    )
    first, standoff = run(played, 1).aircraft[0].route
    assert first == pytest.approx([0, NM]) and km(standoff, (20 * NM, 0)) < 1e-3
    ticks_until(played, lambda scenario: scenario.weapons)
    assert 21.8 < km(at(played.current_scenario.aircraft[0]), (40 * NM, 0)) / 1.852 <= 22
    assert len(run(played, 2).weapons) == 3 and played.current_scenario.missions
    assert not run(played, 1).missions and played.current_scenario.aircraft[0].rtb
    assert played.events.missions_ended[Ending.NO_ATTACKER].tolist() == [1, 0, 0]
    assert played.events.turned_home[Homeward.STRIKE_OVER, row(played, "jet")] == 1


def test_strikes_fire_in_mission_order_and_then_in_member_order():
    played = game(
        aircraft=[aircraft(id, weapons=[store(id, rounds=n)]) for id, n in (("a", 1), ("b", 9))],
        facilities=[facility(id, at=(20 * NM, 0)) for id in "xy"],
        missions=[strike("1", ["b", "a"], ["x"]), strike("2", ["a", "b"], ["y"])],
    )
    assert shots(run(played, 1)) == [("b", "x"), ("a", "x"), ("b", "y")]


def test_the_first_lethal_arrival_kills_and_earlier_weapons_go_a_tick_later():
    near, far = (0.005, 0), (20 * NM, 0)
    inbound = [("early", far, 1), ("dud", near, 0), ("killer", near, 1), ("late", near, 1)]
    played = game(
        airbases=[airbase("base", aircraft=[aircraft("parked")])],
        weapons=[weapon(id, "red", where, "base", lethality=p) for id, where, p in inbound],
    )
    scenario = run(played, 1)
    assert not scenario.airbases and ids(scenario.weapons) == ["early"]
    assert (
        played.events.weapons_ended[[Fate.HIT, Fate.MISSED, Fate.TARGET_GONE]].tolist() == [1] * 3
    )
    assert played._simulation.state.units.status[row(played, "parked")] == Status.LOST_WITH_BASE
    assert not run(played, 1).weapons


def test_lethality_is_the_chance_of_a_kill():
    bases = [airbase(str(n)) for n in range(8)]
    inbound = [weapon(f"w{n}", "red", (0, 0), str(n), lethality=0.3) for n in range(8)]
    played, lost = game(airbases=bases, weapons=inbound), 0
    for seed in range(250):
        played.reset(seed)
        lost += 8 - len(run(played, 1).airbases)
    assert lost / 2000 == pytest.approx(0.3, abs=0.04)  # four standard errors


def test_a_weapon_burns_out_on_the_second_that_its_fuel_ends_and_a_kill_is_credited():
    played = game(airbases=[airbase("base")], weapons=[weapon("w", "red", (5, 0), "base", reach=5)])
    assert ticks_until(played, lambda scenario: not scenario.weapons) == 10
    assert played.events.weapons_ended[Fate.BURNT_OUT] == 1
    sam = facility("sam", weapons=[store(rounds=1, lethality=1)])
    played = game(facilities=[sam], aircraft=[aircraft("jet", at=(NM, 0))])
    assert not run(played, 5).aircraft
    assert played.events.kills[row(played, "sam")] == played.events.launches.sum() == 1


def test_a_route_is_flown_in_whole_seconds_with_a_jump_onto_each_waypoint():
    played = game(aircraft=[aircraft("jet", route=[(10.05 * NM, 0), (10.05 * NM, 1)])])
    # 100 steps of 186 m, of which the last two are inside the jump.
    assert ticks_until(played, lambda scenario: len(scenario.aircraft[0].route) == 1) == 99
    jet = played.current_scenario.aircraft[0]
    assert at(jet) == [10.05 * NM, 0] and turn(jet.heading, 0) < 1e-3 and jet.current_fuel == 9901


def test_aircraft_always_burn_fuel_and_ships_only_under_way():
    played = game(
        aircraft=[aircraft("hovering", currentFuel=3)],
        ships=[
            ship("idle", currentFuel=1),
            ship("dry", currentFuel=3, route=[(1, 1)]),
            ship("tanker", currentFuel=50_000_000.5, route=[(1, 1)]),
        ],
    )
    assert ids(run(played, 2).aircraft) == ["hovering"]
    scenario = run(played, 1)
    assert not scenario.aircraft and ids(scenario.ships) == ["idle", "tanker"]
    assert [boat.current_fuel for boat in scenario.ships] == [1, 49_999_997.5]
    assert played._simulation.state.units.status[row(played, "dry")] == Status.OUT_OF_FUEL


def test_bingo_turns_an_aircraft_home_with_a_tenth_in_reserve():
    lists = {
        "aircraft": [aircraft("jet", at=(10 * NM, 0), currentFuel=120.5)],
        "airbases": [airbase("home")],
    }
    played = game("bingo", **lists)
    assert ticks_until(played, lambda scenario: scenario.aircraft[0].rtb) == 11
    assert played.events.turned_home[Homeward.LOW_FUEL].sum() == 1
    assert ids(run(played, 105).airbases[0].aircraft) == ["jet"]
    assert not run(game("", **lists), 20).aircraft[0].rtb


def test_without_a_home_the_base_is_the_nearest_of_its_own_side_and_airbases_win_ties():
    played = game(
        aircraft=[aircraft("jet", rtb=True), aircraft("stray", "green", rtb=True)],
        ships=[ship("tie", at=(1, 0))],
        airbases=[airbase("far", at=(2, 0)), airbase("near", at=(1, 0)), airbase("foe", "red")],
    )
    jet, stray = run(played, 1).aircraft
    assert (jet.home_base_id, jet.route, stray.rtb) == ("near", [[1, 0]], False)
    assert turn(jet.heading, bearing(at(jet), (1, 0))) < 1e-3


def test_a_hangar_is_a_queue_and_hides_its_aircraft():
    played = game(
        aircraft=[aircraft(id, rtb=True, heading=5, weapons=[store(rounds=2)]) for id in "ab"],
        airbases=[airbase("home", aircraft=[aircraft("parked", currentFuel=7)])],
    )
    parked, a, _ = hangar = run(played, 5).airbases[0].aircraft
    assert ids(hangar) == ["parked", "a", "b"] and parked.current_fuel == 7
    assert (a.heading, a.rtb, a.route, a.getTotalWeaponQuantity()) == (90, False, [], 2)
    hidden = game(
        facilities=[facility("sam", weapons=[store()])],
        airbases=[airbase("home", aircraft=[aircraft("parked")])],
    )
    assert not run(hidden, 1).weapons and not hidden.events.launches.any()
