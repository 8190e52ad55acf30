"""The dict and tensor views, beside the arrays and each other."""

import random
import re

import gymnasium
import jax
import numpy as np
import pytest

import target_gym as tg
from support import KEY, ROOT, assert_equal
from target_gym.civ import tensors
from target_gym.civ.legality import KEYS
from target_gym.civ.ruleset import TECHS
from target_gym.core.packing import Packed
from target_gym.views.civrealm import DictView, TensorView

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def game():
    return tg.make_civrealm()


def mini_game(name):
    """With the env of another, so that they compile once."""
    env, _ = tg.make("development_build_city", form="action")
    return DictView(env, tg.make(name, form="action")[1])


def options(info):
    return [
        (kind, actor, key)
        for kind, actors in info["available_actions"].items()
        for actor, keys in actors.items()
        for key, is_legal in keys.items()
        if is_legal
    ]


def check_beside_the_arrays(game, obs, info):
    seen = game.env.get_obs(game.state, game.params)
    view, legal = jax.device_get((game.env.fields(seen), game.env.masks(seen)))
    assert_equal(obs["map"], view["map"])
    reworded = {
        "name",
        "type_rule_name",
        "veteran",
        "growth_in",
        "state",
        "production_kind",
        "production_value",
    }
    for kind in ("unit", "city"):
        assert list(obs[kind]) == view[kind]["id"][view[kind]["mask"]].tolist()
        for slot, entity in zip(
            np.flatnonzero(view[kind]["mask"]), obs[kind].values(), strict=True
        ):
            assert all(
                np.array_equal(entity[name], view[kind][name][slot])
                for name in entity.keys() - reworded
            )
            if entity["owner"] == 0:
                listed = {
                    key
                    for each, actor, key in options(info)
                    if (each, actor) == (kind, entity["id"])
                }
                assert listed == set(getattr(KEYS, kind)["name"][getattr(legal, kind)[slot]]) - {
                    "nothing"
                }
    assert [obs["player"][0][f"tech_{n}"] for n in range(1, 88)] == view["player"]["techs"][
        0
    ].tolist()
    assert obs["player"][0]["score"] == info["score"] == view["player"]["score"][0]


def test_an_agent_written_for_civrealm_plays_a_game(game):
    rng, (obs, info), earned, done = (
        random.Random(0),
        game.reset(seed=1, client_port=6001),
        0,
        False,
    )
    while not done:
        kind = rng.choice(["unit", "unit", "city", "city", "tech", "gov", None])
        action = rng.choice([x for x in options(info) if x[0] == kind] or [None])
        before = game.state.world
        obs, reward, terminated, truncated, info = game.step(action)
        earned, done = earned + reward, terminated or truncated
        assert not info["illegal"]
        if action and kind in ("unit", "city"):
            assert not all(
                jax.tree.leaves(jax.tree.map(np.array_equal, before, game.state.world))
            ), action
        if action is None and info["turn"] % 10 == 0:
            check_beside_the_arrays(game, obs, info)
    assert earned == obs["player"][0]["score"] and info["turn"] > 20 and info["winner"] == 1
    with pytest.raises(gymnasium.error.ResetNeeded):
        game.step(None)


def test_a_bad_action_is_flagged_or_named(game):
    obs, _ = game.reset(seed=0)
    before, unit = game.state.world, next(iter(obs["unit"]))
    for action in [
        ("unit", unit, "fortify"),
        ("unit", 999, "goto_1"),
        ("gov", 0, "x"),
        ("dipl", 1, "accept_treaty_1"),
    ]:
        assert game.step(action)[-1]["illegal"]
        assert_equal(game.state.world, before)
    for action in ["end", ("unit", unit), ("unit", [unit], "fortify"), 3]:
        with pytest.raises(TypeError, match="actor_type, actor_id, key"):
            game.step(action)
    with pytest.raises(ValueError, match="unit"):
        game.step(("units", unit, "fortify"))


def test_a_new_city_has_the_peers_codes_and_every_field_is_documented(game):
    obs, _ = game.reset(seed=0)
    obs, reward, *_ = game.step(("unit", next(iter(obs["unit"])), "build_city"))
    (city,) = obs["city"].values()
    assert (reward, city["state"], city["production_kind"], city["production_value"]) == (
        1,
        2,
        6,
        71,
    )
    assert (obs["player"][0]["researching"], obs["player"][1]["gold"], obs["gov"]["name"]) == (
        253,
        -1,
        "Despotism",
    )
    page = (ROOT / "docs" / "civ_reference.md").read_text("utf-8")
    view = game.env.fields(game.env.get_obs(game.state))
    assert not [name for group in view.values() for name in group if f"`{name}`" not in page]


@pytest.mark.long
def test_a_treaty_is_made_with_civrealms_keys():
    game = mini_game("diplomacy_trade_tech")
    obs, info = game.reset(seed=0)

    def put_on_the_table(giver_and_receiver, choose):
        keys = [
            re.fullmatch(rf"trade_tech.*_(\d+)_{giver_and_receiver}", x[2]) for x in options(info)
        ]
        key = choose(filter(None, keys), key=lambda key: TECHS["cost"][int(key[1])])
        return int(key[1]), game.step(("dipl", 1, key[0]))

    wanted, (obs, *_, info) = put_on_the_table("1_0", min)
    assert not obs["dipl"][1]["has_accepted"] and obs["dipl"][1]["meeting_initializers"] == 0
    offered, (obs, *_, info) = put_on_the_table("0_1", max)
    assert obs["dipl"][1]["has_accepted"]
    assert obs["dipl"][1]["diplomacy_clause_map"] == [
        {"giver": 0, "type": 0, "value": offered},
        {"giver": 1, "type": 0, "value": wanted},
    ]
    obs, reward, terminated, _, info = game.step(("dipl", 1, "accept_treaty_1"))
    assert obs["player"][0][f"tech_{wanted}"] and obs["player"][1][f"tech_{offered}"]
    assert (reward, terminated, info["minitask"]["success"]) == (1, True, 1)


@pytest.mark.long
def test_settlers_embark_by_the_ships_id():
    game = mini_game("development_transport")
    obs, info = game.reset(seed=0)
    ship, settlers, _ = obs["unit"]
    way = next(key for _, actor, key in options(info) if actor == ship and "goto" in key)[-1]
    game.step(("unit", ship, f"goto_{way}"))
    obs, *_, info = game.step(("unit", settlers, f"embark_{way}_{ship}"))
    assert not info["illegal"] and obs["unit"][settlers]["transported_by"] == ship


def test_the_tensors_have_civrealms_shapes():
    env, _ = tg.make("civ", preset="full", form="action", pool_size=1)
    obs = jax.ShapeDtypeStruct((len(env.observation_columns),), np.float32)
    rows = {"unit": 128, "city": 32, "others_unit": 128, "others_city": 64, "others_player": 10}
    shapes = {x: (rows[x], n) for x, n in zip(rows, (125, 248, 64, 86, 110), strict=True)}
    shapes |= {"map": (84, 56, 112), "rules": (120,), "player": (113,), "dipl": (10, 148)}
    shapes |= {f"{name}_mask": (count, 1) for name, count in rows.items()}
    for kind, size in {"unit": (128, 128), "city": (32, 207), "dipl": (10, 632)}.items():
        shapes |= {f"{kind}_action_type_mask": size, f"{kind}_id_mask": (size[0], 1)}
    shapes |= {"actor_type_mask": (6,), "gov_action_type_mask": (72,)}
    shapes |= {"tech_action_type_mask": (87,)}
    actual = jax.eval_shape(env.tensors, obs)
    assert {name: x.shape for name, x in actual.items()} == shapes
    assert {x.dtype for x in actual.values()} == {np.dtype(np.int32)}


def test_the_tensors_are_the_dicts_and_their_masks_are_exact(game):
    games = game, TensorView(game.env, game.params)
    rng, ((dicts, info), (obs, _)) = random.Random(0), (each.reset(seed=3) for each in games)
    for _ in range(200):
        assert games[1].observation_space.contains(obs)
        check_tensors(obs, dicts)
        number = rng.choice([0, 1, 1, 1, 2, 5])
        if number == 5 or not obs["actor_type_mask"][number]:
            action, named = {"actor_type": 5}, None
        else:
            kind, action, actor = KEYS._fields[number], {"actor_type": number}, 0
            legal = obs[f"{kind}_action_type_mask"]
            if kind != "gov":
                row = action[f"{kind}_id"] = rng.choice(np.flatnonzero(obs[f"{kind}_id_mask"]))
                legal, actor = legal[row], own_ids(dicts, kind)[row]
            names = getattr(KEYS, kind)["name"][:-1]
            assert {*names[legal == 1]} == {x for *y, x in options(info) if y == [kind, actor]}
            key = action[f"{kind}_action_type"] = rng.choice(np.flatnonzero(legal))
            named, masked = (kind, actor, str(names[key])), {f"{kind}_action_type": legal.argmin()}
            for each, bad in zip(games, [(kind, actor, "x"), action | masked], strict=True):
                assert each.step(bad)[-1]["illegal"]
        (dicts, *_, info), (obs, *_, ended, told) = games[0].step(named), games[1].step(action)
        assert not (told["illegal"] or ended)
        assert_equal(*(each.state.world for each in games))
    assert dicts["city"]


def own_ids(dicts, kind):
    return sorted(id for id, entity in dicts[kind].items() if entity["owner"] == 0)


def check_tensors(obs, dicts):
    planes = dicts["map"] | {
        name: dicts["map"][name][..., None] == np.arange(width)
        for name, width in {"status": 3, "terrain": 14}.items()
    }
    assert_equal(obs["map"], np.dstack([planes[name] for name in sorted(planes)]))
    for kind in ("unit", "city"):
        ids = own_ids(dicts, kind)
        assert obs[f"{kind}_mask"].sum() == len(ids) and not obs[kind][len(ids) :].any()
        assert obs[kind][: len(ids), -2:].tolist() == [
            [dicts[kind][id]["x"], dicts[kind][id]["y"]] for id in ids
        ]
    assert obs["others_unit_mask"].sum() == len(dicts["unit"]) - len(own_ids(dicts, "unit"))
    assert obs["player"][1] == dicts["player"][0]["gold"]


def test_tensor_treaty_keys_have_civrealms_indices():
    names = KEYS.dipl["name"][tensors.TREATY_ORDER]
    expected = {
        0: "accept_treaty_them",
        1: "add_clause_Alliance_1_us_them",
        14: "add_clause_Vision_1_them_us",
        15: "cancel_treaty_them",
        16: "cancel_vision_them",
        17: "remove_clause_Advance_10_us_them",
        37: "remove_clause_Advance_1_us_them",
        190: "remove_clause_Advance_9_them_us",
        202: "remove_clause_ShareSeaMap_1_them_us",
        203: "remove_clause_TradeGold_107_us_them",
        234: "remove_clause_Vision_1_them_us",
        235: "stop_negotiation_them",
        265: "trade_gold_clause_TradeGold_835_them_us",
        266: "trade_tech_clause_Advance_10_us_them",
        440: "remove_clause_TradeCity_0_us_them",
        442: "remove_clause_TradeCity_10_us_them",
        535: "remove_clause_TradeCity_9_them_us",
        536: "trade_city_clause_TradeCity_0_us_them",
        631: "trade_city_clause_TradeCity_9_them_us",
    }
    assert {index: names[index] for index in expected} == expected


def test_tensors_encode_gold_clauses_and_unknown_techs(game):
    view = TensorView(game.env, game.params)
    obs, _ = view.reset(seed=0)
    assert not obs["dipl"].any() and not obs["others_player"][1:].any()
    assert (obs["others_player"][0, -87:] == 255).all()

    key_data, state = view._run.unpacked()
    state = state.replace(world=state.world.with_own_ties(has_embassy=True))
    view._run = Packed.of((key_data, state))
    give_33_gold = {"actor_type": 4, "dipl_id": 0, "dipl_action_type": 250}
    obs, *_, info = view.step(give_33_gold)
    assert not info["illegal"] and not obs["others_player"][0, -87:].any()
    # The second gold level in `give_gold`, and our TradeGold clause in `type`.
    assert np.flatnonzero(obs["dipl"][0]).tolist() == [112 + 2, 128 + 10 + 1]
    assert obs["dipl_action_type_mask"][0, [217, 235, 250]].tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("name", "has_ordered", "score_change", "expected"),
    [
        ("civ", False, 0, -1),
        ("civ", True, 0, 0),
        ("civ", False, 2, 2),
        ("development_citytile_wonder", False, 0, 0),
    ],
)
def test_idle_penalty_replaces_zero_reward_of_full_game(
    monkeypatch, game, name, has_ordered, score_change, expected
):
    """The turn itself is stubbed, since a restricted env would compile a step of its own."""
    game.reset(seed=0)
    env, params = tg.make(name, form="action", restrict_actions=True, pool_size=16)
    state = game.state
    state = state.replace(scores=state.scores - score_change)
    after = state.world.replace(turn=2).with_own(last_order=np.int32(has_ordered))
    monkeypatch.setattr("target_gym.civ.game.play", lambda *_: (after, False))
    monkeypatch.setattr(type(env), "standing", lambda *_: (np.zeros(2), False, {}))
    assert env.advance(KEY, state, np.int32([env.actions.end_turn]), params).reward == expected


def test_a_part_of_a_tensor_action_is_one_number(game):
    view = TensorView(game.env, game.params)
    key = view.reset(seed=0)[0]["unit_action_type_mask"][0].argmax()
    action = {"actor_type": np.array([1]), "unit_action_type": np.array([key])}
    assert view.step(action)[-1]["illegal"]
    assert not view.step(action | {"unit_id": np.array([0])})[-1]["illegal"]
    with pytest.raises(ValueError, match="unit_id must be one number"):
        view.step(action | {"unit_id": np.arange(2)})
