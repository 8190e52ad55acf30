import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import KEY, Pair, Walk, assert_close, assert_equal


def test_wrapped_tasks_keep_the_contract():
    env = tg.CompressRewards(tg.ScaleObservations(Pair()))
    tg.check_env(env, env.default_params)
    assert [column.name for column in env.observation_columns] == [
        "left.position",
        "right.position",
    ]


def test_compression_changes_the_reward_alone():
    obs, state = Pair().reset(KEY)
    plain = Pair().step(KEY, state, -obs / 2)
    *moved, reward, _, _, info = tg.CompressRewards(Pair(), knee=2.0).step(KEY, state, -obs / 2)
    assert_close(tuple(moved), plain[:2])
    assert_close(info["true_reward"], plain[2])
    expected = -np.arcsinh(np.array([info["costs"]["left"], info["costs"]["right"]]) / 2)
    assert_close((info["seat_rewards"], reward), (expected, expected.sum()))


def test_a_trip_costs_the_penalty():
    _, state = Walk().reset(KEY)
    falling = state.replace(position=-50.0)
    assert tg.CompressRewards(Walk(), trip_penalty=7.0).step(KEY, falling, jnp.zeros(1))[2] == -7


@pytest.mark.parametrize("options", [{"knee": 0.0}, {"knee": np.nan}, {"trip_penalty": -1.0}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tg.CompressRewards(Pair(), **options)


@pytest.mark.parametrize("name", ["plane3d_heading", "patrol", "formation"])
def test_scaled_flight_observations_are_of_unit_size(name):
    env = tg.ScaleObservations(tg.make(name)[0])
    obs, _ = jax.vmap(env.reset)(jax.random.split(KEY, 256))
    assert obs.shape[1:] == env.observation_space().shape
    assert 1 < np.abs(obs).max() < 6


def test_each_seat_is_scaled_from_its_own_observation():
    task, _ = tg.make("formation")
    env = tg.ScaleObservations(task)
    obs, _ = task.reset(KEY)
    changed = obs.at[task.seats[1].observation].add(0.01)
    differs = np.asarray(env.scale(obs) != env.scale(changed))
    assert [differs[seat.observation].any() for seat in env.seats] == [False, True, False]
    patrol = tg.ScaleObservations(tg.make("patrol")[0])
    assert_equal(patrol.scale(obs[48:]), env.scale(obs)[env.seats[2].observation])
