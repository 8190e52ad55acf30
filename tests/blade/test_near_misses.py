"""A misspelt key, id or side gives the clean result or an error that names it."""

import json
import random
import re
import uuid

import pytest
from pydantic.alias_generators import to_snake

from target_gym import blade
from target_gym.blade import EXAMPLE, Scenario, ScenarioError
from target_gym.blade.arrays import read_document
from target_gym.blade.timed_orders import read_orders
from worlds import aircraft, contents, facility, patrol, strike

TEXT = json.dumps(json.loads(EXAMPLE.read_bytes()))
CLEAN = read_document(TEXT)
REFERENCE_KEYS = {"assignedUnitIds", "assignedTargetIds", "homeBaseId", "sideId", "currentSideId"}


@pytest.mark.parametrize(
    ("correct", "typed"),
    [
        ("relationships", "relationship"),
        ("hostiles", "hostile"),
        ("facilities", "Facilities"),
        ("facilities", "facility"),
        ("Aircraft attack hostile aircraft", "Aircraft Attack Hostile Aircraft"),
        ("assignedTargetIds", "targets"),
        ("assignedUnitIds", "assignedUnits"),
        ("assignedArea", "area"),
        ("homeBaseId", "homeBase"),
        ("active", "isActive"),
    ],
)
def test_misspelt_key_is_rejected_with_the_intended_key(correct, typed):
    with pytest.raises(ScenarioError, match=rf"\.{typed}: unknown key. Did you mean '{correct}'"):
        read_document(TEXT.replace(f'"{correct}":', f'"{typed}":'))


@pytest.mark.parametrize(
    ("correct", "typed", "message"),
    [
        ('["battery", "airfield"]', '["Battery", "Airfield"]', r"Ids\[0\].*mean 'battery'"),
        ('["battery", ', '["\uff42\uff41\uff54\uff54ery", ', "mean 'battery'"),
        ('["albatross-1", ', '["Albatross 1", ', "'Albatross 1'.*mean 'albatross-1'"),
        ('"currentSideId": "blue"', '"currentSideId": "RED"', "currentSideId.*mean 'red'"),
        ('"hostiles": {"blue": ["red"]', '"hostiles": {"blue": ["reds"]', "mean 'red'"),
        ('"ships":', '"Facilities": [], "ships":', "mean 'facilities'"),
        ('"rtb": false', '"rtb": false, "home_base_id": "x"', "conflicts with 'homeBaseId'"),
        ('"doctrine": {', '"doctrine": {"Red": {}, ', "side 'red' has two different entries"),
        ('"relationships": {', '"relationships": {"red": [], ', "belongs in 'hostiles'"),
        ('"assignedArea"', '"assignedTargetIds": ["battery"], "assignedArea"', "has both"),
    ],
)
def test_ambiguous_input_is_rejected_with_its_cause(correct, typed, message):
    with pytest.raises(ScenarioError, match=message):
        read_document(TEXT.replace(correct, typed))


def test_table_outside_its_parent_is_rejected():
    file = json.loads(TEXT)
    file["relationships"] = file["currentScenario"].pop("relationships")
    with pytest.raises(ScenarioError, match=r"^\$.relationships: .*belongs in currentScenario"):
        read_document(file)


def test_snake_case_keys_give_the_clean_result():
    assert read_document(re.sub(r'"\w+":', lambda key: to_snake(key[0]), TEXT)) == CLEAN


def test_strike_with_an_empty_area_is_a_strike():
    typed = TEXT.replace('"assignedTargetIds"', '"assignedArea": [], "assignedTargetIds"')
    assert read_document(typed) == CLEAN
    [mission] = Scenario(sides=[{"id": "blue"}], missions=[patrol("cap", [], [])]).missions
    assert isinstance(mission, blade.PatrolMission)


@pytest.mark.parametrize(
    ("build", "intended_key"),
    [
        (lambda: Scenario(facilites=[]), "facilities"),
        (lambda: blade.Aircraft(**aircraft("jet"), homebase_id="base"), "homeBaseId"),
        (lambda: blade.Doctrine(SAM_ATTACK_HOSTILES=False), "SAM_ATTACK_HOSTILE"),
        (lambda: blade.StrikeMission(id="raid", assigned_targets=["x"]), "assignedTargetIds"),
    ],
)
def test_builder_rejects_a_misspelt_keyword(build, intended_key):
    with pytest.raises(ValueError, match=f"Did you mean '{intended_key}'"):
        build()


def test_orders_file_names_a_misspelt_key(tmp_path):
    (path := tmp_path / "orders.json").write_text('{"format": 1, "orders": [{"Tick": 1}]}')
    with pytest.raises(ScenarioError, match=r"orders\[0\].Tick: .*Did you mean 'tick'"):
        read_orders(path)


def test_unrelated_keys_are_kept():
    keys = ["notes", "size", "endTime", "maxSpeed", "launcherId", "armies", "type", "sites", "seed"]
    keys += ["siteName", "sideIds"]
    file, expected = json.loads(TEXT), json.loads(TEXT)
    for each in (file, expected):
        body = each["currentScenario"]
        for record in (each, body, body["aircraft"][0], *body["missions"], body["doctrine"]["red"]):
            record |= dict.fromkeys(keys, 1)
    assert read_document(file) == expected


@pytest.mark.parametrize(
    ("lost_id", "survivor"),
    [
        ("sam-1", facility("sam-2")),
        ("tank", facility("bank")),
        ("SAM", facility("sam")),
        ("sam", facility("other", name="sam")),
        ("sam", facility(str(uuid.UUID(int=1)), name="SAM")),
    ],
)
def test_saved_game_keeps_the_id_of_a_lost_unit(lost_id, survivor):
    units = [survivor, facility(lost_id)]
    saved = read_document(contents(facilities=units, missions=[strike("raid", [], [lost_id])]))
    saved["currentScenario"]["facilities"].pop()
    saved["currentScenario"]["currentTime"] += 1
    assert read_document(saved) == saved


def test_saved_game_rejects_a_name_for_a_uuid():
    depot = facility(str(uuid.UUID(int=1)), name="Depot")
    file = contents(facilities=[depot], missions=[strike("raid", [], ["Depot"])], startTime=0)
    with pytest.raises(ScenarioError, match=f"Did you mean '{depot['id']}'"):
        read_document(file)


def list_names(value, key=None):
    """Yield `(container, index, is_key)` for every key, and every reference to a unit or side."""
    is_side_table = key in ("hostiles", "allies")
    if isinstance(value, dict | list):
        for index in list(value) if isinstance(value, dict) else range(len(value)):
            if isinstance(value, dict):
                yield value, index, True
            child_key = index if isinstance(value, dict) else key
            if isinstance(value[index], str) and child_key in REFERENCE_KEYS:
                yield value, index, False
            yield from list_names(value[index], "sideId" if is_side_table else child_key)


def misspell_name(name, rng):
    index = rng.choice([index for index, letter in enumerate(name[:-1]) if letter.isalpha()])
    start, letter, end = name[:index], name[index], name[index + 1 :]
    return rng.choice(
        [
            name.upper(),
            name.title(),
            f"{name} ",
            f"{name}s",
            re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", name),
            start + end,
            start + 2 * letter + end,
            start + "z" + end,
            start + end[0] + letter + end[1:],
        ]
    )


def test_any_misspelling_gives_the_clean_result_or_is_named():
    rng, error_count = random.Random(0), 0
    for _ in range(400):
        file, by_name = json.loads(TEXT), {}
        for container, index, is_key in list_names(file):
            name = index if is_key else container[index]
            by_name.setdefault((name, is_key), []).append((container, index))
        name, is_key = rng.choice([pair for pair in by_name if len(pair[0]) > 2])
        container, index = rng.choice(by_name[name, is_key])
        if (typed := misspell_name(name, rng)) == name:
            continue
        if is_key:
            container[typed] = container.pop(index)
        else:
            container[index] = typed
        try:
            document = read_document(file)
        except ScenarioError as error:
            error_count += 1
            assert typed in str(error) and "Did you mean" in str(error), (name, typed)
        else:
            if name in ("latitude", "longitude"):  # of a store or in a hangar, so never read
                document = json.loads(re.sub(f', "{typed}": [-.0-9]+', "", json.dumps(document)))
            assert document == CLEAN, (name, typed)
    assert error_count > 300
