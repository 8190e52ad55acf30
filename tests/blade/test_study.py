"""Batches of runs: through `vmap`, `run_study` and the command line."""

import functools
import io
import json
import re

import jax
import numpy as np
import pytest
from scipy import stats

from target_gym.blade import EXAMPLE, Game, load_arrays, odds, read_recording, run_study, study
from target_gym.cli import study as command
from target_gym.cli.main import main
from target_gym.scenario import Reply, Verb, give, make_order, tick
from worlds import SHARED, aircraft, contents, facility, run, store, strike

ORDERS = [(3, "launch_aircraft_from_ship('carrier')"), (500, "aircraft_return_to_base('skua-1')")]


@pytest.fixture(autouse=True)
def one_batch_shape(monkeypatch):
    monkeypatch.setattr(study, "_batch_size", lambda *_: 25)
    monkeypatch.setattr(command, "run_study", functools.partial(run_study, capacities=SHARED))


def through_game(seed, ticks, orders=()):
    game = Game(EXAMPLE, seed=seed, capacities=SHARED)
    for now in range(1, ticks + 1):
        game.step([text for when, text in orders if when == now])
    return game


def assert_same_run(ours, theirs):
    """Compilers may fuse a multiply and an add differently in a batch, so floats are rounded."""
    (ours, shape), (theirs, their_shape) = jax.tree.flatten(ours), jax.tree.flatten(theirs)
    assert shape == their_shape
    assert ours == pytest.approx(theirs, abs=2e-3)


def test_a_run_of_a_study_is_the_game_of_its_seed():
    frames = []
    result = run_study(
        EXAMPLE, 30, 700, seed=7, orders=ORDERS, watch=27, on_frame=frames.append, capacities=SHARED
    )
    assert_same_run(frames, [through_game(34, 700, ORDERS).export_scenario()])
    [failure] = result["failed_orders"]
    skua = next(unit for unit in result["units"] if unit["id"] == "skua-1")
    assert 0 < failure["runs"] <= round(30 * skua["destroyed"]) and "lost" in failure["why"]


def test_study_reports_each_ended_mission_with_its_reason(tmp_path, capsys):
    file = contents(
        "",
        aircraft=[aircraft("unarmed"), aircraft("jet", weapons=[store(rounds=1, lethality=0.5)])],
        facilities=[facility("depot"), facility("radar", at=(1, 1))],
        missions=[strike("futile", ["unarmed"], ["radar"]), strike("raid", ["jet"], ["depot"])],
    )
    (path := tmp_path / "a.json").write_text(json.dumps(file))
    result = run_study(path, 30, 5, capacities=SHARED)
    kill_count = round(30 * result["units"][0]["destroyed"])
    endings = [(m["id"], m["reason"], m["runs"], m["mean_tick"]) for m in result["ended_missions"]]
    assert endings == [
        ("futile", "no_attacker", 30, 1),
        ("raid", "no_target", kill_count, 2),
        ("raid", "no_attacker", 30 - kill_count, 2),
    ]
    assert main(["run", str(path), "--runs", "30", "--ticks", "5"]) == 0
    assert re.search(r"BLUE +futile +30 +1 +none of its attackers", capsys.readouterr().out)


def test_the_odds_are_those_of_the_same_seeds_one_by_one():
    duel = contents(
        facilities=[facility("sam", weapons=[store(rounds=2, lethality=0.5)])],
        aircraft=[aircraft("a"), aircraft("b"), aircraft("dry", "green", currentFuel=1)],
    )
    result, left = run_study(duel, 60, 2, seed=1, capacities=SHARED), []
    for seed in range(1, 61):
        scenario = run(Game(duel, seed=seed, capacities=SHARED), 2)
        left.append([scenario.get_aircraft(id) is not None for id in "ab"])
    sam, a, _, dry = result["units"]
    losses, survived = 2 - np.sum(left, axis=1), int(np.sum(left, axis=0)[0])
    wilson = stats.binomtest(survived, 60).proportion_ci(method="wilson")
    assert list(a["survival"].values()) == pytest.approx([survived / 60, *wilson])
    student = stats.ttest_1samp(losses, 0).confidence_interval()
    blue, red, _ = result["sides"]
    assert list(blue["losses"].values()) == pytest.approx([losses.mean(), *student])
    assert (sam["launches"], sam["kills"], dry["out_of_fuel"]) == (2, losses.mean(), 1)
    assert red["survival"] == pytest.approx(red["no_loss"]) and red["survival"]["low"] < 0.95
    assert odds._mean(np.array([1]), 5) == {"mean": 1, "low": 0, "high": 5}


@pytest.mark.reference
def test_the_statistical_traces_hold(reference):
    traces = [
        json.loads(path.read_bytes()) for path in reference.glob("scenario/traces/stats_*.json")
    ]
    assert traces
    for trace in traces:
        for side in run_study(trace["scenario"], 1000, trace["ticks"], capacities=SHARED)["sides"]:
            ours, theirs = side["losses"], trace["losses"][side["id"]]
            our_se = (ours["high"] - ours["mean"]) / stats.t.ppf(0.975, 999)
            assert abs(ours["mean"] - theirs["mean"]) <= 4 * np.hypot(our_se, theirs["se"]), trace[
                "name"
            ]


def test_the_command_reports_and_records_one_run(tmp_path, capsys):
    file = json.loads(EXAMPLE.read_bytes())
    file["currentScenario"]["ships"][0]["name"] = "[red]船\x1b[2J"
    (path := tmp_path / "RAID.JSON").write_text(json.dumps(file), encoding="utf-16")
    timed = [{"tick": tick, "action": text} for tick, text in [ORDERS[0], (2, "oops()"), ORDERS[1]]]
    (orders := tmp_path / "orders.json").write_text(
        json.dumps({"format": 1, "orders": timed}), "utf-8-sig"
    )
    common = [
        "run",
        str(path),
        "--runs",
        "30",
        "--ticks",
        "25",
        "--orders",
        str(orders),
        "--watch",
        "26",
    ]

    assert main([*common, "--out", str(tmp_path / "run.jsonl")]) == 0
    printed = capsys.readouterr().out
    assert (
        "30 runs of 25 ticks" in printed
        and "[red]船\\x1b[2J" in printed
        and "88.6% to 100.0%" in printed
    )
    assert "Unknown order 'oops'" in printed and "after the last tick" in printed
    frames = read_recording(tmp_path / "run.jsonl")
    assert [frame.current_time - frame.start_time for frame in frames] == [0, 10, 20, 25]

    assert main([*common, "--json", "--out", str(tmp_path / "end.json")]) == 0
    assert json.loads(capsys.readouterr().out)["runs"] == 30
    assert Game(tmp_path / "end.json").current_scenario == frames[-1]
    assert frames[-1].get_aircraft("petrel-3")


def test_a_name_that_the_terminal_cannot_show_does_not_lose_the_report(tmp_path, monkeypatch):
    (path := tmp_path / "a.json").write_text(json.dumps(contents(name="船")))
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["run", str(path), "--runs", "1", "--ticks", "1"]) == 0
    terminal.seek(0)
    assert terminal.read().startswith("\\u8239: 1 runs")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.json", "No such file"),
        (
            "bad.json --out end.json",
            "bad.json: $.currentScenario.ships: Input should be a valid list",
        ),
        ("good.json --orders bad.json", "bad.json: $.format: Field required"),
        ("good.json --out good.json", "overwrite its own input"),
        ("good.json --out end.csv", "FILE.jsonl"),
        ("good.json --runs 5 --watch 5 --out end.json", "from 0 to 4"),
        ("good.json --envs 5", "--envs is not for a scenario file"),
        ("formation --runs 5", "--runs is not for a task"),
        ("over.json", "past its duration"),
    ],
)
def test_the_command_refuses_in_one_line_and_writes_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    files = {
        "good.json": contents(),
        "bad.json": contents(ships=3),
        "over.json": contents(duration=0),
    }
    for name, file in files.items():
        (tmp_path / name).write_text(json.dumps(file))
    assert main(["run", *arguments.split()]) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert {path.name: json.loads(path.read_bytes()) for path in tmp_path.iterdir()} == files


def test_an_interrupted_study_stops_and_leaves_no_file(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(study._Batch, "totals", interrupt)
    assert (
        main(
            [
                "run",
                str(EXAMPLE),
                "--runs",
                "100000",
                "--ticks",
                "20",
                "--out",
                str(tmp_path / "r.jsonl"),
            ]
        )
        == 130
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.long
def test_a_users_own_batch_sweeps_params_and_orders_and_matches_game():
    arrays = load_arrays(EXAMPLE, SHARED)
    launch = make_order(SHARED, Verb.TAKE_OFF, unit=arrays.row("carrier"))
    refused = make_order(SHARED, Verb.LAND, unit=arrays.row("battery"))

    def fly(key, order, lethality):
        stores = arrays.params.stores
        params = arrays.params.replace(
            stores=stores.replace(lethality=stores.lethality * lethality)
        )
        state, reply = give(order, arrays.state, params)
        return jax.lax.scan(lambda state, _: (tick(key, state, params), None), state, length=700)[
            0
        ], reply

    seeds = jax.vmap(jax.random.key)(np.array([4, 5]))
    orders = jax.tree.map(lambda *leaves: np.stack(leaves), launch, refused)
    sweep = jax.vmap(jax.vmap(fly, (0, 0, None)), (None, None, 0))
    states, replies = jax.jit(sweep)(seeds, orders, np.array([1, 0], np.float32))

    assert replies.tolist() == [[Reply.DONE, Reply.NO_UNIT]] * 2
    assert states.events.kills[0].any() and not states.events.kills[1].any()
    for index, (seed, timed) in enumerate([(4, [(1, ORDERS[0][1])]), (5, [])]):
        state = jax.tree.map(lambda leaf, index=index: leaf[0, index], states)
        assert_same_run(arrays.export(state), through_game(seed, 700, timed).export_scenario())
    with pytest.raises(ValueError, match="one env's state"):
        arrays.export(states)


def test_the_tick_lowers_for_accelerators():
    arrays = load_arrays(EXAMPLE)
    batched = jax.jit(jax.vmap(tick.__wrapped__, (0, None, None)))
    keys = jax.random.split(jax.random.key(0), 4)
    lowered = batched.trace(keys, arrays.state, arrays.params).lower(
        lowering_platforms=("cuda", "tpu")
    )
    assert "callback" not in lowered.as_text()
