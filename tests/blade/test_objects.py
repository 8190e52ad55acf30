import copy
import json
import operator
import pickle

import pytest

from target_gym import blade
from target_gym.blade import EXAMPLE, Game, Scenario
from worlds import aircraft, game, run, store


@pytest.fixture
def scenario():
    return Game(EXAMPLE).current_scenario


def snake(key):
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in key)


def test_every_key_is_an_attribute_in_both_spellings_and_to_json_is_the_file(scenario):
    def check(item, record):
        assert json.loads(item.toJSON()) == record
        assert item.to_dict().keys() == set(map(snake, record))
        for key, value in record.items():
            attribute = getattr(item, key)
            assert attribute == getattr(item, snake(key))
            if isinstance(value, list) and value and isinstance(value[0], dict):
                for pair in zip(attribute, value, strict=True):
                    check(*pair)
            elif not isinstance(value, dict):
                assert attribute == value

    check(scenario, json.loads(EXAMPLE.read_bytes())["currentScenario"])
    assert scenario.toJson() == scenario.toJSON()
    parked = scenario.airbases[0].aircraft[0]
    assert parked.sideName == parked.weapons[0].side_name == "Red"
    assert scenario.sides[0].sideColor == "blue"
    assert (
        scenario.doctrine["red"].SAM_ATTACK_HOSTILE
        is scenario.doctrine["red"]["SAMs attack hostile aircraft"]
        is True
    )
    assert not hasattr(scenario, "aircrafts") and not hasattr(parked, "fuel")


def test_lookups(scenario):
    found = {
        "side": "red",
        "aircraft": "skua-1",
        "ship": "carrier",
        "facility": "battery",
        "airbase": "airfield",
        "target": "battery",
        "reference_point": "screen-1",
        "patrol_mission": "screen",
        "strike_mission": "raid",
    }
    for kind, id in found.items():
        lookup = getattr(scenario, f"get_{kind}")
        assert lookup(id).id == id and lookup("nobody") is None
    assert (
        scenario.get_aircraft("skua-3")
        is scenario.get_patrol_mission("raid")
        is scenario.get_weapon("x")
        is None
    )
    assert scenario.is_hostile("blue", "red") and not scenario.is_hostile("blue", "blue")
    assert scenario.get_ship("carrier") in {scenario.ships[0]}


def test_the_best_store_is_the_first_of_greatest_reach_with_a_round():
    stores = [store("empty", 0, 99), store("short", 3, 10), store("a", 1, 20), store("b", 2, 20)]
    jet = blade.Aircraft(**aircraft("jet", weapons=stores))
    assert (jet.getWeaponWithHighestRange().id, jet.getTotalWeaponQuantity()) == ("a", 6)
    assert blade.Aircraft(**aircraft("jet")).get_weapon_with_highest_engagement_range() is None


def test_a_patrol_tests_and_draws_latitude_first(scenario):
    picket = scenario.get_patrol_mission("picket")
    assert picket.check_if_coordinates_is_within_patrol_area([-48.8, 68.8])
    assert not picket.checkIfCoordinatesIsWithinPatrolArea([68.8, -48.8])
    points = [picket.generateRandomCoordinatesWithinPatrolArea(seed) for seed in range(300)]
    middle = [sum(axis) / 300 for axis in zip(*points, strict=True)]
    assert middle == pytest.approx([-48.8, 68.8], abs=0.06)  # the centroid
    with pytest.raises(ValueError, match="encloses nothing"):
        blade.PatrolMission(id="p").generateRandomCoordinatesWithinPatrolArea()


@pytest.mark.parametrize(
    "change",
    [
        lambda s: setattr(s, "duration", 1),
        lambda s: setattr(s.aircraft[0], "latitude", 1),
        lambda s: setattr(s.aircraft[0], "currentFuel", 1),
        lambda s: setattr(s.doctrine["red"], "SAM_ATTACK_HOSTILE", False),
        lambda s: s.aircraft.append(None),
        lambda s: s.aircraft[0].route.append([0, 0]),
        lambda s: operator.setitem(s.ships[0].route[0], 0, 1),
        lambda s: operator.setitem(s.relationships.hostiles, "red", []),
        lambda s: s.doctrine.clear(),
    ],
)
def test_snapshots_are_read_only(scenario, change):
    with pytest.raises(AttributeError, match="read-only"):
        change(scenario)


def test_nothing_handed_out_is_shared_with_the_game():
    played = game(aircraft=[aircraft("jet", tags=["x"])], notes=["x"])
    before = played.export_scenario()
    played.current_scenario.aircraft[0].tags.append("y")
    played.current_scenario.notes.append("y")
    played.export_scenario()["currentScenario"]["aircraft"][0]["tags"].append("y")
    played.reset()
    assert played.export_scenario() == before


def test_a_scenario_is_built_in_code_in_either_spelling(scenario):
    fields = {"speed": 300, "current_fuel": 9, "maxFuel": 9, "fuel_rate": 1, "range": 5}
    built = Scenario(
        name="Code",
        start_time=5,
        sides=[blade.Side(id="1", name="Blue", color="blue"), blade.Side(id="2")],
        aircraft=[blade.Aircraft(id="jet", sideName="Blue", latitude=1, longitude=2, **fields)],
        missions=[blade.PatrolMission(id="p", side_id="1", assigned_area=[[0, 0], [0, 1], [1, 0]])],
        relationships=blade.Relationships(hostiles={"2": ["1"]}),
        doctrine={"1": blade.Doctrine(SAM_ATTACK_HOSTILE=True)},
    )
    assert Game(built).current_scenario == built
    assert (built.currentTime, built.aircraft[0].side_color) == (5, "blue")
    assert built.is_hostile("2", "1") and built.doctrine["1"].SAM_ATTACK_HOSTILE
    assert not Scenario(sides=scenario.sides, aircraft=scenario.aircraft).is_hostile("blue", "red")
    assert not Game().current_scenario.aircraft and Game(Scenario()).current_side_id == ""
    with pytest.raises(blade.ScenarioError, match=r"aircraft\[0\].sideId"):
        Scenario(aircraft=scenario.aircraft)


def test_snapshots_can_be_copied_and_sent_to_another_process(scenario):
    for item in (scenario, scenario.doctrine, scenario.ships[0], scenario.relationships):
        assert pickle.loads(pickle.dumps(item)) == copy.deepcopy(item) == item


def test_objects_are_built_only_when_read(monkeypatch):
    played, built = game(aircraft=[aircraft("a"), aircraft("b")]), []
    monkeypatch.setattr(Scenario, "_object", lambda _, key, record: built.append(record["id"]))
    scenario = run(played, 3)
    played.export_scenario()
    assert not built
    scenario.get_aircraft("b")
    assert built == ["b"]
