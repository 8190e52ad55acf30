import json
import pickle
import zipfile

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import target_gym as tg
from support import KEY, TASKS, assert_close, assert_equal
from target_gym.cli.arguments import make_parser
from target_gym_baselines.episodes import fly_episodes
from target_gym_baselines.learning import checkpoint, trained

GOOD = trained.SHIPPED / "patrol-apg-0.npz"


def rewritten(path, arrays=(), **header):
    good = dict(np.load(GOOD))
    text = json.dumps(json.loads(good["header"].tobytes()) | header).encode()
    np.savez(path, **good | {"header": text} | dict(arrays))
    return path


def load(path):
    return tg.make_policy("patrol", checkpoint=path)


@settings(max_examples=200)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_an_error_or_changes_nothing(tmp_path_factory, share, truncate):
    data = bytearray(GOOD.read_bytes())
    place = int(share * len(data))
    data[place] ^= 0x55
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    path.write_bytes(data[:place] if truncate else data)
    try:
        damaged = checkpoint.load(path)
    except ValueError as error:
        assert str(error).startswith(f"{path} is not a usable checkpoint")
    else:
        assert not truncate
        assert damaged.header == checkpoint.load(GOOD).header
        assert_equal(damaged.arrays, checkpoint.load(GOOD).arrays)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"format": "other"}, "another program wrote it"),
        ({"format_version": 2}, "format version 2, and this release reads 1"),
        ({"curve": []}, "header.curve"),
        ({"run": {"task": "patrol"}}, "header.run.task_version"),
    ],
)
def test_a_foreign_header_is_named(header, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(rewritten(tmp_path / "a.npz", **header))


def test_foreign_files_are_named_and_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    path = tmp_path / "a.npz"
    np.savez(path, weights=np.ones(3))
    with pytest.raises(ValueError, match="another program wrote it"):
        load(path)
    path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match=r"not an \.npz file"):
        load(path)
    with pytest.raises(ValueError, match="not a usable checkpoint"):
        load(rewritten(path, {"extra": np.array([Trap()])}))
    assert not (tmp_path / "ran").exists()


def test_bad_weights_are_named(tmp_path):
    name = "weights/actor/params/agent/Dense_0/bias"
    with pytest.raises(ValueError, match=f"{name} holds values that are not finite"):
        load(rewritten(tmp_path / "a.npz", {name: np.full(64, np.nan)}))
    with pytest.raises(ValueError, match=r"should have shape \(64,\), and it has \(1,\)"):
        load(rewritten(tmp_path / "a.npz", {name: np.zeros(1)}))


def test_a_huge_file_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(2 * 10**6))
    with pytest.raises(ValueError, match="more than 1,000,000 bytes"):
        load(tmp_path / "a.npz")


def test_a_checkpoint_is_for_one_task_version_and_size(tmp_path):
    with pytest.raises(ValueError, match="trained on patrol v1, not formation v2"):
        tg.make_policy("formation", checkpoint=GOOD)
    older = checkpoint.load(GOOD).header.run.model_dump() | {"task_version": 0}
    with pytest.raises(ValueError, match="trained on patrol v0, not patrol v2"):
        load(rewritten(tmp_path / "a.npz", run=older))
    with pytest.raises(ValueError, match="does not fit this task at this size"):
        tg.make_policy("formation", "ppo", num_wingmen=3)
    with pytest.raises(ValueError, match="Expected one of: apg, ippo, mappo, ppo"):
        tg.make_policy("formation", "sac")


@pytest.mark.parametrize(
    "name", [*(name for name in TASKS if name != "civ"), "diplomacy_trade_tech"]
)
def test_each_shipped_checkpoint_is_finished_and_names_its_command(name):
    assert trained.shipped(name)
    for saved in trained.shipped(name):
        run = saved.header.run
        args = make_parser().parse_args(trained.command(run).split()[1:])
        assert saved.path.name == trained.file_name(args.task, args.algo, args.seed)
        assert saved.header.curve[-1].steps == pytest.approx(run.settings["steps"], rel=1e-3)


def test_the_best_policy_meets_its_targets():
    env, params = tg.make("formation")
    flown = fly_episodes(env, params, tg.make_policy("formation"), np.r_[0:10, 1000:2000])
    assert flown.costs[:10].mean() <= 53
    assert flown.tripped[10:].sum() <= 3


@pytest.mark.slow
def test_a_team_trained_with_two_wingmen_flies_with_three():
    env, params = tg.make("formation", num_wingmen=3)
    flown = fly_episodes(env, params, tg.make_policy("formation", num_wingmen=3), range(300, 332))
    assert not flown.tripped.any()
    assert flown.costs[:, 100:].mean() < env.ceiling(params)


def test_host_and_batched_forms_agree():
    env, _ = tg.make("formation")
    policy = tg.make_policy("formation", "mappo")
    obs, _ = jax.vmap(env.reset)(jax.random.split(KEY, 3))
    batched = policy.batched()
    actions, memory = batched(batched.init_state(3), obs)
    assert_close(actions[1], policy.host()(obs[1]), atol=1e-5)
    assert tg.reset_where_done(np.ones(3, bool), memory, memory) == memory
