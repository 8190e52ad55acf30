import jax
import numpy as np
import pytest

import target_gym as tg
from support import KEY
from target_gym.civ.keys import CITY_KEYS, GOVERNMENT_KEYS, TECH_KEYS, TREATY_KEYS, UNIT_KEYS


def test_there_are_as_many_keys_as_in_civrealm():
    tables = UNIT_KEYS, CITY_KEYS, GOVERNMENT_KEYS, TECH_KEYS, TREATY_KEYS
    assert [len(set(keys.names)) - 1 for keys in tables] == [128, 207, 72, 87, 632]
    assert {"city_work_1_-1_0", "city_work_13_-2_-1", "city_unwork_None_2_2"} < {*CITY_KEYS.names}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "smal"}, "small"),
        ({"level": 2}, "level"),
        ({"rounds": 0}, "rounds"),
        ({"self_play": "yes"}, "True or False"),
        ({"pool_size": 16, "skill": 2}, "skill"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tg.make("civ", **options)


@pytest.mark.parametrize(("name", "options"), [("civ", {}), ("battle_naval", {"form": "action"})])
def test_the_trainers_say_which_games_they_take(name, options, tmp_path):
    with pytest.raises(ValueError, match="take the mini-games, a whole turn a step"):
        tg.train(name, "ppo", tmp_path / "a.npz", pool_size=16, **options)


@pytest.mark.slow
@pytest.mark.long
def test_ppo_learns_where_to_found_a_city(tmp_path):
    header = tg.train("development_build_city", "ppo", tmp_path / "a.npz", settings={"steps": 4e4})
    assert header.curve[-1].counts["success"] > 0.7
    assert not any(report.counts["illegal"] for report in header.curve)


def test_a_longer_game_needs_max_turns():
    env, params = tg.make("civ", pool_size=16, last_turn=300)
    with pytest.raises(ValueError, match="max_turns"):
        env.reset(KEY, params)


def test_civrealms_parts_make_one_action():
    env, _ = tg.make("civ", pool_size=16, form="action")
    names, make = env.action_columns[0].choices, env.actions.action
    parts = {"unit_id": np.uint8([5, 64]), "unit_action_type": np.uint8(3)}
    assert make(1, **parts).tolist() == [[names.index("unit_5.attack_1")], [-1]]
    assert names[make(5)[0]] == "end_turn"
    for bad in ("unit", 0.5):
        with pytest.raises(TypeError, match="actor_type must be a whole number"):
            make(bad)


@pytest.mark.slow
@pytest.mark.long
def test_in_self_play_each_seat_has_its_own_phase_and_score():
    game = tg.make_marl("civ", preset="mini", pool_size=16, self_play=True)
    columns, (obs, state) = game.env.actions.columns(), game.reset(KEY)
    idle = np.array([len(column.choices) - 1 for column in columns])
    found = np.where([c.name == "unit_0" for c in columns], UNIT_KEYS.row("build_city"), idle)
    for mover, waiter in (game.agents, game.agents[::-1]):
        masks = jax.device_get(game.env.masks(obs[waiter]))
        assert not masks.unit[:, :-1].any()
        assert game.step(KEY, state, {mover: idle, waiter: found})[-1]["illegal"]
        obs, state, rewards, _, info = game.step(KEY, state, {mover: found, waiter: idle})
        assert (rewards[mover], rewards[waiter], info["illegal"]) == (1, 0, False)
