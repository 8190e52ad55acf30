"""Unmodified trainers of other projects learn on our tasks."""

import copy
import pickle

import jax
import numpy as np
import pytest

import target_gym as tg
from support import KEY, Walk, assert_equal


def learnable(task):
    return tg.CompressRewards(tg.ScaleObservations(tg.make(task)[0]))


def test_the_five_value_step_has_one_flag_for_both_endings():
    env, params = tg.make_five_value(Walk(), max_steps_in_episode=1)
    for clone in (env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        state = clone.reset(KEY)[1]
        obs, after, reward, terminated, truncated, info = Walk().step(KEY, state, [0.0], params)
        assert truncated and not terminated and clone.action_space(params).shape == (1,)
        assert_equal(clone.step(KEY, state, [0.0]), (obs, after, reward, True, info))


@pytest.mark.slow
@pytest.mark.long
def test_rejax_improves():
    import rejax

    env, params = tg.make_five_value(learnable("plane3d_heading"))
    ppo = rejax.PPO.create(
        env=env,
        env_params=params,
        total_timesteps=2**17,
        eval_freq=2**17,
        num_envs=64,
        num_steps=64,
    )
    _, (_, returns) = jax.jit(ppo.train)(KEY)
    before, after = np.mean(returns, axis=1)
    assert after > before + 4 * np.std(returns[0]) / np.sqrt(returns.shape[1])


@pytest.mark.sb3
def test_sb3_improves():
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_checker import check_env
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

    task = learnable("plane3d_heading")
    check_env(tg.make_gymnasium(task))
    assert make_vec_env("target_gym/patrol-v2", 2).num_envs == 2
    (drawn := tg.make_sb3(task, 2, render_mode="rgb_array")).reset()
    assert drawn.render().shape == (2 * 540, 960, 3)

    def returns():
        (envs := VecMonitor(tg.make_sb3(task, 64))).seed(1)
        return np.array(evaluate_policy(model, envs, 64, return_episode_rewards=True)[0])

    envs = VecNormalize(VecMonitor(tg.make_sb3(task, 64)), norm_obs=False)
    model = PPO("MlpPolicy", envs, n_steps=64, batch_size=1024, seed=0, device="cpu")
    before = returns()
    model.learn(300_000)
    after = returns()
    assert after.mean() > before.mean() + 4 * before.std() / 8
