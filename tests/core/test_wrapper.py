"""Users' subclasses and wrappers behave in every entry point as they do when called directly."""

import copy
import dataclasses
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from hypothesis import given
from hypothesis import strategies as st

import target_gym as tg
from support import KEY, Doors, Pair, Walk, assert_close, assert_equal
from target_gym_baselines.learning.algorithms import make_trainer

FUEL = tg.Column("fuel", "kg", 2e4)


class ScaleReward(tg.Wrapper):
    def __init__(self, env, factor, offset=0.0):
        self.env, self.factor, self.offset = env, factor, offset

    def advance(self, key, state, action, params):
        outcome = super().advance(key, state, action, params)
        return outcome._replace(reward=self.factor * outcome.reward + self.offset)


class ShiftObservation(tg.Wrapper):
    def view(self, state, params):
        return super().view(state, params) - 7.0


@struct.dataclass
class DelayState:
    time: jax.Array
    inner: object
    action: jax.Array


class DelayAction(tg.Wrapper):
    def start(self, key, params):
        return DelayState(jnp.int32(0), self.env.start(key, params), jnp.zeros(self.num_actions))

    def advance(self, key, state, action, params):
        outcome = self.env.advance(key, self.unwrap_state(state), state.action, params)
        return outcome._replace(state=DelayState(state.time, outcome.state, action))

    def unwrap_state(self, state):
        return state.inner.replace(time=state.time)


def take_step(env, action=None, state=None):
    state = env.reset(KEY)[1] if state is None else state
    return env.step(KEY, state, jnp.zeros(env.num_actions) if action is None else action)


def test_envs_with_different_attributes_do_not_share_compiled_code():
    plain = take_step(Pair())[2]
    for factor in (2.0, 5.0, np.array(3.0)):
        assert_close(take_step(ScaleReward(Pair(), factor))[2], factor * plain)
    env = ScaleReward(Pair(), 2.0)
    assert env == ScaleReward(Pair(), 2.0) == pickle.loads(pickle.dumps(env))
    with pytest.raises(AttributeError, match=r"Cannot set 'factor'.*in use"):
        env.factor = 4.0
    changed = copy.copy(env)
    changed.factor = 4.0
    assert_close(take_step(changed)[2], 4 * plain)


def test_env_holding_a_function_reads_its_current_closure():
    @dataclasses.dataclass(frozen=True)
    class MapReward(tg.Wrapper):
        function: object

        def advance(self, *args):
            return super().advance(*args)._replace(reward=jnp.float32(self.function()))

    def get_bonus():
        return bonus

    for bonus in (1.0, 2.0):
        assert take_step(MapReward(Pair(), get_bonus))[2] == bonus


def test_entry_points_read_an_envs_current_closure():
    traces = []

    class WithBonus(Pair):
        def advance(self, *args):
            traces.append(None)
            return super().advance(*args)._replace(reward=jnp.float32(bonus))

    def compute_returns(env):
        policy, short = (
            tg.Policy(apply_fn=hold_action, params=np.zeros(2)),
            {"max_steps_in_episode": 2},
        )
        run = tg.rollout(env, None, policy, KEY, num_envs=1, **short)
        return [run.total_reward[0], tg.score_policy(env, policy, 1, **short)["return"]]

    env, bonus = WithBonus(), 1.0
    assert compute_returns(env) == [2, 2]
    bonus = 3.0
    assert compute_returns(env) == [6, 6]
    trace_count = len(traces)
    assert compute_returns(WithBonus()) == [6, 6] and len(traces) == trace_count


@pytest.mark.parametrize("name", ["formation", "strike"])
def test_wrapper_forwards_all_that_a_task_declares(name):
    env, _ = tg.make(name)
    wrapper = tg.Wrapper(tg.Wrapper(env))
    public = [attribute for attribute in dir(env) if not attribute.startswith("_")]
    for attribute in public:
        expected = getattr(env, attribute)
        if not callable(expected) and attribute != "default_params":
            assert getattr(wrapper, attribute) == expected, attribute
    assert all(hasattr(wrapper, attribute) for attribute in public)
    assert tg.make_expert(wrapper).apply_fn == tg.make_expert(name).apply_fn
    actors = [make_trainer(one, "mappo", {}).actor for one in (wrapper, env)]
    assert type(getattr(actors[0], "scores", actors[0])) is type(
        getattr(actors[1], "scores", actors[1])
    )
    scaled = tg.ScaleObservations(wrapper)
    assert scaled.observation_columns == tg.ScaleObservations(env).observation_columns
    assert not hasattr(scaled, "obs_value_index") and not hasattr(scaled, "entities")


@given(st.floats(-3, 3), st.floats(-1e3, 1e3), st.floats(0, 1e3), st.floats(0, 1e3))
def test_training_reward_follows_the_actual_reward(factor, offset, left_cost, right_cost):
    stated = {"costs": {"left": jnp.float32(left_cost), "right": jnp.float32(right_cost)}}

    class Stated(Pair):
        def advance(self, key, state, action, params):
            return tg.Outcome(state, action[0], info=stated)

    def compress(reward):
        env = tg.CompressRewards(Stated())
        return env.advance(KEY, None, jnp.array([reward]), env.default_params)

    reward = -factor * (left_cost + right_cost) + offset
    outcome = compress(reward)
    assert_close(30 * np.sinh(outcome.info["seat_rewards"]).sum(), reward, 1e-4, 1e-2)
    assert compress(reward - 5).reward < outcome.reward


def test_training_uses_a_subclass_reward():
    class Penalised(tg.Formation):
        def advance(self, key, state, action, params):
            outcome = super().advance(key, state, action, params)
            return outcome._replace(reward=outcome.reward - 1e4 * jnp.sum(action**2))

    env = tg.CompressRewards(Penalised())
    state, action = tg.Formation().reset(KEY)[1], jnp.full(9, 0.5)
    outcome = jax.jit(env.advance)(KEY, state, action, env.default_params)
    costs = np.array(list(outcome.info["costs"].values())) + 1e4 * 9 * 0.25 / 3
    assert_close(outcome.reward, -np.arcsinh(costs / 30).sum())


@given(st.integers(0, 199), st.floats(1, 1e6), st.booleans(), st.sampled_from([0.0, 100.0]))
def test_ending_early_never_pays(time, step_cost, is_trip, trip_penalty):
    class Ending(Walk):
        def advance(self, key, state, action, params):
            ends = action[0] > 0
            cost = step_cost * jnp.where(ends, 1.01 * (200 - time), 1)  # a little worse in all
            return tg.Outcome(state, -cost, ends, info={"tripped": ends & is_trip})

    env = tg.CompressRewards(Ending(), trip_penalty=trip_penalty)
    params = env.default_params.replace(max_steps_in_episode=200)
    state = Walk().reset(KEY)[1].replace(time=time)
    ending, going_on = (env.advance(KEY, state, jnp.array([a]), params).reward for a in (1, 0))
    assert ending < (200 - time) * going_on


def test_crash_returns_less_than_zero_action():
    env, params = tg.make("formation", continuing=False)

    def compute_return(wingman_stick):
        policy = tg.Policy(apply_fn=hold_action, params=jnp.zeros(9).at[4].set(wingman_stick))
        record = tg.rollout(
            tg.CompressRewards(env),
            params,
            policy,
            KEY,
            num_envs=1,
            record=["reward", "terminated"],
        ).record
        ends = np.flatnonzero(record["terminated"][0])
        return record["reward"][0, : ends[0] + 1 if len(ends) else None].sum(), len(ends)

    (crash, crash_count), (idle, idle_count) = compute_return(-1.0), compute_return(0.0)
    assert crash_count > 0 == idle_count and crash < idle


def hold_action(action, policy_state, obs):
    return action, policy_state


@pytest.mark.parametrize("index", [0, 26])
def test_added_column_reaches_the_features_and_leaves_the_rest(index):
    class WithFuel(tg.PlanePatrol):
        standard = tg.PlanePatrol.observation_columns
        observation_columns = (*standard[:index], FUEL, *standard[index:])

    plain, env = tg.PlanePatrol(), WithFuel()
    obs, _ = plain.reset(KEY)
    extended = jnp.insert(obs, index, 1e4)
    expected = jnp.append(tg.ScaleObservations(plain).scale(obs), 0.5)
    assert_close(tg.ScaleObservations(env).scale(extended), expected)
    assert_equal(env.tracking_errors(extended), plain.tracking_errors(obs))
    assert_close(tg.make_expert(env).host()(extended), tg.make_expert(plain).host()(obs))


def test_added_column_reaches_the_seats_that_it_names():
    class WithFuel(tg.Formation):
        @property
        def observation_columns(self):
            return (*super().observation_columns, FUEL._replace(name="lead.fuel"), tg.Column("sun"))

    env = tg.ScaleObservations(WithFuel())
    names = [column.name for column in env.observation_columns]
    assert [name for name in names if "fuel" in name] == ["lead.fuel"]
    assert [name for name in names if "sun" in name] == [f"{seat.name}.sun" for seat in env.seats]


def test_appended_column_reaches_its_seat_in_any_task():
    class WithGoal(tg.Wrapper):
        @property
        def observation_columns(self):
            return (*self.env.observation_columns, tg.Column("a.goal", scale=2.0))

        def view(self, state, params):
            return jnp.append(super().view(state, params), 8.0)

    env = WithGoal(Doors())
    (first, second, _), scaled = env.reset(KEY)[0].tolist(), tg.ScaleObservations(env)
    obs, _ = tg.make_marl(env).reset(KEY)
    assert (obs["a"].tolist(), obs["b"].tolist()) == ([first, 8], [second])
    assert tg.make_pettingzoo(env).observation_space("a").shape == (2,)
    obs, _ = scaled.reset(KEY)
    assert [obs[seat.observation].tolist() for seat in scaled.seats] == [
        [first / 2, 4],
        [second / 2],
    ]
    assert_equal(scaled.action_mask(obs), Doors().action_mask(np.array([first, second])))
    assert (
        len(jax.eval_shape(make_trainer(env, "mappo", {}).begin, 0).weights["actor"]["params"]) == 2
    )


def test_score_follows_a_reward_changed_outside_compression():
    def compute_return(env):
        return tg.score_policy(env, np.negative, 1, max_steps_in_episode=2)["return"]

    assert compute_return(ScaleReward(tg.CompressRewards(Pair()), 1.0)) == compute_return(Pair())
    assert compute_return(ScaleReward(tg.CompressRewards(Pair()), 0.0, 42.0)) == 84


def test_wrapper_rejects_what_it_would_bypass():
    class OwnTransition(Pair):
        def transition(self, *args):
            return super().transition(*args)

    class OwnSeatRewards(Pair):
        def seat_rewards(self, reward, info):
            return info["costs"]

    with pytest.raises(TypeError, match=r"would bypass OwnTransition\.transition"):
        tg.Wrapper(OwnTransition())
    with pytest.raises(NotImplementedError, match="must override `seat_rewards`"):
        ScaleReward(OwnSeatRewards(), 2.0).seat_rewards(0.0, {"costs": {}})


def test_score_of_a_wrapped_flight_task_is_that_of_the_task():
    wrapped = tg.CompressRewards(ShiftObservation(tg.PlanePatrol()))
    actual = tg.score_policy(wrapped, tg.make_expert(wrapped), 2)
    expected = tg.score_policy("patrol", tg.make_expert("patrol"), 2)
    for key in ("episode_cost", "errors", "ceiling", "expert_episode_cost", "oracle_ratio"):
        assert actual[key] == pytest.approx(expected[key], rel=0.01)
    assert expected["score"] == 0 and actual["score"] == pytest.approx(0, abs=0.05)
    assert "score" not in tg.score_policy("patrol", tg.make_expert("patrol"), 2, wind_x=1.0)


@pytest.mark.parametrize(
    "wrap",
    [
        tg.Wrapper,
        tg.ScaleObservations,
        tg.DiscretizeActions,
        DelayAction,
        lambda env: ScaleReward(tg.ScaleObservations(env), 2.0),
    ],
)
def test_oracle_fits_a_wrapped_flight_task(wrap):
    env = wrap(tg.Plane3DHeading())
    policy = tg.make_oracle(env, horizon=2).policy
    action, _ = jax.eval_shape(policy.act, policy.init_state, *jax.eval_shape(env.reset, KEY))
    assert (action.shape, action.dtype) == (env.action_space().shape, env.action_space().dtype)


def test_wrapper_with_its_own_state_keeps_the_contract(tmp_path):
    env = DelayAction(Pair())
    tg.check_env(env)
    [episode] = tg.record(env, lambda obs: np.ones(2), max_steps_in_episode=3)
    moves = np.diff([state.position for state in episode.states()], axis=0)
    assert_close(moves, np.array([[0, 0], [1, 1], [1, 1]]), atol=0.4)
    tg.save_replay(tmp_path / "run.csv", episode)


def test_masks_come_from_the_task_whatever_a_wrapper_observes():
    plain, wrapped = tg.make_gymnasium(Doors()), tg.make_gymnasium(ShiftObservation(Doors()))
    assert_equal(wrapped.reset(seed=0)[1], plain.reset(seed=0)[1])
    assert_equal(wrapped.step([0] * 4)[4], plain.step([0] * 4)[4])
    with pytest.raises(AssertionError, match="override unwrap_observation"):
        tg.check_env(ShiftObservation(Doors()))


def test_overridden_step_is_used_or_rejected():
    class Pays42(Walk):
        def step_env(self, *args):
            obs, state, reward, *rest = super().step_env(*args)
            return obs, state, 0 * reward + 42, *rest

    assert tg.rollout(Pays42(), None, lambda obs: obs[:1], KEY, num_envs=1).total_reward == 5 * 42
    with pytest.raises(TypeError, match=r"would bypass Pays42\.step_env"):
        tg.CompressRewards(Pays42())


def test_discretized_action_selects_its_level():
    env = tg.DiscretizeActions(Pair(), levels=(-1.0, 0.25, 1.0))
    tg.check_env(env)
    *actual, info = take_step(env, jnp.array([1, 7]))
    assert_close(tuple(actual), take_step(Pair(), jnp.array([0.25, 0.0]))[:5])
    assert info["illegal_actions"] == 1
    flat = env.flatten_actions()
    assert flat.action_space().n == 9
    assert_close(take_step(flat, 5)[0], take_step(Pair(), jnp.array([0.25, 1.0]))[0])
    assert tg.make_gymnasium(flat).action_space.n == tg.make_five_value(flat)[0].action_space().n
    for levels in (1, 2.5, (0.0, 2.0)):
        with pytest.raises(ValueError, match="levels must be"):
            tg.DiscretizeActions(Pair(), levels)
