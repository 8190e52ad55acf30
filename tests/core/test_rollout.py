import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import target_gym as tg
from support import KEY, Walk, assert_close, assert_equal, row
from target_gym.core.policy import Policy

ENV = Walk()
PARAMS = ENV.default_params


def steer(obs):
    return -0.3 * obs[:1]


def roll(policy=steer, params=PARAMS, num_envs=6, **options):
    return tg.rollout(ENV, params, policy, KEY, num_envs=num_envs, **options)


def test_it_equals_a_hand_written_loop():
    run = roll(num_steps=12, record=["reward", "obs"])
    env_key = jax.random.fold_in(KEY, 4)
    obs, state = ENV.reset(jax.random.fold_in(env_key, 0))
    rewards, episodes, trips = [], 0, 0
    for step in range(12):
        assert_close(run.record["obs"][4, step], obs)
        key = jax.random.split(jax.random.fold_in(env_key, step + 1))[0]
        obs, state, reward, terminated, truncated, info = ENV.step(key, state, steer(obs))
        rewards.append(reward)
        episodes, trips = episodes + (terminated | truncated), trips + info["tripped"]
    assert_close(run.record["reward"][4], np.array(rewards))
    assert_close(run.total_reward[4], sum(rewards))
    assert (run.episodes[4], run.trips[4], run.steps[4]) == (episodes, trips, 12)


def test_by_default_it_runs_one_episode_and_records_nothing():
    run = roll()
    assert run.steps.tolist() == [5] * 6
    assert run.record is None


def test_an_env_does_not_depend_on_the_size_of_its_batch():
    assert_close(row(roll(num_envs=50), slice(6)), roll())


def test_resuming_equals_one_long_run():
    def total(step):
        return {"tripped": step.info["tripped"], "push": step.action}

    whole = roll(num_steps=40, total=total)
    assert_close(roll(num_steps=20, total=total, resume=roll(num_steps=20, total=total)), whole)
    assert whole.trips.sum() > 0
    assert_equal(whole.totals["tripped"], whole.trips)


def test_a_policy_with_a_key_argument_gets_fresh_keys():
    actions = roll(lambda obs, key: jax.random.uniform(key, (1,)), record="action").record["action"]
    assert len(np.unique(actions)) == actions.size


def test_a_policys_memory_is_cleared_when_an_episode_ends():
    def count_steps(params, memory, obs):
        return jnp.array([memory / 100]), memory + 1

    policy = Policy(params=(), init_state=jnp.int32(0), apply_fn=count_steps, observation_size=2)
    for form in (policy, policy.batched()):
        record = roll(form, num_steps=20, record=["obs", "action"]).record
        assert_close(record["action"][..., 0] * 100, record["obs"][..., 1])


def test_parameters_may_vary_by_env():
    strides = jnp.linspace(0.1, 1.0, 6)
    swept = roll(params=PARAMS.replace(stride=strides))
    assert_close(row(swept, 2), row(roll(params=PARAMS.replace(stride=float(strides[2]))), 2))


def test_weights_in_a_partial_are_traced_and_differentiable(float64):
    def scaled(gain, obs):
        return gain * obs[:1]

    def reward(gain):
        return roll(Partial(scaled, gain)).total_reward.sum()

    assert_close(jax.grad(reward)(-0.3), (reward(-0.3 + 1e-6) - reward(-0.3 - 1e-6)) / 2e-6)


def test_it_runs_a_plain_gymnax_env():
    env, params = gymnax.make("Pendulum-v1")
    run = tg.rollout(env, params, lambda obs: -obs[2:], KEY, num_envs=3)
    assert run.episodes.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"num_envs": 0}, ValueError, "num_envs must be a whole number of at least 1"),
        ({"num_steps": 2.5}, ValueError, "num_steps must be a whole number"),
        ({"record": ["rewards"]}, ValueError, "Did you mean 'reward'"),
        ({"params": PARAMS.replace(stride=jnp.ones(5))}, ValueError, "stride has 5 values for 6"),
        ({"policy": lambda obs: obs}, ValueError, r"action of shape \(1,\), got \(2,\)"),
        ({"policy": "pid"}, TypeError, "Expected a policy"),
    ],
)
def test_bad_arguments_say_what_was_expected(options, error, message):
    with pytest.raises(error, match=message):
        roll(**options)


def test_changed_weights_are_seen_and_compile_nothing(caplog):
    class Network:
        weights, bias = np.array([[0.1, 0.0]], "f4"), 0.0

        def act(self, obs):
            return self.weights @ obs + self.bias

    def check(network):
        record = roll(network.act, record=["obs", "action"]).record
        assert_close(record["action"], record["obs"] @ network.weights.T + network.bias)

    network = Network()
    check(network)
    network.weights = -network.weights
    with jax.log_compiles():
        check(network)
    assert "Compiling" not in caplog.text
    network.bias = 0.25
    check(network)


def test_next_obs_belongs_to_the_episode_that_just_ended():
    record = roll(num_steps=12, record=["obs", "next_obs"]).record
    assert_equal(record["next_obs"][..., 1], record["obs"][..., 1] + 1)


def test_it_can_be_jitted_but_takes_one_key():
    def total(key):
        return tg.rollout(ENV, PARAMS, steer, key, num_envs=6).total_reward

    assert_close(jax.jit(total)(KEY), roll().total_reward)
    with pytest.raises(ValueError, match=r"one key, got a batch of shape \(6,\)"):
        total(jax.random.split(KEY, 6))
