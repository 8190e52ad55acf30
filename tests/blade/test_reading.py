"""Scenario files in every layout, as people save them, and broken."""

import json
import re
import tracemalloc

import pytest

from target_gym.blade import EXAMPLE, Game, ScenarioError, json_text, load_arrays, read_recording
from target_gym.blade.sizing import covering
from worlds import (
    FLAGS,
    KEYS,
    airbase,
    aircraft,
    assert_the_web_app_opens,
    contents,
    facility,
    patrol,
    placed,
    ship,
    store,
    strike,
    weapon,
)

TRIANGLE = [[0, 0], [0, 1], [1, 0]]


def everything():
    return contents(
        name="Été 훈련 演习",
        aircraft=[
            aircraft("jet", at=(12.345678901234567, 180), weapons=[store()], route=[[1.1, 2.2]])
        ],
        ships=[ship("deck", at=(5, 6), aircraft=[aircraft("parked", weapons=[store()])])],
        facilities=[facility("sam")],
        airbases=[airbase("home")],
        weapons=[weapon("w", "red", (1, 1), "jet")],
        referencePoints=[placed("p", "blue", (1, 1))],
        missions=[
            patrol("cap", ["jet", "long-gone"], TRIANGLE),
            strike("raid", ["jet"], ["sam", "w"]),
        ],
    )


def exported(source):
    return Game(source).export_scenario()


def body_of(**lists):
    return exported(contents(**lists))["currentScenario"]


def test_an_export_is_complete_exact_and_reads_back_the_same():
    file = exported(everything())
    assert_the_web_app_opens(file)
    body = file["currentScenario"]
    jet, parked = body["aircraft"][0], body["ships"][0]["aircraft"][0]
    assert (jet["latitude"], jet["longitude"], jet["route"]) == (
        12.345678901234567,
        180,
        [[1.1, 2.2]],
    )
    assert (parked["latitude"], parked["weapons"][0]["longitude"]) == (5, 6)
    assert body["missions"][0]["assignedUnitIds"] == ["jet", "long-gone"]
    assert exported(json.dumps(file)) == file


def test_the_example_is_as_we_would_write_it():
    assert exported(EXAMPLE) == json.loads(EXAMPLE.read_bytes())


@pytest.mark.parametrize("value", [None, 50, "text", ["x"], [{"n": [1]}]], ids=str)
def test_unknown_keys_are_written_back_even_if_another_kind_of_record_knows_them(value):
    file, expected = everything(), exported(everything())
    foreign = set().union(*KEYS.values(), ["assignedTargetIds", "my_key"])
    for each in (file, expected):
        each["fork"] = each["currentScenario"]["endTime"] = value
        for key in KEYS.keys() - {"assignedArea"}:
            for record in each["currentScenario"][key]:
                own = KEYS[key] | {"sideColor"} | ({"assignedTargetIds"} & record.keys())
                record |= dict.fromkeys(foreign - own, value)
    assert exported(file) == expected


def test_omitted_doctrine_takes_the_defaults():
    def flags(doctrine):
        red = Game(contents(doctrine=doctrine)).current_scenario.doctrine["red"]
        return " ".join(flag for flag, name in FLAGS.items() if getattr(red, name))

    assert flags(None) == flags({"blue": {}}) == flags({"red": {}}) == "attack chase sam ship"
    partial = {"SAMs attack hostile aircraft": False, FLAGS["bingo"]: True}
    assert flags({"red": partial}) == "attack chase bingo ship"


def test_without_relationships_only_an_old_file_is_hostile():
    jet = aircraft("jet")
    for unit, hostile in (
        (jet, []),
        (jet | {"sideName": "BLUE"}, []),
        (jet | {"sideId": "", "sideName": "BLUE"}, ["red", "green"]),
    ):
        assert (
            body_of(relationships=None, aircraft=[unit])["relationships"]["hostiles"]["blue"]
            == hostile
        )


def test_a_side_name_is_a_name_before_it_is_an_id():
    sides = [{"id": "red", "name": "A", "sideColor": "teal"}, {"id": "x", "name": "red"}]
    body = body_of(
        sides=sides,
        aircraft=[aircraft("jet", "", sideName="red")],
        missions=[strike("s", [], [], "A")],
    )
    assert (body["aircraft"][0]["sideId"], body["missions"][0]["sideId"]) == ("x", "red")
    assert body["sides"][0] == {"id": "red", "name": "A", "totalScore": 0, "color": "teal"}


def test_the_layout_of_early_2024():
    old = {"speed": 600, "range": 30, "fuel": 0, "desiredRoute": [], "homeBaseId": None}
    dart = placed("dart", "blue", (999, 0), **old, lethality=0.5, currentQuantity=2)
    jet = placed("jet", "blue", (0, -190), **old, weapons=[dart], targetId="None")
    file = exported(contents(aircraft=[jet], bases=[airbase("home")], ships=None))
    assert_the_web_app_opens(file)
    [jet], [home] = file["currentScenario"]["aircraft"], file["currentScenario"]["airbases"]
    fuels = [(r["currentFuel"], r["maxFuel"], r["fuelRate"]) for r in (jet, jet["weapons"][0])]
    assert fuels == [(1, 1, 0), (180, 180, 3600)] and not {"fuel", "desiredRoute"} & jet.keys()
    assert (jet["longitude"], jet["targetId"], jet["homeBaseId"], home["id"]) == (
        170,
        "",
        "",
        "home",
    )
    assert (file["mapView"]["currentCameraCenter"], file["mapView"]["defaultZoom"]) == ([0, 0], 5)


def test_a_null_area_does_not_make_a_strike_a_patrol():
    game = Game(contents(missions=[strike("s", [], ["x"], assignedArea=None)]))
    assert game.current_scenario.get_strike_mission("s").assigned_target_ids == ["x"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(encoding, tmp_path):
    text = json.dumps(everything(), ensure_ascii=False, indent=1).replace("\n", "\r\n")
    (path := tmp_path / "Scénario.JSON").write_bytes(text.encode(encoding))
    assert exported(path) == exported("\ufeff" + text) == exported(everything())


def changed(path, value):
    file = everything()
    *parents, last = [int(part) if part.isdigit() else part for part in re.findall(r"\w+", path)]
    holder = file
    for part in parents:
        holder = holder[part]
    holder[last] = value
    return json.dumps(file)


@pytest.mark.parametrize(
    ("path", "value", "why"),
    [
        ("aircraft[0].latitude", 95, "less than or equal to 90, got 95"),
        ("aircraft[0].speed", "420", "valid number"),
        ("aircraft[0].speed", True, "valid number"),
        ("aircraft[0].speed", 1e30, "at most"),
        ("aircraft[0].rtb", "false", "valid boolean"),
        ("aircraft[0].range", float("nan"), "finite"),
        ("aircraft[0].unknown", float("inf"), "finite"),
        ("aircraft[0].route[0][0]", -91, "greater than"),
        ("aircraft[0].sideId", "purple", "'red' (RED)"),
        ("aircraft[0].name", "\ud83d", "surrogate"),
        ("aircraft[0].weapons[0].currentQuantity", 1.5, "valid integer"),
        ("aircraft[0].weapons[0].lethality", 25, "less than or equal to 1"),
        ("aircraft[0]", 3, "an object"),
        (
            "ships[0].aircraft[0].id",
            "jet",
            "duplicate id 'jet', also at $.currentScenario.aircraft[0]",
        ),
        ("weapons[0].id", "sam", "duplicate id"),
        ("missions[1].id", "cap", "duplicate id"),
        ("missions[1].assignedUnitIds", "jet", "valid list"),
        ("missions[0].assignedArea[1]", [1], "an object"),
        ("facilities", {}, "valid list"),
        ("sides", [{"id": str(n)} for n in range(33)], "at most 32"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_value_is_refused_with_its_path_and_the_game_is_unchanged(path, value, why):
    game = Game(EXAMPLE)
    with pytest.raises(ScenarioError) as raised:
        game.load_scenario(changed(f"currentScenario.{path}", value))
    assert str(raised.value).startswith(f"$.currentScenario.{path}: ") and why in str(raised.value)
    game.reset()
    assert game.export_scenario() == exported(EXAMPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"currentScenario": {"ships": [{}, {"id": "de',
            r"^\$.currentScenario.ships\[1\]\S*: .*cut off",
        ),
        ('{"currentScenario": {"ships": [1 2]}}', "invalid JSON .* line 1, column 34"),
        (
            '{"currentScenario": {"ships": [], "ships": []}}',
            r"ships: this key is in its object twice",
        ),
        (
            '{"currentScenario": {"id": "", "name": "\xe9"}}'.encode("cp1252"),
            r"name: .*Save .* UTF-8",
        ),
        ("", "cut off"),
        ("[]", "an object"),
        ("{}", r"\$.currentScenario: Field required"),
        ("battle.json", r"give Path\('battle.json'\)"),
        ("[" * 40 + "]" * 40, "nested more than 32 deep"),
        ("[" * 10**6, "nested more than 32 deep"),
        ("9" * 5000, "digits"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_text_that_is_not_a_scenario_is_refused(text, message):
    with pytest.raises(ScenarioError, match=message):
        Game(text)


def test_the_limits_of_size(tmp_path):
    with (path := tmp_path / "huge.json").open("wb") as file:
        file.truncate(json_text.MOST_BYTES + 1)
    with pytest.raises(ScenarioError, match="limit of 64 MiB"):
        Game(path)
    with pytest.raises(ScenarioError, match=r"units: the limit is 20,000"):
        Game(contents(airbases=[airbase(str(n)) for n in range(20_001)]))
    long_route = [aircraft("jet", route=[[0, 0]] * 5000)]
    with pytest.raises(ScenarioError, match="waypoints"):
        Game(contents(aircraft=long_route, airbases=[airbase(str(n)) for n in range(1000)]))


def test_a_recording_keeps_the_last_line_for_each_time_and_skips_broken_ones(tmp_path, caplog):
    lines = [
        json.dumps(contents(name=name, currentTime=time))
        for name, time in (("b", 9), ("old", 5), ("a\u2028", 5))
    ]
    text = "\r\n".join(
        [
            lines[0],
            "{}",
            "",
            lines[1],
            json.dumps(json.loads(lines[2]), ensure_ascii=False),
            lines[0][:50],
        ]
    )
    (path := tmp_path / "run.JSONL").write_bytes(text.encode("utf-16"))
    assert [frame.name for frame in read_recording(path)] == ["a\u2028", "b"]
    assert "Skipped 2 lines" in caplog.text and Game(path).current_scenario.current_time == 9
    path.write_text("not JSON")
    with pytest.raises(ScenarioError, match="no line"):
        read_recording(path)


@pytest.mark.parametrize(
    ("encoding", "suffix"), [("utf-8", b""), ("utf-8-sig", b"\n"), ("utf-16", b"")]
)
def test_recording_cut_inside_a_character_keeps_whole_frames(encoding, suffix, tmp_path, caplog):
    frames = [contents(name="演", currentTime=time) for time in (1, 2, 3)]
    text = "\n".join(json.dumps(frame, ensure_ascii=False) for frame in frames)
    data = text[: text.rindex("演") + 1].encode(encoding)
    (path := tmp_path / "run.jsonl").write_bytes(data[:-1] + suffix)
    assert [frame.current_time for frame in read_recording(path)] == [1, 2]
    assert "Skipped 1 lines" in caplog.text and "cut off" in caplog.text


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_small_recording_allocates_little_and_warns_once_of_a_deleted_side(tmp_path, caplog):
    frames = [contents(currentTime=time, doctrine={"deleted": {}}) for time in range(3)]
    (path := tmp_path / "run.jsonl").write_text("\n".join(map(json.dumps, frames)))
    assert measure_peak_bytes(lambda: read_recording(path)) < 8 * 2**20
    assert len(caplog.records) == 1


def test_too_many_units_are_rejected_after_a_prefix():
    units = ",".join([json.dumps(aircraft("jet"))] * 200_000)
    data = f'{{"currentScenario": {{"aircraft": [{units}]}}}}'.encode()

    def load():
        with pytest.raises(ScenarioError, match=r"at least 2\d,\d+ units: the limit is 20,000"):
            load_arrays(data)

    assert measure_peak_bytes(load) < len(data)


def test_points_just_past_a_pole_are_wrapped():
    jet = aircraft("jet", at=(-90.25, -20), route=[[90.4, 10]], weapons=[store()])
    [jet] = body_of(aircraft=[jet])["aircraft"]
    assert (jet["latitude"], jet["longitude"]) == (-89.75, 160)
    assert jet["route"] == [[pytest.approx(89.6), -170]]


def strings_and_keys(value):
    if isinstance(value, dict):
        return {*value}.union(*map(strings_and_keys, value.values()))
    if isinstance(value, list):
        return set().union(*map(strings_and_keys, value))
    return {value} if isinstance(value, str) and not value.isascii() else set()


@pytest.mark.reference
def test_every_public_file_loads_runs_exports_and_loads_again(reference):
    paths = sorted(reference.glob("scenario/public/*.json*"))
    assert paths
    defaults = [load_arrays(path).state.capacities for path in paths]
    for path, default in zip(paths, defaults, strict=True):
        game = Game(path, capacities=covering(*defaults))
        start = game.export_scenario()
        for _ in range(1000):
            game.step()
            state = game._simulation.state
            assert state.missiles.used <= default.missiles, path.name
            assert state.interceptors.used <= default.interceptors, path.name
            assert state.routes.length.max() <= 1 + default.waypoints, path.name
        end = game.export_scenario()
        assert (
            end["currentScenario"]["currentTime"] == start["currentScenario"]["currentTime"] + 1000
        )
        assert_the_web_app_opens(end)
        assert exported(json.dumps(end, allow_nan=False)) == end, path.name

        text = path.read_text(encoding="utf-8")
        original = json.loads(text.splitlines()[-1] if path.suffix == ".jsonl" else text)
        for mission in original["currentScenario"].get("missions", []):
            mission.pop("patrolAreaGeometry", None)
        renamed = {"sideName", "currentSideName", "bases", "fuel", "desiredRoute"}
        assert strings_and_keys(original) - renamed <= strings_and_keys(start), path.name
        assert original["currentScenario"].keys() - renamed <= end["currentScenario"].keys()
        assert end["currentScenario"]["name"] == original["currentScenario"]["name"]


@pytest.mark.parametrize(
    ("tables", "path"),
    [
        ({"relationships": {"hostiles": {"blue": ["Red"]}}}, "relationships.hostiles.blue[0]"),
        ({"relationships": {"allies": {"bleu": []}}}, "relationships.allies.bleu"),
        ({"doctrine": {"Blue": {}}}, "doctrine.Blue"),
    ],
)
def test_a_mistyped_side_in_a_table_is_refused_and_a_deleted_one_is_not(tables, path, caplog):
    with pytest.raises(ScenarioError) as refusal:
        Game(contents(**tables))
    assert str(refusal.value).startswith(f"$.currentScenario.{path}: ")
    deleted = "0b9f6a52-3c1d-4e7a-9f10-5d2c8e4b7a61"
    kept = Game(contents(relationships={"hostiles": {deleted: ["red"], "red": [deleted]}}))
    assert kept.current_scenario.is_hostile("red", deleted) and deleted in caplog.text
