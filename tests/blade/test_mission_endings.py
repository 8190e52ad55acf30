"""When missions end, and how endings and failed orders are reported."""

import json
import logging

import pytest

from target_gym.blade import EXAMPLE, Game
from worlds import NM, SHARED, airbase, aircraft, facility, game, run, store, strike, weapon

DEPOT = facility("depot", at=(5 * NM, 0))


def make_bomber(id, **fields):
    return aircraft(id, weapons=[store(rounds=1)], **fields)


def summarize_endings(endings):
    return [(ending["id"], ending["reason"], ending["tick"]) for ending in endings]


def test_strike_waits_for_attackers_in_a_hangar():
    file = json.loads(EXAMPLE.read_bytes())
    body = file["currentScenario"]
    body["ships"][0]["aircraft"][:0] = [body["aircraft"].pop(2), body["aircraft"].pop(2)]
    played = Game(file, capacities=SHARED)
    assert run(played, 1).get_strike_mission("raid")
    scenario = run(played, 1, ["launch_aircraft_from_ship('carrier')"] * 2)
    assert scenario.get_aircraft("albatross-1").route and scenario.get_aircraft("albatross-2").route
    assert not played.ended_missions


def test_spent_attacker_returns_while_the_strike_waits():
    played = game(
        "strike_rtb",
        aircraft=[make_bomber("first")],
        airbases=[airbase("base", at=(-1, 0), aircraft=[make_bomber("second")])],
        facilities=[DEPOT],
        missions=[strike("raid", ["first", "second"], ["depot"])],
    )
    scenario = run(played, 2)
    assert scenario.get_aircraft("first").rtb and scenario.get_strike_mission("raid")


@pytest.mark.parametrize(("rounds", "lethality", "tick"), [(0, 0, 1), (1, 1, 2)])
def test_strike_ends_if_its_hangared_attacker_is_unarmed_or_lost(rounds, lethality, tick):
    parked = aircraft("parked", weapons=[store(rounds=rounds)])
    played = game(
        airbases=[airbase("base", aircraft=[parked])],
        facilities=[DEPOT],
        weapons=[weapon("bomb", "red", (0, 0), "base", lethality=lethality)],
        missions=[strike("raid", ["parked"], ["depot"])],
    )
    played.advance(5)
    assert summarize_endings(played.ended_missions) == [("raid", "no_attacker", tick)]


def test_each_ending_is_in_info_and_the_log_once(caplog):
    caplog.set_level(logging.INFO, "target_gym.blade")
    played = game(
        aircraft=[aircraft("unarmed"), make_bomber("jet", at=(-3, 0))],
        facilities=[DEPOT],
        missions=[
            strike("futile", ["unarmed"], ["depot"]),
            strike("aimless", ["jet"], []),
            strike("cancelled", ["jet"], ["depot"]),
        ],
    )
    endings = played.step()[4]["ended_missions"]
    assert summarize_endings(endings) == [("futile", "no_attacker", 1), ("aimless", "no_target", 1)]
    for ending, record in zip(endings, caplog.records, strict=True):
        assert record.levelname == "WARNING"
        assert ending["id"] in record.message and ending["why"] in record.message
    assert played.step()[4] == {}

    # The new strike takes the row of one that has ended.
    played.delete_mission("cancelled")
    info = played.step("create_strike_mission('again', ['unarmed'], ['depot'])")[4]
    expected = [("cancelled", "deleted", 2), ("mission-4", "no_attacker", 3)]
    assert summarize_endings(info["ended_missions"]) == expected
    assert len(played.ended_missions) == len(caplog.records) == 4
    played.reset()
    assert not played.ended_missions and played.step()[4]["ended_missions"] == endings


def test_repeated_failure_is_logged_once_and_counted(caplog):
    played = game(aircraft=[aircraft("jet")])
    for tick in range(20):
        [error] = played.step(f"move_aircraft('Jet', 1, {tick})")[4]["order_errors"]
        played.aircraft_return_to_base("jet")
    assert error.endswith("no aircraft has the id 'Jet'. Did you mean 'jet'?")
    assert list(played.order_error_counts.values()) == [20, 20]
    for message, record in zip(played.order_error_counts, caplog.records, strict=True):
        assert message in record.message
