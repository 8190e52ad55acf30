"""The views that keep their own state: Gymnasium's two, PettingZoo's and Stable-Baselines3's."""

import copy
import pickle

import gymnasium
import gymnax
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from pettingzoo.test import parallel_api_test

import target_gym as tg
from support import Pair, Walk, assert_close, assert_equal, each_task, row
from target_gym.registry import find_task
from target_gym.views import extras

pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|not having a spec)")

ENVS, STEPS, SEED = 6, 30, 3


def push(obs):
    return -0.3 * obs[..., :1]


def rolled_out():
    fields = ["obs", "reward", "terminated", "truncated", "next_obs", "info"]
    key = jax.random.key(SEED)
    record = tg.rollout(
        Walk(), None, push, key, num_envs=ENVS, num_steps=STEPS, record=fields
    ).record
    assert all(flags.any() for flags in (record["terminated"], record["truncated"]))
    return [jax.tree.map(lambda leaf, t=t: np.array(leaf[:, t]), record) for t in range(STEPS)]


@pytest.mark.parametrize(
    "task", each_task("plane3d_heading", long=["strike", "fleet_defence", "civ"])
)
def test_every_task_passes_the_libraries_own_checks_and_is_one_task_in_each_view(task):
    short = {"max_steps_in_episode": 12}
    task_id = f"target_gym/{task}-v{find_task(task).version}"
    env = gymnasium.make(task_id, **short).unwrapped
    check_env(env)
    parallel_api_test(zoo := tg.make_pettingzoo(task, **short), num_cycles=30)

    vector = gymnasium.make_vec(task_id, 3, **short)
    assert_close(vector.reset(seed=1)[0][0], env.reset(seed=1)[0], atol=1e-2)
    zoo.reset(seed=1)
    action = np.linspace(-0.2, 0.2, *env.action_space.shape)
    if tg.make(task)[0].is_discrete:
        action = np.resize([7, 0], action.shape)  # east, holding fire
    shares = {seat.name: action[seat.action] for seat in tg.make(task)[0].seats}
    for step in range(1, 13):
        obs, reward, terminated, truncated, info = env.step(action)
        seen, rewards, _, truncations, infos = zoo.step(shares)
        assert np.concatenate([seen[agent] for agent in shares]).tolist() == obs.tolist()
        if masks := info.pop("action_mask", ()):
            assert_equal(sum((infos[agent].pop("action_mask") for agent in shares), ()), masks)
        assert [rewards, truncations, infos] == [
            dict.fromkeys(shares, value) for value in (reward, truncated, info)
        ]
        batch = vector.step(np.tile(action, (3, 1)))
        assert batch[0] in vector.observation_space and truncated == (step == 12)
        assert_close(row(batch[:4], 0), (obs, reward, terminated, truncated), 1e-3, 1e-2)
    assert zoo.agents == [] and zoo.state().tolist() == obs.tolist()


def test_same_step_resets_are_those_of_a_rollout():
    vector = tg.make_vector(Walk(), ENVS, autoreset_mode="SameStep")
    obs, _ = vector.reset(seed=SEED)
    for step in rolled_out():
        assert_close(obs, step["obs"])
        obs, reward, terminated, truncated, info = vector.step(push(obs))
        assert_close((reward, terminated), (step["reward"], step["terminated"]), atol=1e-5)
        ended = terminated | truncated
        assert_equal((info["tripped"], info["_tripped"]), (step["info"]["tripped"], ~ended))
        if ended.any():
            assert_close(np.stack(info["final_obs"][ended]), step["next_obs"][ended], atol=1e-5)
            assert_equal((info["_final_obs"], info["final_info"]["_tripped"]), (ended, ended))


def test_next_step_resets_work_with_gymnasiums_wrappers(dtype):
    vector = tg.make_vector(Walk(), ENVS)
    assert vector.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    logged = wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(vector))
    obs, _ = logged.reset(seed=SEED)
    ended, returns, starts = np.zeros(ENVS, bool), np.zeros(ENVS), list(obs[:, 0])
    for _ in range(STEPS):
        clocks = obs[:, 1]
        obs, reward, terminated, truncated, infos = logged.step(push(obs))
        assert obs.dtype == dtype and obs.flags.writeable and reward.flags.writeable
        assert_equal(obs[:, 1], np.where(ended, 0, clocks + 1))
        assert not (reward[ended].any() or (terminated | truncated)[ended].any())
        assert ["tripped" not in info for info in infos] == ended.tolist()
        starts += list(obs[ended, 0])
        ended, returns = terminated | truncated, np.where(ended, 0, returns + reward)
        assert_close(
            [info["episode"]["r"] for info in infos if "episode" in info], list(returns[ended])
        )
    assert len(set(starts)) == len(starts) > 3 * ENVS
    normalised = wrappers.NormalizeObservation(vector)
    assert normalised.reset(seed=0)[0].shape == (ENVS, 2)


def test_one_env_ends_on_its_last_observation_and_starts_anew_each_time():
    env = tg.make_gymnasium(Walk())
    obs, _ = env.reset(seed=SEED)
    for step in rolled_out():
        obs, reward, terminated, truncated, info = env.step(push(obs))
        assert_close((obs, reward), (step["next_obs"][0], step["reward"][0]), atol=1e-5)
        if terminated or truncated:
            break
    assert [type(x) for x in (reward, terminated, truncated, info["tripped"])] == [float] + 3 * [
        bool
    ]
    assert env.state.time == obs[1] > 0

    def starts(seed):
        return [env.reset(seed=None if n else seed)[0][0] for n in range(4)]

    assert starts(1) == starts(1) and len({*starts(1), *starts(2**32 + 1), *starts(2**70)}) == 12


def test_new_params_and_new_views_compile_nothing(caplog):
    def first_reward(stride):
        env = tg.make_gymnasium(Walk(), stride=stride)
        env.reset(seed=0)
        rewards = [env.step([0])[1] for _ in range(3)]
        return rewards[0]

    usual = first_reward(1.0)
    with jax.log_compiles():
        assert first_reward(0.5) == pytest.approx(usual / 4)
    assert "Compiling" not in caplog.text


def test_any_gymnax_env_has_the_single_agent_views():
    cartpole, _ = gymnax.make("CartPole-v1")
    check_env(tg.make_gymnasium(cartpole))
    vector = tg.make_vector(cartpole, 2)
    vector.reset(seed=0)
    assert any(vector.step([1, 1])[2].any() for _ in range(20))
    with pytest.raises(TypeError, match="seats"):
        tg.make_pettingzoo(cartpole)


@pytest.mark.parametrize(
    ("make", "action"),
    [
        (lambda: tg.make_gymnasium(Pair()), [1, 0]),
        (lambda: tg.make_vector(Pair(), 2), [[1, 0]] * 2),
        (lambda: tg.make_pettingzoo(Pair()), {"right": [0], "left": [1]}),
    ],
)
def test_a_copy_carries_on_from_the_same_place(make, action):
    with pytest.raises(gymnasium.error.ResetNeeded):
        make().step(action)
    (env := make()).reset(seed=0)
    clones = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = env.step(action)
    for clone in clones:
        assert_equal(clone.step(action), expected)


def stepped(env, action):
    env.reset(seed=0)
    return env.step(action)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stepped(tg.make_gymnasium(Pair()), [0]), r"shape \(2,\), got \(1,\)"),
        (lambda: stepped(tg.make_vector(Pair(), 3), [0, 0]), r"shape \(3, 2\), got \(2,\)"),
        (lambda: stepped(tg.make_pettingzoo(Pair()), {"left": [0]}), "for each of"),
        (
            lambda: stepped(tg.make_pettingzoo(Pair()), {"left": [0, 0], "right": []}),
            "left expects",
        ),
        (lambda: tg.make_vector("patrol", 0), "num_envs must be"),
        (lambda: tg.make_vector("patrol", 2, autoreset_mode="Disabled"), "NextStep, SameStep"),
        (lambda: tg.make_vector("patrol", 2).reset(seed=[1, 2]), "seed must be"),
        (lambda: tg.make_vector("patrol", 2).reset(options={"reset_mask": 0}), "every env"),
        (lambda: tg.make_vector(Walk(), 2).reset(seed=2**32 + 1), "seed must be"),
        (lambda: tg.make_gymnasium(Walk()).reset(options={"strid": 2}), "Did you mean 'stride'"),
        (lambda: tg.make_gymnasium("patrol", render_mode="human"), "must be None or 'rgb_array'"),
        (lambda: tg.make_gymnasium("formations"), "Did you mean 'formation'"),
        (lambda: tg.make_gymnasium(tg.make("patrol")), "name or a gymnax env, got tuple"),
    ],
)
def test_bad_arguments_say_what_was_expected(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match="pip install stable_baselines3"):
        tg.make_sb3("patrol", 2)


@pytest.mark.sb3
def test_sb3_gets_a_rollouts_steps_and_what_it_bootstraps_from():
    envs = tg.make_sb3(Walk(), ENVS)
    envs.seed(SEED)
    obs = envs.reset()
    for step in rolled_out():
        obs, reward, done, infos = envs.step(push(obs))
        assert_close(
            (reward, done), (step["reward"], step["terminated"] | step["truncated"]), atol=1e-5
        )
        for index, info in enumerate(infos):
            assert_close(
                info.get("terminal_observation", obs[index]), step["next_obs"][index], atol=1e-5
            )
            assert info["TimeLimit.truncated"] == (done[index] and not step["terminated"][index])
