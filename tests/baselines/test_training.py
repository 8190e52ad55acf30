import signal
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import KEY, PAIR_NOISE, ROOT, Doors, Pair, assert_close, assert_equal
from target_gym_baselines.learning import checkpoint, ppo, training
from target_gym_baselines.learning.algorithms import ALGORITHMS, make_trainer
from target_gym_baselines.learning.settings import PpoSettings

pytestmark = pytest.mark.usefixtures("toy_tasks")

SMALL = {"steps": 2e5, "envs": 32, "horizon": 20, "width": 16, "learning_rate": 0.01}
LEAST_COST = 2 * 100 * PAIR_NOISE**2  # each push undoes the position, and the noise remains


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_each_trainer_nears_the_known_optimum(algo, tmp_path):
    header = tg.train("pair", algo, tmp_path / "run.npz", settings=SMALL)
    assert header.curve[-1].steps == pytest.approx(SMALL["steps"], rel=0.01)
    policy = tg.make_policy("pair", checkpoint=tmp_path / "run.npz")
    cost = tg.score_policy("pair", policy, 200)["episode_cost"]
    assert 0.9 * LEAST_COST < cost < 1.15 * LEAST_COST


@pytest.mark.parametrize(("algo", "rivals"), [("ppo", False), ("mappo", True)])
def test_masked_choices_reach_the_known_optimum(algo, rivals, tmp_path):
    settings = {"steps": 8e4, "envs": 32, "horizon": 4, "learning_rate": 0.01, "entropy_bonus": 0.1}
    header = tg.train("doors", algo, tmp_path / "run.npz", settings=settings, rivals=rivals)
    assert header.curve[-1].mean_return == pytest.approx(0 if rivals else 20, abs=0.5)
    policy = tg.make_policy("doors", checkpoint=tmp_path / "run.npz").host()
    assert policy([1.0, 2.0]).tolist() == [2, 0, 1, 1]
    assert policy([2.0, 1.0]).tolist() == [1, 1, 2, 0]

    trainer = make_trainer(Doors(), algo, settings)
    obs = jnp.tile(jnp.array([0.5, 1.0]), (500, 1))  # scaled
    drawn = trainer.exploration.sample(trainer.first_weights(KEY), obs, KEY)
    assert [set(values) for values in drawn.T.tolist()] == [{0, 2}, {0, 1}, {0, 1}, {0, 1}]


def test_a_killed_run_resumes_exactly(tmp_path):
    code = f"""
import os, signal, target_gym as tg
from support import Pair
tg.register("pair", Pair)
def die(header, total):
    if len(header.curve) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
tg.train("pair", "mappo", {str(tmp_path / "killed.npz")!r}, settings={SMALL}, on_report=die)
"""
    killed = subprocess.run([sys.executable, "-c", code], cwd=ROOT / "tests")
    assert killed.returncode == -signal.SIGKILL
    reports = []
    note = {"on_report": lambda header, total: reports.append(len(header.curve))}
    tg.train("pair", "mappo", tmp_path / "killed.npz", settings=SMALL, **note)
    assert reports[0] == 4
    tg.train("pair", "mappo", tmp_path / "whole.npz", settings=SMALL)

    resumed, whole = (checkpoint.load(tmp_path / name) for name in ("killed.npz", "whole.npz"))
    assert_equal(resumed.arrays, whole.arrays)
    assert_equal(*([r.untripped_cost for r in run.header.curve] for run in (resumed, whole)))


def test_a_file_from_elsewhere_is_never_overwritten(tmp_path):
    out = tmp_path / "run.npz"
    finished = tg.train("pair", "mappo", out, settings=SMALL)
    before = out.read_bytes()
    assert tg.train("pair", "mappo", out, settings=SMALL) == finished
    with pytest.raises(ValueError, match="its seed is 0, not 1"):
        tg.train("pair", "mappo", out, settings=SMALL, seed=1)
    with pytest.raises(ValueError, match="its stride is the default, not 2"):
        tg.train("pair", "mappo", out, settings=SMALL, stride=2)
    assert out.read_bytes() == before
    out.write_text("my notes")
    with pytest.raises(ValueError, match="not a usable checkpoint"):
        tg.train("pair", "mappo", out, settings=SMALL)
    assert out.read_text() == "my notes"


def test_of_two_runs_that_begin_on_one_path_the_slower_stops(tmp_path):
    out = tmp_path / "run.npz"
    tg.train("pair", "mappo", tmp_path / "other.npz", settings=SMALL, seed=1)
    other = (tmp_path / "other.npz").read_bytes()
    with pytest.raises(ValueError, match="its seed is 1, not 0"):
        tg.train("pair", "mappo", out, settings=SMALL, on_report=lambda *_: out.write_bytes(other))
    assert out.read_bytes() == other


def test_ppo_learns_without_a_discount(tmp_path):
    header = tg.train("pair", "ippo", tmp_path / "run.npz", settings=SMALL | {"discount": 1})
    assert header.curve[-1].untripped_cost < 1.5 * LEAST_COST


def test_divergence_is_an_error_and_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="diverged"):
        tg.train("pair", "mappo", tmp_path / "run.npz", settings=SMALL, stride=1e30)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("mapo", {}, "Did you mean 'mappo'"),
        ("ppo", {"learnin_rate": 1}, "Did you mean 'learning_rate'"),
        ("apg", {"discount": 2}, "discount must be a finite number at least 0 and at most 1"),
        ("ppo", {"envs": 2.5}, "envs must be a whole number"),
        ("ppo", {"envs": 1, "horizon": 4}, "minibatches"),
        ("apg", {"envs": 2**20, "horizon": 10**5}, "envs times horizon"),
    ],
)
def test_bad_settings_say_what_was_expected(algo, settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        tg.train("pair", algo, tmp_path / "run.npz", settings=settings)


def test_a_time_limit_bootstraps_and_a_termination_does_not():
    settings = PpoSettings(discount=0.5, gae_lambda=1.0)
    ones, no, second = jnp.ones((3, 1)), jnp.zeros(3, bool), jnp.array([False, True, False])

    def advantages(terminated, truncated):
        return ppo.advantages(ones, 0 * ones, 10 * ones, terminated, truncated, settings)[:, 0]

    assert_close(advantages(no, no), np.array([10.5, 9, 6]))
    assert_close(advantages(no, second), np.array([9.0, 6, 6]))
    assert_close(advantages(second, no), np.array([6.5, 1, 6]))


def test_nothing_is_bootstrapped_past_a_deadline():
    class Timed(Doors):
        has_deadline = True

    def last_targets(env):
        trainer = make_trainer(env, "ippo", {"envs": 8, "knee": 1e4})
        collect = jax.jit(trainer.collect)
        return collect(trainer.first_weights(KEY), KEY, env.default_params).value_target[:, -1]

    timed, endless = last_targets(Timed()), last_targets(Doors())
    assert_close(timed, np.round(timed), atol=1e-4)  # the last reward alone, which is whole
    assert np.abs(endless - timed).min() > 1e-4


@pytest.mark.parametrize(
    ("algo", "actor_sees_all", "critic_sees_all"),
    [("ppo", True, True), ("ippo", False, False), ("mappo", False, True)],
)
def test_who_sees_what(algo, actor_sees_all, critic_sees_all):
    trainer = make_trainer(Pair(), algo, SMALL)
    weights = trainer.first_weights(KEY)
    obs = jnp.array([[0.5, 0.5], [0.5, -0.5]])
    actions = trainer.actor.of(weights["actor"], obs)
    values = trainer.critic.of(weights["critic"], obs)
    assert (actions[0, 0] != actions[1, 0]) == actor_sees_all
    assert (values[0, 0] != values[1, 0]) == critic_sees_all
    assert (actions[0, 0] == actions[0, 1]) != actor_sees_all  # seats of a role share weights


def test_no_check_seed_is_scored():
    assert not np.isin(training.CHECK_SEEDS, np.r_[0:10, 1000:2000]).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "algo", "published"), [("formation", "mappo", 291.9), ("plane3d_heading", "apg", 5573)]
)
@pytest.mark.long
def test_a_short_run_from_scratch_beats_the_published_pid(name, algo, published, tmp_path):
    header = tg.train(name, algo, tmp_path / "run.npz", settings={"steps": 1e6})
    assert header.curve[-1].untripped_cost < published
    assert header.curve[-1].tripped_episodes <= 3
