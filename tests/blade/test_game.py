"""`Game`, its recordings, its growth, and the Gymnasium env."""

import copy
import json
import os
from datetime import datetime

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from support import assert_close
from target_gym.blade import EXAMPLE, Game, load_arrays, read_recording, recording
from target_gym.scenario import Reply, Verb, give, make_order
from worlds import NM, SHARED, aircraft, contents, facility, game, run, ship, store, strike, weapon


def example(**options):
    return Game(EXAMPLE, capacities=SHARED, **options)


def test_a_seed_is_a_run_and_reset_goes_back_to_the_loaded_state():
    played = example(seed=3)
    played.current_side_id = "red"
    loaded, first = played.current_scenario, run(played, 300, "add_reference_point('p', 0, 0)")
    played.reset()
    assert played.current_scenario == loaded and played.current_side_id == "blue"
    assert run(played, 300).aircraft == first.aircraft
    fork = copy.deepcopy(played)
    assert run(fork, 5) == run(played, 5)
    played.reset(seed=4)
    assert run(played, 300).aircraft != first.aircraft
    assert played.step("")[1:] == (0, False, False, {})
    with pytest.raises(ValueError, match="seed"):
        played.reset(seed=-1)


def test_a_game_saved_in_the_middle_of_a_fight_goes_on_the_same():
    played = game(
        aircraft=[
            aircraft("jet", targetId="foe", weapons=[store()]),
            aircraft("foe", "red", (0.2, 0.2), weapons=[store()]),
        ],
        weapons=[weapon("weapon-2", "red", (0, 0.01), "foe", reach=0.4)],
        missions=[strike("m", ["jet"], ["weapon-2"])],
    )
    for _ in range(4):
        run(played, 1)
        reloaded, original = (
            Game(played.export_scenario(), capacities=SHARED),
            copy.deepcopy(played),
        )
        ours, theirs = run(reloaded, 3), run(original, 3)
        assert len({weapon.id for weapon in ours.weapons}) == len(theirs.weapons)
        assert [a.weapons[0].current_quantity for a in ours.aircraft] == [
            a.weapons[0].current_quantity for a in theirs.aircraft
        ]
        assert [a.target_id for a in ours.aircraft] == [a.target_id for a in theirs.aircraft]


def test_the_id_of_a_removed_point_is_not_given_again():
    played = game()
    first = played.add_reference_point("a", 0, 0)
    played.remove_reference_point(first.id)
    assert played.add_reference_point("b", 0, 0).id != first.id


def test_numpy_numbers_will_do_in_orders():
    played = game(aircraft=[aircraft("1", weapons=[store()]), aircraft("2", "green")])
    played.handle_aircraft_attack(np.int64(1), "2", "dart", np.int32(2))
    assert played.move_aircraft("1", np.float32(1.5), np.int64(2)).route == [[1.5, 2]]
    assert len(played.current_scenario.weapons) == 2


@pytest.mark.parametrize("knots", [350, 550])
def test_default_capacities_hold_a_strike_on_a_moving_target(knots):
    lists = {
        "aircraft": [
            aircraft("jet", speed=knots, weapons=[store(reach=20)]),
            aircraft("foe", "red", (0, 2.5), 450, route=[[0, 60]]),
        ],
        "missions": [strike("m", ["jet"], ["foe"])],
        "duration": 1800,
    }
    played, longest = game("", **lists), 0
    for _ in range(1800):
        played.step()
        longest = max(longest, played._simulation.state.routes.length.max())
    assert 50 < longest <= 1 + load_arrays(contents(**lists)).state.capacities.waypoints


def test_default_capacities_hold_an_attacker_that_is_on_several_strikes():
    lists = {
        "aircraft": [aircraft("jet", range=30, weapons=[store(rounds=240, reach=40)])],
        "facilities": [facility("sam", at=(30 * NM, 0))],
        "missions": [strike(f"m{n}", ["jet"], ["sam"]) for n in range(4)],
    }
    in_flight = len(run(game("", **lists), 55).weapons)
    assert in_flight == 220 <= load_arrays(contents(**lists)).state.capacities.missiles


def test_orders_as_arrays_do_what_their_strings_do():
    file = contents(aircraft=[aircraft("a", weapons=[store()])], facilities=[facility("f")])
    arrays, played = load_arrays(file, SHARED), Game(file, capacities=SHARED)
    a, f, area = arrays.row("a"), arrays.row("f"), [[0, 0], [0, 1], [1, 0]]
    traced = jax.jit(make_order, static_argnums=0)
    state = arrays.state
    for text, verb, fields in [
        ("move_aircraft('a', [[0, 0], [0, 0]])", Verb.MOVE, {"unit": a, "route": [[0, 0]] * 2}),
        ("handle_aircraft_attack('a', 'f')", Verb.ATTACK, {"unit": a, "target": f}),
        (
            f"create_patrol_mission('p', ['a'], {area})",
            Verb.CREATE_MISSION,
            {"mission": 0, "members": [a], "area": area},
        ),
        (
            "create_strike_mission('s', [], ['f'])",
            Verb.CREATE_MISSION,
            {"mission": 1, "targets": [f]},
        ),
        (
            "update_strike_mission('mission-2', '', ['a'])",
            Verb.UPDATE_MISSION,
            {"mission": 1, "members": [a]},
        ),
        ("delete_mission('mission-1')", Verb.DELETE_MISSION, {"mission": 0}),
    ]:
        state, reply = give(traced(SHARED, verb, **fields), state, arrays.params)
        assert reply == Reply.DONE and not played._apply(text)
        assert_close(state, played._simulation.state)
    with pytest.raises(ValueError, match="room for 8 members, got 9"):
        make_order(SHARED, Verb.CREATE_MISSION, members=[a] * 9)


def test_envs_that_are_given_one_game_do_not_share_it():
    shared = example()
    envs = gymnasium.make_vec(
        "target_gym/BLADE-v0",
        3,
        game=shared,
        observation_space=gymnasium.spaces.Discrete(9),
        observation_filter_fnc=lambda scenario: scenario.current_time - scenario.start_time,
    )
    envs.reset()
    assert [envs.step([""] * 3)[0].tolist() for _ in range(2)] == [[1] * 3, [2] * 3]
    games = envs.get_attr("game")
    assert games[-1] is shared and len({game.seed for game in games}) == 3


def crowded():
    """It needs more than the shared capacities of everything, once it has its orders."""
    jets = [
        aircraft(f"a{n}", weapons=[store(rounds=900, speed=900, lethality=0.002)]) for n in range(4)
    ]
    ships = [
        ship(
            f"s{n}",
            "red",
            (25 * NM, 0),
            weapons=[store(rounds=9000, lethality=0.1)],
            route=[[1, 0], [2, 0]],
        )
        for n in range(2)
    ]
    return contents("", aircraft=jets, ships=ships, facilities=[facility("sam")])


def test_more_room_changes_nothing():
    played = Game(crowded(), capacities=SHARED)
    played.move_aircraft("a3", [[n * 1e-3, 0] for n in range(129)])
    played.create_patrol_mission("p", ["a2"], [[0, 0], [0, 1], [1, 0]])
    played.create_strike_mission("s", ["a0"], ["s0"])
    interceptor = run(played, 5).weapons[-2]
    played.create_strike_mission("t", ["a1"], [interceptor.id])
    before = run(played, 1)
    more = dict.fromkeys(SHARED._fields[4:], 300)
    played._simulation = played._simulation.with_room(**more)
    assert played.current_scenario == before and played._simulation.sizes.missiles == 512


@pytest.mark.slow
@pytest.mark.long
def test_a_game_grows_when_it_must_and_the_run_is_the_same():
    def play(capacities):
        played = Game(crowded(), capacities=capacities)
        played.move_ship("s1", [[1 + n / 9, 0] for n in range(200)])
        for _ in range(9):
            played.create_strike_mission("s", ["a0", "a1", "a2", "a3"] * 4, ["s0", "s1"])
        return run(played, 3), played._simulation.sizes

    grown, sizes = play(SHARED)
    assert all(
        getattr(sizes, name) > getattr(SHARED, name)
        for name in ("missiles", "interceptors", "waypoints", "missions", "members")
    )
    assert play(sizes) == (grown, sizes)


def test_recordings(tmp_path):
    played = example(record_every_seconds=4, recording_export_path=tmp_path)
    start = played.current_scenario.current_time
    assert played.export_recording() is None
    played.start_recording()
    for tick in range(1, 11):
        played.step()
        played.record_step(force=tick in (1, 10))
    path = played.export_recording()
    times = [f"{datetime.fromtimestamp(start + n):%H%M%S}" for n in (1, 10)]
    assert path.name == "Island Raid Recording {} - {}.jsonl".format(*times)
    frames = read_recording(path)
    assert [frame.current_time - start for frame in frames] == [1, 4, 8, 10]
    assert frames[-1] == played.current_scenario and played.export_recording() == path

    played.reset(seed=1)
    for tick in range(1, 11):
        played.step()
        played.record_step(force=tick in (1, 10))
    assert played.export_recording().name == f"{path.stem} (2).jsonl"
    assert read_recording(path) == frames


def test_start_recording_exports_unwritten_frames_once(tmp_path):
    played = example(recording_export_path=tmp_path)
    played.record_step(force=True)
    played.start_recording()
    played.start_recording()
    [path] = tmp_path.iterdir()
    assert read_recording(path) == [played.current_scenario]


def test_a_full_recording_is_written_and_another_begun(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "_FULL_BYTES", 30_000)
    played = example(record_every_seconds=1, recording_export_path=tmp_path)
    for _ in range(10):
        played.step()
        played.record_step()
    played.export_recording()
    parts = [read_recording(path) for path in tmp_path.iterdir()]
    assert (
        len(parts) > 1
        and len({frame.current_time for part in parts for frame in part})
        == sum(map(len, parts))
        == 10
    )


@pytest.mark.parametrize(
    "name",
    ["../../up", "/etc/x", "a\\..\\b", "C:x", "..", "", "é" * 300, "a\0b"],
    ids=lambda n: ascii(n)[:12],
)
def test_a_name_cannot_steer_a_file_out_of_its_folder(name, tmp_path, monkeypatch):
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(folder)
    env = gymnasium.make("target_gym/BLADE-v0", game=game(name=name)).unwrapped
    env.game.record_step(force=True)
    written = [env.export_scenario().resolve(), env.game.export_recording().resolve()]
    assert sorted(folder.iterdir()) == sorted(written)
    assert Game(written[0]).current_scenario.name == name


def test_a_failed_export_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    (path := tmp_path / "end.json").write_text("old")

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        gymnasium.make("target_gym/BLADE-v0").unwrapped.export_scenario(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_the_env_passes_gymnasiums_check_and_varies_its_episodes():
    env = gymnasium.make("target_gym/BLADE-v0", game=example(seed=5))
    assert env.spec.max_episode_steps == 2000 and "move_ship('a', [[1, 2]])" in env.action_space
    episodes = [(env.reset(), env.step(""))[1][0] for _ in range(2)]
    assert episodes[0] == run(example(seed=5), 1) != episodes[1]
    check_env(env.unwrapped)


def test_a_blade_script_with_all_four_hooks(tmp_path, capsys):
    calls = []

    def hook(name, result):
        def called(scenario, *action):
            calls.append((name, scenario.current_time - scenario.start_time, *action))
            return result

        return called

    game = Game(current_scenario=None, capacities=SHARED)
    game.load_scenario(EXAMPLE.read_text())
    env = gymnasium.make(
        "target_gym/BLADE-v0",
        game=game,
        observation_space=gymnasium.spaces.Discrete(9),
        action_space=gymnasium.spaces.Discrete(2),
        action_transform_fnc=hook("action", ["launch_aircraft_from_ship('carrier')"]),
        observation_filter_fnc=hook("observation", 7),
        reward_filter_fnc=hook("reward", 2.5),
        termination_filter_fnc=hook("termination", True),
    )
    assert env.reset() == (7, {}) and env.step(1) == (7, 2.5, True, False, {})
    assert calls[1:] == [("action", 0, 1), ("reward", 1), ("termination", 1), ("observation", 1)]
    env.unwrapped.pretty_print(game.current_scenario)
    assert str(game.current_scenario.current_time) in capsys.readouterr().out
    env.unwrapped.export_scenario(path := tmp_path / "end.json")
    assert json.loads(path.read_bytes())["currentScenario"]["aircraft"][-1]["id"] == "petrel-3"


def test_advance_is_as_many_steps():
    stepped, skipped = (game(aircraft=[aircraft("jet", route=[[1, 1]])]) for _ in range(2))
    assert skipped.advance(0) == stepped.current_scenario
    assert skipped.advance(7) == run(stepped, 7) != skipped.advance(1)
