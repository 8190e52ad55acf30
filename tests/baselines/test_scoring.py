import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import target_gym as tg
from target_gym_baselines import measures
from target_gym_baselines.episodes import Episodes

pytestmark = pytest.mark.usefixtures("toy_tasks")


def episodes(costs, tripped=False):
    costs = np.asarray(costs, float)
    tripped = np.broadcast_to(tripped, costs.shape)
    return Episodes(
        costs, tripped, -costs[..., None], np.zeros(costs.shape, bool), costs[..., None]
    )


def by_the_protocol(name, act, seed, **overrides):
    env, params = tg.make(name, **overrides)
    start, flight = jax.random.split(jax.random.PRNGKey(seed))
    obs, state = env.reset_env(jax.random.split(start, 1)[0], params)
    costs = []
    for key in jax.random.split(flight, params.max_steps_in_episode):
        obs, state, reward, terminated, _ = env.step_env(key, state, act(obs), params)
        costs.append(-float(reward))
        if terminated:
            break
    return sum(costs) / params.max_steps_in_episode


class Delayed:
    """Pushes against the last observation but one."""

    def reset(self):
        self.last = 0.0

    def __call__(self, obs):
        action, self.last = -0.5 * self.last * jnp.ones(2), obs
        return action


def counting():
    calls = [0]

    def policy(obs):
        calls[0] += 1
        return -obs * jnp.float32(calls[0] % 20 > 5)

    return policy


class Homing:
    """It remembers where each episode began, and has no `reset`."""

    first = 0.0

    def __call__(self, obs, state):
        self.first = jnp.where(state.time == 0, obs, self.first)
        return -self.first / 20


@pytest.mark.parametrize(
    "policy",
    [
        lambda obs: -0.5 * np.asarray(obs),
        lambda obs: [-0.5 * float(value) for value in obs],
        lambda obs: -0.5 * jnp.asarray(obs),
        lambda obs: -0.5 * jnp.asarray(obs) if obs[0] < 1e9 else None,
        jax.jit(lambda obs: -0.5 * obs),
        lambda obs, state: -0.5 * state.position,
        lambda obs, gain=0.5: -gain * obs,
        lambda obs=None: -0.5 * obs,
        jax.jit(lambda obs, state: -0.5 * state.position),
        lambda: lambda obs: -0.5 * obs,
    ],
)
def test_every_kind_of_policy_gets_the_protocols_cost(policy):
    expected = np.mean([by_the_protocol("pair", lambda obs: -0.5 * obs, s) for s in range(25)])
    assert tg.score_policy("pair", policy, 25)["episode_cost"] == pytest.approx(expected, 1e-5)


def test_a_jitted_function_runs_in_batches():
    done = []
    tg.score_policy("pair", jax.jit(lambda obs: -obs), 2100, on_progress=done.append)
    assert done == [700, 700, 700]


def test_new_weights_are_seen():
    weights = {"gain": jnp.float32(0.0)}

    def policy(obs):
        return -weights["gain"] * obs

    idle = tg.score_policy("pair", policy, 30)["episode_cost"]
    weights["gain"] = jnp.float32(1.0)
    assert tg.score_policy("pair", policy, 30)["episode_cost"] < idle / 10


def test_a_policy_is_reset_before_each_episode():
    def fresh():
        policy = Delayed()
        policy.reset()
        return policy

    expected = np.mean([by_the_protocol("pair", fresh(), seed) for seed in range(25)])
    for policy in (Delayed(), Delayed, Delayed().__call__, partial(Delayed().__call__)):
        assert tg.score_policy("pair", policy, 25)["episode_cost"] == pytest.approx(expected, 1e-5)


def test_what_python_remembers_is_never_frozen():
    expected = np.mean([by_the_protocol("pair", counting(), seed) for seed in range(25)])
    for policy in (counting, counting()):
        assert tg.score_policy("pair", policy, 25)["episode_cost"] == pytest.approx(expected, 1e-5)
    alone = [tg.score_policy("pair", Homing(), [seed])["episode_cost"] for seed in range(25)]
    assert tg.score_policy("pair", Homing(), 25)["episode_cost"] == pytest.approx(np.mean(alone))


def test_positive_rewards_have_no_ratio():
    result = measures.compare(episodes([[-9], [-8]]), episodes([[-5], [-4]]))
    assert math.isnan(result["ratio"])
    assert result["win_rate"] == 1


def test_an_episode_ends_at_its_termination():
    expected = np.mean([by_the_protocol("walk", lambda obs: np.ones(1), s) for s in range(8)])
    result = tg.score_policy("walk", lambda obs: np.ones(1), 8)
    assert tg.score_policy("walk", lambda obs: [9.0], 8)["terminated_episodes"] == 8
    assert tg.score_policy("walk", lambda obs: [-9.0], 8)["terminated_episodes"] == 0
    assert result["episode_cost"] == pytest.approx(expected, 1e-5)


def test_the_expert_ties_with_itself_in_every_form():
    expert = tg.make_expert("walk")
    for form in (expert, expert.host(), expert.batched(), expert.host):
        result = tg.score_policy("walk", form, np.array([5, 2**32 - 1, 3]))
        assert (result["ratio"], result["ratio_ci"], result["win_rate"]) == (1, (1, 1), 0)


def test_trips_are_reported_apart_from_cost():
    flown = episodes([[4, 2, 1, 1], [8, 8, 1e9, 4]], np.int8(1) == [[0, 0, 0, 0], [0, 0, 1, 0]])
    result = measures.describe(flown, ["error"])
    assert (result["trips"], result["tripped_episodes"], result["untripped_cost"]) == (1, 1, 2)
    assert result["episode_cost"] == (1e9 + 28) / 8
    assert (result["hold"], result["transient"], result["errors"]) == (2, 11, {"error": 2})


def test_the_ratio_of_the_published_totals():
    pid = [17822, 28935, 6881, 25758, 27534, 309879, 25608, 17385, 91948, 32001]
    oracle = [9403, 4564, 1699, 4443, 9154, 1757, 6815, 2994, 4740, 7644]
    result = measures.compare(episodes(np.c_[oracle]), episodes(np.c_[pid]))
    middle = np.sort(np.log(np.divide(pid, oracle)))[2:-2]
    assert result["ratio"] == pytest.approx(np.exp(middle.mean()))
    assert result["ratio_ci"][0] < result["ratio"] < result["ratio_ci"][1]
    assert result["win_rate"] == 1


def test_headroom_is_measured_down_to_the_ceiling():
    assert measures.against_ceiling(20, 200, 2) == pytest.approx({"headroom": 2, "room_left": 1})
    assert measures.against_ceiling(0.1, 200, 2)["room_left"] == 0


def test_an_interval_is_as_wide_as_theory_says():
    values = np.random.default_rng(0).normal(size=1000)
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert measures.interval(values) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("policy", "seeds", "error", "message"),
    [
        (lambda obs: np.zeros(3), 2, ValueError, r"action of shape \(2,\), got \(3,\)"),
        (lambda obs: 0.0, 2, ValueError, r"action of shape \(2,\), got \(\)"),
        (lambda obs: None, 2, TypeError, "got NoneType"),
        (lambda obs, a, b: obs, 2, TypeError, r"policy\(obs, state\).* got one of \['obs', 'a'"),
        (lambda obs, rng: obs, 2, TypeError, "got one of"),
        (lambda obs: (obs, None), 2, TypeError, "got a tuple that is not an array of numbers"),
        (jax.jit(lambda obs: obs[:1]), 2, ValueError, r"action of shape \(2,\), got \(1,\)"),
        ("pid", 2, TypeError, "Expected a policy"),
        (np.negative, 0, ValueError, "count of seeds"),
        (np.negative, 2.5, ValueError, "count of seeds"),
        (np.negative, [], ValueError, "from 1 to 100000 seeds"),
        (np.negative, range(10**12), ValueError, "from 1 to 100000 seeds"),
        (np.negative, [1, -1], ValueError, "got -1"),
        (np.negative, [1, 1], ValueError, "given twice"),
    ],
)
def test_bad_input_is_an_error_and_no_score(policy, seeds, error, message):
    with pytest.raises(error, match=message):
        tg.score_policy("pair", policy, seeds)


def test_nan_is_an_error_where_a_task_counts_no_trip_for_it():
    with pytest.raises(ValueError, match="not finite at step 0 of seed 4"):
        tg.score_policy("pair", lambda obs: np.full(2, np.nan), [4, 5])


def test_in_flight_every_nan_is_a_counted_trip():
    result = tg.score_policy("plane3d_heading", lambda obs: np.full(3, np.nan), 2)
    assert (result["trips"], result["win_rate"], result["ceiling"]) == (600, 0, 2)
    assert result["episode_cost"] == pytest.approx(1.0702430208e12)
    assert math.isnan(result["untripped_cost"])
    assert math.isnan(result["policy_hold"])


def test_the_ceiling_is_one_per_term():
    for name, overrides, ceiling in [("patrol", {}, 2), ("formation", {"num_wingmen": 3}, 8)]:
        env, params = tg.make(name, **overrides)
        assert env.ceiling(params) == pytest.approx(ceiling)
