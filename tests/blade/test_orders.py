"""Each order, as a string in its documented and real forms, and as a method."""

import numpy as np
import pytest

from target_gym.blade import ReferencePoint, order_text
from target_gym.scenario import Ending, Homeward
from worlds import (
    NM,
    airbase,
    aircraft,
    at,
    facility,
    game,
    ids,
    patrol,
    placed,
    run,
    ship,
    store,
    strike,
)

WEST, EAST = ([[0, x], [0, x + 1], [1, x + 1]] for x in (-3, 2))


@pytest.fixture
def played():
    def stores():
        return [store("short", rounds=3, reach=10), store("long", rounds=3)]

    return game(
        "",
        aircraft=[aircraft("jet", weapons=stores()), aircraft("loner", "green")],
        ships=[ship("deck", at=(2, 2), weapons=stores(), aircraft=[aircraft("c"), aircraft("d")])],
        airbases=[airbase("home", at=(-1, 0), aircraft=[aircraft("a"), aircraft("b")])],
        facilities=[facility("sam", at=(20 * NM, 0)), facility("depot", at=(0, 20 * NM))],
        referencePoints=[placed(f"p{n}", "blue", point) for n, point in enumerate(WEST)],
        missions=[patrol("cap", ["loner"], EAST), strike("raid", ["a"], ["sam"], active=False)],
    )


def after(played, *orders):
    assert played._apply(orders) == []
    return played.current_scenario


def test_add_reference_point(played):
    played.current_side_id = "red"
    point = after(played, "add_reference_point('Süd', -5, 190)").reference_points[-1]
    assert (point.name, at(point), point.altitude) == ("Süd", [-5, -170], 0)
    assert (point.side_id, point.side_color) == ("red", "red")
    assert played.add_reference_point("Süd", 0, 0).id != point.id


def test_remove_reference_point_leaves_patrols_their_copy(played):
    orders = "create_patrol_mission('p', [], ['p0', 'p1', 'p2'])", "remove_reference_point('p1')"
    scenario = after(played, *orders)
    assert ids(scenario.reference_points) == ["p0", "p2"]
    assert ids(scenario.missions[-1].assigned_area) == ["p0", "p1", "p2"]


def test_launch_aircraft_from_airbase(played):
    assert at(played.launch_aircraft_from_airbase("home", aircraft_id="b")) == [-1, 0]
    scenario = after(played, "launch_aircraft_from_airbase('home')")
    assert (
        ids(scenario.aircraft) == ["jet", "loner", "b", "a"] and not scenario.airbases[0].aircraft
    )
    assert played.launch_aircraft_from_airbase("home") is None
    assert played.events.takeoffs.sum() == 2


def test_launch_aircraft_from_ship(played):
    scenario = after(played, "launch_aircraft_from_ship(ship_id='deck')")
    assert (at(scenario.get_aircraft("c")), ids(scenario.ships[0].aircraft)) == ([2, 2], ["d"])
    assert played.launch_aircraft_from_ship("deck", "a") is None


@pytest.mark.parametrize("form", ["pairs", "ids", "records", "objects"])
def test_create_patrol_mission(played, form):
    points = played.current_scenario.reference_points
    assert isinstance(points[0], ReferencePoint)
    area = {"pairs": WEST, "ids": ids(points), "records": [p.to_dict() for p in points]}.get(form)
    if area:
        after(played, f"create_patrol_mission('West', ['jet', 'deck'], {area})")
    else:
        played.create_patrol_mission("West", ["jet", "deck"], points)
    scenario = run(played, 1)
    mission = scenario.missions[-1]
    assert (mission.name, mission.side_id, mission.active) == ("West", "blue", True)
    assert list(map(at, mission.assigned_area)) == WEST
    assert mission.checkIfCoordinatesIsWithinPatrolArea(scenario.aircraft[0].route[0])
    assert not scenario.ships[0].route


def test_update_patrol_mission(played):
    mission = after(played, f"update_patrol_mission('cap', '', ['jet'], {WEST[:2]})").missions[0]
    assert (mission.name, mission.assigned_unit_ids) == ("cap", ["jet"])
    assert run(played, 1).aircraft[0].route[0][1] > 2
    mission = after(played, f"update_patrol_mission('cap', 'West', [], {WEST})").missions[0]
    assert (mission.name, mission.assigned_unit_ids) == ("West", ["jet"])
    assert run(played, 1).aircraft[0].route[0][1] < -2


def test_create_strike_mission(played):
    scenario = run(played, 1, "create_strike_mission('Now', ['jet'], ['depot', 'sam'])")
    assert scenario.missions[-1].assigned_target_ids == ["depot", "sam"]
    assert scenario.weapons[0].target_id == scenario.aircraft[0].target_id == "depot"


def test_update_strike_mission(played):
    id = played.create_strike_mission("Now", ["jet"], ["depot"]).id
    scenario = run(played, 1, f"update_strike_mission({id!r}, '', [], ['sam'])")
    assert scenario.get_strike_mission(id).name == "Now" and scenario.weapons[0].target_id == "sam"
    raid = played.update_strike_mission("raid", "Later", ["b"], [])
    assert (raid.name, raid.assigned_unit_ids, raid.assigned_target_ids) == (
        "Later",
        ["b"],
        ["sam"],
    )
    assert not raid.active


def test_delete_mission_leaves_routes_and_a_new_mission_goes_last(played):
    route = run(played, 1).aircraft[1].route
    scenario = after(played, "delete_mission('cap')", f"create_patrol_mission('new', [], {WEST})")
    assert [mission.name for mission in scenario.missions] == ["raid", "new"]
    assert scenario.aircraft[1].route == route != []
    assert played.events.missions_ended[Ending.DELETED].sum() == 1


@pytest.mark.parametrize(
    ("arguments", "route"),
    [
        ("10.4, -20", [[10.4, -20]]),
        ("[10.4, 20]", [[10.4, 20]]),
        ("new_coordinates=[(1, 2), [3, 364]]", [[1, 2], [3, 4]]),
        ("[]", []),
    ],
)
def test_move_aircraft(played, arguments, route):
    scenario = after(played, "move_aircraft('jet', 5, 5)", f"move_aircraft('jet', {arguments})")
    assert scenario.aircraft[0].route == route


def test_move_ship(played):
    assert played.move_ship("deck", np.array([[3, 2], [4, 4]])).route == [[3, 2], [4, 4]]
    assert run(played, 1, "move_ship('deck', 1, 2)").ships[0].latitude < 2


def test_handle_aircraft_attack(played):
    orders = (
        "handle_aircraft_attack('jet', 'sam')",
        "handle_aircraft_attack('jet', 'loner', 'short', 3)",
    )
    scenario = after(played, *orders)
    assert [weapon.name for weapon in scenario.weapons] == [
        "long #1",
        "short #2",
        "short #3",
        "short #4",
    ]
    assert ids(scenario.aircraft[0].weapons) == ["long"] and scenario.aircraft[0].target_id == ""
    assert scenario.weapons[0].route == [[20 * NM, 0]] and scenario.weapons[0].current_fuel == 60


def test_handle_ship_attack_ignores_range_and_can_aim_at_a_weapon():
    played = game(
        "", ships=[ship(s, s, (n, 0), weapons=[store()]) for n, s in enumerate(["blue", "red"])]
    )
    inbound = after(played, "handle_ship_attack('red', 'blue')").weapons[0]
    scenario = after(played, f"handle_ship_attack('blue', {inbound.id!r}, weapon_quantity=2)")
    assert [weapon.target_id for weapon in scenario.weapons] == ["blue", inbound.id, inbound.id]


def test_aircraft_return_to_base_is_a_toggle(played):
    jet = after(played, "aircraft_return_to_base('jet')").aircraft[0]
    assert (jet.rtb, jet.home_base_id, jet.route) == (True, "home", [[-1, 0]])
    jet = played.aircraft_return_to_base("jet")
    assert (jet.rtb, jet.route) == (False, [])
    assert played.events.turned_home[Homeward.ORDERED].sum() == 1


@pytest.mark.parametrize("spelling", ["land_aircraft", "land_aicraft"])
def test_land_aircraft(played, spelling):
    assert ids(after(played, f"{spelling}('jet')").airbases[0].aircraft) == ["a", "b", "jet"]
    assert played.events.landings.sum() == 1 and hasattr(played, spelling)


@pytest.mark.parametrize(
    ("order", "why"),
    [
        ("__import__('os')", "Unknown order '__import__'"),
        ("__import__('os').system('true')", "not a call to one of the orders"),
        ("load_scenario('{}')", "Unknown order"),
        ("move_aircraf('jet', 1, 2)", "Did you mean 'move_aircraft'"),
        ("move_aircraft('jet', 1, 2); move_ship('deck', 1, 2)", "not a call"),
        ("move_aircraft(jet, 1, 2)", "column 15 is not a literal"),
        ("move_aircraft('jet', 9**9**9, 2)", "not a literal"),
        ("move_aircraft(*['jet', 1, 2])", "not a literal"),
        ("move_aircraft('jet', 1e999, 2)", "finite"),
        ("move_aircraft('jet', 95, 2)", "less than or equal to 90"),
        ("move_aircraft('jet', 5)", "valid list"),
        ("move_aircraft('jet')", "new_coordinates"),
        ("move_aircraft('jet', 1, 2, self=3)", "self"),
        ("move_aircraft('ghost', 1, 2)", "no aircraft has the id 'ghost'"),
        ("move_aircraft('deck', 1, 2)", "no aircraft has the id 'deck'"),
        ("move_aircraft('a', 1, 2)", "in a hangar"),
        ("handle_ship_attack('sam', 'jet')", "no ship"),
        ("handle_aircraft_attack('jet', 'deck')", "shooter's side"),
        ("handle_aircraft_attack('jet', 'weapon-9')", "no unit or weapon"),
        ("handle_aircraft_attack('jet', 'sam', 'long', 4)", "rounds left"),
        ("handle_aircraft_attack('jet', 'sam', 'long', 0)", "rounds left"),
        ("handle_aircraft_attack('jet', 'sam', 'long', -1)", "weapon_quantity"),
        ("handle_aircraft_attack('jet', 'sam', 'none')", "no store 'none'"),
        ("aircraft_return_to_base('loner')", "no base"),
        ("land_aircraft('loner')", "no base"),
        ("create_patrol_mission('p', ['jet'], [[0, 0], [1, 1]])", "at least 3 points"),
        ("create_strike_mission('s', ['jet'], ['ghost'])", "'ghost'"),
        ("update_strike_mission('cap', 'x', [], [])", "not a strike"),
        ("delete_mission('ghost')", "no mission"),
        ("remove_reference_point('ghost')", "no reference point"),
        ("add_reference_point('\\ud800', 0, 0)", "surrogate"),
        pytest.param(f"move_ship('deck', {'[' * 99}{']' * 99})", "nested more than 32", id="deep"),
        pytest.param("[" * 50_000, "not a call", id="brackets"),
        pytest.param("-" * 90_000 + "1", "nested", id="signs"),
        pytest.param(" " * 100_000 + "x", "limit of 100,000", id="long"),
        (7, "must be a string"),
    ],
)
def test_a_bad_order_is_reported_and_does_nothing(played, order, why, caplog):
    [error] = played.step([order, "move_ship('deck', 3, 3)"])[4]["order_errors"]
    assert why in error and error in caplog.text
    outcome = played.current_scenario
    played.reset()
    assert outcome == run(played, 1, "move_ship('deck', 3, 3)")


def test_an_action_of_the_wrong_kind_or_size_raises_before_anything_happens(played):
    before = played.current_scenario
    with pytest.raises(TypeError, match="string or a list"):
        played.step(np.zeros(3))
    with pytest.raises(ValueError, match="at most 10,000 orders"):
        played.step(["move_ship('deck', 3, 3)"] * (order_text.MOST_ORDERS + 1))
    assert played.current_scenario == before
