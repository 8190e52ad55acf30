import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import target_gym as tg
from support import KEY, assert_close, assert_equal, row

BAD = [np.nan, np.inf, -np.inf]


@pytest.mark.parametrize("continuing", [True, False])
@pytest.mark.parametrize(
    "name",
    [
        "formation",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("patrol", "plane3d_heading")),
    ],
)
def test_every_non_finite_value_is_a_trip_that_stays_in_its_own_env(name, continuing):
    env, params = tg.make(name, continuing=continuing)
    start = env.reset(KEY, params)[1]
    values, rebuild = ravel_pytree((start.replace(time=None), jnp.zeros(env.num_actions)))

    # Even rows are clean. Odd rows spoil each value of the state and the action in turn.
    clean = np.tile(values, (2 * len(BAD) * len(values), 1))
    spoilt = clean.copy()
    spoilt[np.arange(1, len(clean), 2), np.tile(np.arange(len(values)), len(BAD))] = np.repeat(
        BAD, len(values)
    )

    @jax.jit
    @jax.vmap
    def step(key, values):
        state, action = rebuild(values)
        return env.step(key, state.replace(time=start.time), action, params)

    keys = jax.random.split(KEY, len(clean))
    result = step(keys, spoilt)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result))
    _, _, reward, terminated, _, info = row(result, slice(1, None, 2))
    assert info["tripped"].all()
    assert np.all(terminated != continuing)
    assert_close(reward, -params.restart_steps * params.failure_cost)
    assert_equal(row(result, slice(0, None, 2)), row(step(keys, clean), slice(0, None, 2)))


def test_without_continuing_the_last_finite_state_is_kept():
    env, params = tg.make("plane3d_heading", continuing=False)
    obs, state = env.reset(KEY, params)
    after_obs, after, _, terminated, _ = env.step_env(KEY, state, [0.0, np.nan, 0.0], params)
    assert terminated
    assert_close((after_obs, after), (obs, state.replace(time=1)))


@pytest.mark.parametrize("shape", [(), (3,), (3, 3), (1, 9), (10,)])
def test_a_wrong_action_shape_says_what_was_expected(shape):
    env, params = tg.make("formation")
    with pytest.raises(ValueError, match=r"formation expects an action of shape \(9,\), got"):
        env.step(KEY, env.reset(KEY, params)[1], jnp.zeros(shape), params)


def test_a_dict_of_actions_and_a_batch_without_vmap_are_refused():
    env, params = tg.make("formation")
    state = env.reset(KEY, params)[1]
    with pytest.raises(TypeError, match=r"shape \(9,\), got dict"):
        env.step(KEY, state, {"lead": jnp.zeros(3)}, params)
    batch = jax.tree.map(lambda leaf: jnp.stack([leaf] * 2), state)
    with pytest.raises(ValueError, match=r"one env at a time: use jax\.vmap"):
        env.step(KEY, batch, jnp.zeros((2, 9)), params)


def test_a_batch_of_keys_and_a_state_of_another_size_are_refused():
    with pytest.raises(ValueError, match=r"one key, got a batch of shape \(4,\).*jax\.vmap"):
        tg.Formation().reset(jax.random.split(KEY, 4))
    with pytest.raises(TypeError, match=r"num_wingmen=3.*another task or size"):
        tg.Formation(3).get_obs(tg.Formation(2).reset(KEY)[1])


def test_a_bad_env_leaves_the_gradient_of_what_its_batch_shares():
    env, params = tg.make("plane3d_heading")
    state = env.reset(KEY, params)[1]

    @jax.jit
    @jax.grad
    def gradient(shared, climbs):
        def reward(climb):
            own = params.replace(initial_mass=shared[0])
            return env.step_env(KEY, state.replace(z_dot=climb), shared[1], own)[2]

        return jax.vmap(reward)(climbs).sum()

    shared = (7e4, jnp.zeros(3))
    twice = gradient(shared, jnp.zeros(2))
    for bad in BAD:
        assert_close(jax.tree.map(lambda g: 2 * g, gradient(shared, jnp.array([0, bad]))), twice)
