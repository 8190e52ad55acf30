"""The twenty places where we depart from BLADE, as PHYSICS.md numbers them."""

import json

import gymnasium
import numpy as np
import pytest

from target_gym.blade import Game
from target_gym.scenario import Ending, Fate
from worlds import (
    NM,
    SHARED,
    airbase,
    aircraft,
    at,
    contents,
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

SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]


def test_1_orders_are_parsed_and_a_failure_spares_the_rest(tmp_path):
    played, marker = game(aircraft=[aircraft("self.jet")]), tmp_path / "marker"
    bad = [f"open({str(marker)!r}, 'w')", "self.current_scenario.aircraft.clear()"]
    scenario, *_, info = played.step([*bad, "self.move_aircraft('self.jet', 1, 2)"])
    assert len(info["order_errors"]) == 2 and not marker.exists()
    assert scenario.aircraft[0].route == [[1, 2]]


def test_2_everything_acts_on_every_tick():
    played = game(
        aircraft=[aircraft("dry", currentFuel=1), aircraft("next")],
        ships=[ship(id, currentFuel=fuel, route=[(1, 1)]) for id, fuel in (("a", 1), ("b", 9))],
        weapons=[weapon(id, "red", (nm * NM, 0), "next") for id, nm in (("dud", 0), ("w", 20))],
    )
    scenario = run(played, 1)
    survivors = scenario.aircraft + scenario.ships + scenario.weapons
    assert [unit.current_fuel for unit in survivors] == [9999, 8, 59]


@pytest.mark.parametrize("site", [(60, 0), (0, 179.5), (-89.5, 0)])
def test_3_detection_is_a_great_circle_distance(site):
    lat, lon = np.radians(site)
    for nm, fired in ((99.9, 1), (100.1, 0)):
        angle = np.radians(nm * NM)
        end_lat = np.arcsin(np.sin(lat) * np.cos(angle))
        east = np.arctan2(
            np.sin(angle) * np.cos(lat), np.cos(angle) - np.sin(lat) * np.sin(end_lat)
        )
        jet = aircraft("jet", at=np.degrees([end_lat, lon + east]).tolist())
        sam = facility("sam", at=site, range=100, weapons=[store(reach=500)])
        assert len(run(game(facilities=[sam], aircraft=[jet]), 1).weapons) == fired


def test_4_patrol_points_are_uniform_inside_the_area():
    jets = [aircraft(str(n), at=(-5, 179)) for n in range(8)]
    triangle = [(0, 179), (2, 179), (0, -179)]
    played, points = game(aircraft=jets, missions=[patrol("p", list("01234567"), triangle)]), []
    for seed in range(100):
        played.reset(seed)
        points += [jet.route[0] for jet in run(played, 1).aircraft]
    north, east = (np.array(points) - (0, 179)).T % 360
    assert (north + east <= 2.0001).all() and len(set(north)) > 790
    quarters = [north > 1, east > 1, north + east < 1]
    assert np.mean(quarters, axis=1) == pytest.approx([0.25] * 3, abs=0.06)  # four standard errors
    area = played.current_scenario.missions[0]
    assert all(map(area.checkIfCoordinatesIsWithinPatrolArea, points))


def test_5_a_strike_takes_its_targets_in_turn_and_an_empty_list_completes():
    played = game(
        aircraft=[aircraft("jet", weapons=[store(rounds=99, lethality=1)])],
        facilities=[facility(id, at=(5 * NM, 0)) for id in "ab"],
        missions=[strike("raid", ["jet"], ["b", "a"]), strike("empty", ["jet"], [])],
    )
    assert ids(run(played, 1).missions) == ["raid"]
    assert ids(run(played, 10).facilities) == ["a"]
    assert not run(played, 15).facilities and not played.current_scenario.missions
    assert played.events.missions_ended[Ending.NO_TARGET, 0] == 2


def test_6_a_strike_opens_fire_within_reach():
    played = game(
        aircraft=[aircraft("jet", range=99, weapons=[store(reach=20)])],
        facilities=[facility("depot", at=(30 * NM, 0))],
        missions=[strike("raid", ["jet"], ["depot"])],
    )
    run(played, 200)
    assert played.events.weapons_ended[[Fate.MISSED, Fate.BURNT_OUT]].tolist() == [10, 0]


def test_7_an_inactive_strike_stays_and_completion_never_cancels_a_return():
    played = game(
        "strike_rtb",
        aircraft=[aircraft("jet", rtb=True)],
        airbases=[airbase("home", at=(1, 0))],
        missions=[strike("done", ["jet"], []), strike("held", ["jet"], [], active=False)],
    )
    scenario = run(played, 2)
    assert ids(scenario.missions) == ["held"] and scenario.aircraft[0].rtb


def test_8_a_returning_aircraft_follows_its_carrier_or_finds_another_base():
    lists = {
        "aircraft": [aircraft("jet", at=(20 * NM, 0), homeBaseId="carrier", rtb=True)],
        "ships": [ship("carrier", speed=60, route=[(0, 1)])],
        "airbases": [airbase("field", at=(25 * NM, 0))],
    }
    assert ids(run(game(**lists), 230).ships[0].aircraft) == ["jet"]
    sunk = game(**lists, weapons=[weapon("w", "red", (0, 0), "carrier", lethality=1)])
    assert ids(run(sunk, 60).airbases[0].aircraft) == ["jet"]


def test_9_a_returning_aircraft_ignores_missions_and_chases_until_it_is_moved():
    jet = aircraft("jet", rtb=True, targetId="foe", weapons=[store()])
    played = game(
        "chase",
        aircraft=[jet, aircraft("foe", "red", (NM, 0))],
        airbases=[airbase("home", at=(-1, 0))],
        missions=[patrol("p", ["jet"], SQUARE), strike("s", ["jet"], ["foe"])],
    )
    scenario = run(played, 3)
    assert scenario.aircraft[0].route == [[-1, 0]] and not played.events.launches.any()
    assert not played.move_aircraft("jet", 0.5, 0.5).rtb


def test_10_aircraft_launch_from_where_the_ship_is_now_and_refuel_on_landing():
    played = game(
        aircraft=[aircraft("jet", currentFuel=50, rtb=True)], ships=[ship("deck", route=[(1, 0)])]
    )
    deck = run(played, 100).ships[0]
    jet = played.launch_aircraft_from_ship("deck")
    assert at(jet) == at(deck) == at(deck.aircraft[0]) and km(at(jet), (0, 0)) > 1
    assert jet.current_fuel == 10_000


def test_11_the_documented_calls_work():
    played = game(
        aircraft=[aircraft("1", weapons=[store()])],
        airbases=[airbase("home", at=(1, 1)), airbase("2", "red", (NM * 9, 0))],
    )
    documented = ["move_aircraft(1, 10, 10)", "handle_aircraft_attack(1, 2)", "land_aircraft(1)"]
    scenario = run(played, 1, [f"create_patrol_mission('p', [1], {SQUARE})", *documented])
    assert json.loads(scenario.airbases[0].toJSON())["aircraft"][0]["id"] == "1"
    assert len(scenario.weapons) == len(scenario.missions) == 1


def test_12_a_dead_target_is_dropped_without_the_chase_flag():
    foes = [aircraft(id, "red", (3 * NM, 0)) for id in "ab"]
    played = game("attack", aircraft=[aircraft("jet", weapons=[store(lethality=1)]), *foes])
    ticks_until(played, lambda scenario: len(scenario.aircraft) == 2)
    assert run(played, 1).aircraft[0].target_id == "" and not played.current_scenario.weapons
    assert run(played, 1).aircraft[0].target_id == "b"


@pytest.mark.parametrize("knots", [1500, 2600])
def test_13_a_fast_target_can_be_hit(knots):
    played = game(
        aircraft=[aircraft("jet", at=(5 * NM, 0), speed=knots, route=[(20, 0)])],
        weapons=[weapon("w", "red", (0, 0), "jet", speed=4000, reach=100, lethality=1)],
    )
    assert not run(played, 30).aircraft


def test_14_reach_runs_from_the_shooter_and_an_empty_store_is_skipped():
    stores = [store("empty", rounds=0, reach=99), store("stale")]
    sam = facility("sam", at=(40, 40), weapons=stores)
    played = game(facilities=[sam], aircraft=[aircraft("jet", at=(40.3, 40))])
    assert [weapon.name for weapon in run(played, 1).weapons] == ["stale #1"]


def test_15_speed_0_stays_put_and_a_store_that_burns_nothing_has_no_limit():
    sam = facility("sam", range=99_999, weapons=[store(fuelRate=0)])
    jet = aircraft("jet", at=(1, 179), speed=0, heading=33, route=[(5, 5)])
    scenario = run(game("sam bingo", facilities=[sam], aircraft=[jet]), 3)
    assert (at(scenario.aircraft[0]), scenario.aircraft[0].heading) == ([1, 179], 33)
    assert len(scenario.weapons) == 3


def test_16_longitude_wraps_and_an_arrival_keeps_its_heading():
    played = game(aircraft=[aircraft("jet", at=(0, 179.99), speed=3600, route=[(0, -179.98)])])
    jet = run(played, 1).aircraft[0]
    assert at(jet) == [0, -179.98] and turn(jet.heading, 90) < 1e-3


def test_17_a_weapon_loaded_without_a_route_flies():
    played = game(airbases=[airbase("base")], weapons=[weapon("w", "red", (10.2 * NM, 0), "base")])
    flying = run(played, 1).weapons[0]
    assert flying.latitude == pytest.approx(10.2 * NM * 19 / 20) and flying.route == [[0, 0]]


def test_18_an_export_leaves_values_alone():
    jet = aircraft("my_jet", className="f_16", weapons=[store("my_store", targetId="None")])
    written = game(aircraft=[jet]).export_scenario()["currentScenario"]["aircraft"][0]
    assert (written["id"], written["className"], written["targetId"]) == ("my_jet", "f_16", "")
    assert (written["weapons"][0]["id"], written["weapons"][0]["targetId"]) == ("my_store", None)


def test_19_a_file_in_the_documented_layout_loads_and_fights():
    def by_name(unit):
        return {key: unit[key] for key in unit if key != "sideId"} | {"sideName": unit["sideId"]}

    body = {
        "sides": [{"id": "1", "name": "blue"}, {"id": "2", "name": "red"}],
        "facilities": [by_name(facility("sam", weapons=[by_name(store())]))],
        "aircraft": [by_name(aircraft("jet", at=(20 * NM, 0)))],
    }
    played = Game({"currentScenario": body, "currentSideName": "red"}, capacities=SHARED)
    assert played.current_side_id == run(played, 1).weapons[0].side_id == "2"


def test_20_episodes_are_truncated_seeded_and_immutable():
    file = contents(aircraft=[aircraft("jet")], missions=[patrol("p", ["jet"], SQUARE)], duration=2)
    env = gymnasium.make("target_gym/BLADE-v0", game=Game(file, capacities=SHARED))

    def episode(seed):
        return [env.reset(seed=seed)[0], *(env.step("") for _ in range(3))]

    start, *steps = episode(1)
    assert [step[3] for step in steps] == [False, True, True]
    assert start in env.observation_space and not start.aircraft[0].route
    assert episode(1)[1][0] == steps[0][0] != episode(2)[1][0]
