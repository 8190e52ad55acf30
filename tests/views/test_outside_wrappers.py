"""gymnax's wrappers, and the parts of other libraries' interfaces that users expect to work."""

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers.purerl import FlattenObservationWrapper, GymnaxWrapper, LogWrapper

import target_gym as tg
from support import KEY, Doors, Pair, Walk, assert_close, assert_equal, run_python


class Pays42(GymnaxWrapper):
    def step(self, key, state, action, params=None):
        obs, state, reward, *rest = self._env.step(key, state, action, params)
        return obs, state, jnp.full_like(reward, 42), *rest


def test_adapters_use_a_wrappers_own_step():
    env, actions = Pays42(Pair()), {"left": np.zeros(1), "right": np.zeros(1)}
    for adapter, action in [
        (tg.make_gymnasium(env), np.zeros(2)),
        (tg.make_vector(env, 2), np.zeros((2, 2))),
        (tg.make_vector(env, 2, autoreset_mode="SameStep"), np.zeros((2, 2))),
        (tg.make_pettingzoo(env), actions),
    ]:
        adapter.reset(seed=0)
        assert set(np.ravel(jax.tree.leaves(adapter.step(action)[1]))) == {42}
    marl = tg.make_marl(env)
    for step in (marl.step, marl.step_env):
        assert step(KEY, marl.reset(KEY)[1], actions)[2] == {"left": 42, "right": 42}
    with pytest.raises(TypeError, match=r"Scoring needs .* tg\.Wrapper"):
        tg.score_policy(env, np.negative)


def test_wrappers_changed_attribute_and_own_step_env_are_used():
    class PaysBonus(GymnaxWrapper):
        def step(self, *args):
            obs, state, reward, *rest = self._env.step(*args)
            return obs, state, jnp.full_like(reward, self.bonus), *rest

    class OwnStepEnv(GymnaxWrapper):
        def step_env(self, *args):
            obs, state, reward, *rest = self._env.step_env(*args)
            return obs, state, jnp.full_like(reward, 42), *rest

    def get_first_reward(env):
        (adapter := tg.make_gymnasium(env)).reset(seed=0)
        return adapter.step([0])[1]

    env = PaysBonus(Walk())
    for bonus in (1.0, 2.0):
        env.bonus = bonus
        run = tg.rollout(env, None, lambda obs: obs[:1], KEY, num_envs=1, num_steps=1)
        assert run.total_reward[0] == get_first_reward(env) == env.bonus
    assert get_first_reward(OwnStepEnv(Walk())) == 42


def test_flatten_wrapper_gives_its_own_shape():
    env = tg.make_gymnasium(FlattenObservationWrapper(gymnax.make("Catch-bsuite")[0]))
    assert (
        env.reset(seed=0)[0].shape == env.step(0)[0].shape == env.observation_space.shape == (50,)
    )


def test_log_wrapper_sees_each_episode_of_a_next_step_vector():
    vector = tg.make_vector(LogWrapper(Walk()), 4)
    obs, _ = vector.reset(seed=0)
    returns, ended, episode_count = np.zeros(4), np.zeros(4, bool), 0
    for _ in range(20):
        expected_time = np.where(ended, 0, obs[:, 1] + 1)
        obs, reward, terminated, truncated, info = vector.step(np.zeros((4, 1)))
        assert_equal(obs[:, 1], expected_time)
        returns, ended = np.where(ended, 0, returns) + reward, terminated | truncated
        assert_close(info["returned_episode_returns"][ended], returns[ended])
        episode_count += ended.sum()
    assert episode_count >= 12


def test_wrapped_task_keeps_its_masks_and_passes_the_check():
    wrapped = LogWrapper(Doors())
    tg.check_env(wrapped)
    env = tg.make_gymnasium(wrapped)
    env.reset(seed=0)
    obs, *_ = env.step([0] * 4)
    assert_equal(env.action_masks(), Doors().action_mask(obs))


def test_reset_options_override_params_for_one_episode():
    env = tg.make_gymnasium(Walk())
    default = env.reset(seed=0)[0][0]
    assert env.reset(seed=0, options={"stride": 3.0})[0][0] == pytest.approx(3 * default)
    assert env.reset(seed=0)[0][0] == default


@pytest.mark.parametrize("num_envs", [None, 2])
def test_assigned_state_repeats_the_same_steps(num_envs):
    env = tg.make_vector(Doors(), num_envs) if num_envs else tg.make_gymnasium(Doors())
    env.reset(seed=0)
    action, saved, mask = env.action_space.sample(), env.state, env.action_masks()
    expected = [env.step(action) for _ in range(4)]
    env.state = saved
    assert_equal(env.action_masks(), mask)
    assert_equal([env.step(action) for _ in range(4)], expected)
    with pytest.raises(TypeError, match="Expected a state"):
        env.state = saved.position


def test_padded_adapter_keeps_seat_rewards_and_suits_the_rollout_manager():
    task = tg.DiscretizeActions(tg.CompressRewards(tg.ScaleObservations(tg.Formation())), 3)
    marl = tg.make_marl(task, padded=True)
    from jaxmarl.wrappers.baselines import CTRolloutManager

    manager = CTRolloutManager(marl, batch_size=2)
    actions = dict.fromkeys(marl.agents, jnp.zeros(2, int))
    _, state = jax.eval_shape(manager.batch_reset, KEY)
    *_, info = jax.eval_shape(manager.batch_step, KEY, state, actions)
    assert manager.max_action_space == 27 and info["seat_rewards"].shape == (2, 3)


@pytest.mark.slow
def test_async_vector_steps_if_spawned_and_explains_if_forked():
    run_python("""
import gymnasium, pytest, target_gym
def make_vector(context):
    options = {"vectorization_mode": "async", "vector_kwargs": {"context": context}}
    return gymnasium.make_vec("target_gym/plane3d_heading-v1", 1, **options)
with pytest.raises(RuntimeError, match='"context": "spawn"'):
    make_vector("fork").reset(seed=0)
envs = make_vector("spawn")
assert envs.reset(seed=0)[0].shape == (1, 15)
envs.close()
""")


@pytest.mark.sb3
def test_sb3_does_not_bootstrap_past_a_deadline():
    class Timed(Doors):
        has_deadline = True

    for env, expected in [(Doors(), True), (Timed(), False)]:
        envs = tg.make_sb3(env, 1, max_steps_in_episode=1)
        envs.reset()
        _, _, [done], [info] = envs.step(np.zeros((1, 4)))
        assert done and info["TimeLimit.truncated"] is expected
