"""What a compiled loop computes equals what the user's function gives if called now."""

import dataclasses
import itertools
import random
from functools import partial

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import target_gym as tg
from support import KEY, Pair, Walk, assert_close, assert_equal

ENV = Walk()


def run_walk(policy, **options):
    options = {"num_envs": 2, "record": ["obs", "action"]} | options
    return tg.rollout(ENV, None, policy, KEY, **options)


def assert_actions_are_current(policy, compute_expected):
    record = run_walk(policy).record
    assert_close(record["action"], compute_expected(np.asarray(record["obs"])), atol=1e-6)


class Agent:
    """Reads `weights` in one of the ways in which users' code does."""

    def __init__(self, storage):
        self.storage, self.weights = storage, np.zeros((2, 1), "f4" if "32" in storage else "f8")

    def update(self, value):
        self.weights[:] = value
        fixed = self.weights.copy()
        self.net = {
            "float64 in place": lambda obs: obs @ self.weights,
            "float32 in place": lambda obs: obs @ self.weights,
            "device array": partial(lambda weights, obs: obs @ weights, jnp.array(fixed)),
            "number": lambda obs: obs.sum(keepdims=True) * value,
            "jitted": jax.jit(lambda obs: obs @ fixed),
            "in a branch": lambda obs: jax.lax.cond(
                obs[1] < 9, lambda: obs @ self.weights, lambda: obs[:1]
            ),
            "callback": lambda obs: jax.pure_callback(
                lambda x: np.float32(x @ fixed), obs[:1], obs, vmap_method="expand_dims"
            ),
        }[self.storage]

    def act(self, obs):
        return jnp.tanh(self.net(obs))


@pytest.mark.parametrize(
    "storage",
    [
        "float64 in place",
        "float32 in place",
        "device array",
        "number",
        "jitted",
        "in a branch",
        "callback",
    ],
)
@settings(max_examples=2)
@given(value=st.floats(0.01, 0.2))
def test_rollout_uses_current_weights(storage, value):
    agent = Agent(storage)
    for weight in (value, value + 1e-4):
        agent.update(weight)
        assert_actions_are_current(agent.act, lambda obs: np.tanh(obs @ agent.weights))


@pytest.mark.parametrize("argument", ["total", "record"])
def test_rollout_uses_current_threshold(argument):
    threshold = -100.0

    def count_above(step):
        return step.obs[0] > threshold

    def get_count():
        run = run_walk(lambda obs: obs[:1], num_steps=3, **{"record": None, argument: count_above})
        return np.sum(run.totals if argument == "total" else run.record)

    assert get_count() == 6
    threshold = 20_000.0
    assert get_count() == 0


def test_rollout_uses_current_derivative_rule():
    def compute_gradient(slope):
        scale = jax.custom_jvp(lambda x: x)
        scale.defjvps(lambda tangent, *_: slope * tangent)
        return jax.grad(lambda w: run_walk(lambda obs: scale(w)[None]).record["action"].sum())(0.1)

    assert [compute_gradient(1.0), compute_gradient(3.0)] == [10, 30]


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "policy",
    [
        lambda obs: GENERATOR.uniform(-1, 1, 1),
        lambda obs: np.random.default_rng().uniform(-1, 1, 1),
        lambda obs: 0 * obs[:1] + np.random.rand(),
        lambda obs: jnp.array([random.random()]),
    ],
)
def test_host_random_draws_are_new_on_each_step(policy):
    actions = run_walk(policy).record["action"]
    assert len(np.unique(actions)) == actions.size


def test_rare_host_exploration_is_not_frozen():
    generator = np.random.default_rng(0)  # whose first two draws exploit
    run = run_walk(lambda obs: jnp.ones(1) * (generator.random() < 0.2), num_steps=20)
    assert set(np.unique(run.record["action"])) == {0, 1}


@pytest.mark.parametrize(
    "make_source",
    [
        lambda: np.random.default_rng(0).random,
        lambda: gymnasium.spaces.Discrete(2, seed=2).sample,
        lambda: (index % 3 // 2 for index in range(99)).__next__,
    ],
)
def test_host_source_is_read_once_for_each_step(make_source):
    read_value, read_expected = make_source(), make_source()
    actions = run_walk(lambda obs: jnp.ones(1) * read_value()).record["action"]
    assert_close(actions.ravel(), np.array([read_expected() for _ in range(10)], "f4"))


def test_each_kind_of_python_state_is_rejected():
    @dataclasses.dataclass(slots=True)
    class Slotted:
        count: int = 0
        first: object = None

        def count_calls(self, obs):
            self.count += 1
            return obs[:1]

        def keep_first(self, obs):
            self.first = obs if self.first is None else self.first
            return self.first[:1]

    def count_in_attribute(obs):
        count_in_attribute.count += 1
        return obs[:1]

    count_in_attribute.count, counter, script = 0, itertools.count(), iter([0.0] * 99)
    for name, policy in [
        ("count", Slotted().count_calls),
        ("first", Slotted().keep_first),
        ("count", count_in_attribute),
        ("counter", lambda obs: obs[:1] * (next(counter) > 5)),
        ("script", lambda obs: obs[:1] * next(script)),
    ]:
        with pytest.raises(ValueError, match=f"changes the Python variable '{name}'"):
            run_walk(policy)


def test_bound_and_default_arguments_are_kept():
    def act(obs, state=0.0, key=None):
        return jnp.full(1, state + (0.0 if key is None else 0.5))

    assert np.all(run_walk(partial(act, state=0.25, key=None)).record["action"] == 0.25)
    [episode] = tg.record(ENV, lambda obs, key=None: act(obs, key=key))
    assert np.all(episode.steps.action == 0)


def test_python_memory_without_reset_is_rejected():
    class Counter:
        call_count = 0

        def act(self, obs):
            self.call_count += 1
            return obs[:1] * (self.call_count > 5)

        def act_in_numpy(self, obs):
            return np.asarray(self.act(obs))

    for policy in (Counter().act, Counter().act_in_numpy):
        with pytest.raises(ValueError, match="changes the Python variable 'call_count'"):
            run_walk(policy)
    with pytest.raises(ValueError, match="`total` draws random numbers outside JAX"):
        run_walk(lambda obs: obs[:1], total=lambda step: GENERATOR.random())


def apply_gain(gain, policy_state, obs):
    return gain * obs[:1], policy_state


def test_policy_with_new_weights_is_not_traced_again(caplog):
    traces = []

    def apply_fn(gain, policy_state, obs):
        traces.append(None)
        return apply_gain(gain, policy_state, obs)

    policy = tg.Policy(apply_fn=apply_fn, params=np.array([0.1]))
    assert_actions_are_current(policy, lambda obs: 0.1 * obs[..., :1])
    traces.clear()
    policy.params[:] = 0.2
    with jax.log_compiles():
        assert_actions_are_current(policy, lambda obs: 0.2 * obs[..., :1])
        assert_actions_are_current(policy.replace(params=np.ones(1)), lambda obs: obs[..., :1])
    assert not traces and "tracing" not in caplog.text


@pytest.mark.parametrize(
    ("apply_fn", "message"),
    [
        (lambda params, policy_state, obs: obs, r"must return \(action, policy_state\)"),
        (lambda params, policy_state, obs: (GENERATOR.random(1), ()), "outside JAX"),
    ],
)
def test_invalid_apply_fn_is_rejected(apply_fn, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run_walk(tg.Policy(apply_fn=apply_fn))


class DelayedPolicy:
    def reset(self):
        self.last_obs = np.zeros(2)

    def __call__(self, obs):
        action, self.last_obs = -0.5 * self.last_obs, obs
        return action


def apply_delay(gain, last_obs, obs):
    return gain * last_obs, obs


DELAYED = tg.Policy(apply_fn=apply_delay, params=-0.5, init_state=jnp.zeros(2))
NOISY = tg.Policy(apply_fn=lambda _, memory, obs, key: (jax.random.normal(key, (2,)), memory))
EQUAL_POLICIES = {
    "stateless": [
        jax.jit(lambda obs: -0.5 * obs),
        lambda obs: -0.5 * obs,
        lambda obs: -0.5 * np.asarray(obs),
        lambda obs, state: -0.5 * state.position,
        lambda obs: [-0.5 * float(value) for value in obs],
    ],
    "memory": [DELAYED, DELAYED.host(), DELAYED.batched(), DelayedPolicy(), DelayedPolicy],
    "key": [NOISY, lambda obs, key: np.array(jax.random.normal(key, (2,)))],
}


@pytest.mark.usefixtures("toy_tasks")
@pytest.mark.parametrize("kind", EQUAL_POLICIES)
def test_entry_points_accept_every_kind_of_policy_and_task(kind):
    def compute_results(task, policy):
        short = {"max_steps_in_episode": 4}
        run = tg.rollout(task, None, policy, KEY, num_envs=2, num_steps=9, **short)
        score = tg.score_policy(task, policy, 2, **short)
        [episode] = tg.record(task, policy, **short)
        return run.total_reward, score["episode_cost"], episode.steps.action

    reference, *others = EQUAL_POLICIES[kind]
    expected = compute_results("pair", reference)
    for policy in others:
        assert_close(compute_results(Pair(), policy), expected, atol=1e-5)


def test_python_policy_resumes_and_sums_like_a_compiled_one():
    def run_in_two_parts(policy):
        options = {"num_steps": 4, "total": lambda step: step.action, "record": lambda s: s.reward}
        return run_walk(policy, **options, resume=run_walk(policy, **options))

    assert_close(
        run_in_two_parts(lambda obs: np.negative(obs[:1])), run_in_two_parts(lambda obs: -obs[:1])
    )


def test_policy_forms_supply_keys():
    host, obs = NOISY.host(seed=1), np.zeros(2)
    first = host(obs)
    assert_equal(NOISY.host(seed=1)(obs), first)
    assert np.all(host(obs) != first)
    actions, _ = NOISY.batched()((), np.zeros((3, 2)), key=KEY)
    assert len(np.unique(actions)) == 6
