"""Each task version is pinned by a recorded flight. If this fails, raise the task's version."""

import gymnasium
import jax
import jax.numpy as jnp
import pytest

import target_gym as tg
from support import assert_close
from target_gym.registry import find_task, find_version

# After 12 steps from key 2027: the sum of the rewards, and observations 2, 9, 12 and -2.
RECORDED = {
    ("plane3d_heading", 1): [-2484817.0, 5862.365, 0.01643866, 0.7699772, -0.03022974],
    ("patrol", 1): [-27817.57, 6837.616, -0.1507984, 184.1255, 217.4722],
    ("formation", 1): [-82958.09, 6821.285, 1.514157, 0.7699772, 116.2178],
}
# Version 2 differs only where a start is unsafe or a pass is close.
RECORDED |= {(name, 2): RECORDED[name, 1] for name in ("patrol", "formation")}


def flight(name):
    env, params = tg.make(name)
    key = jax.random.key(2027)
    _, state = env.reset(key, params)
    total = 0.0
    for step in range(12):
        action = 0.2 * jnp.sin(step + jnp.arange(env.num_actions))
        obs, state, reward, *_ = env.step_env(key, state, action, params)
        total += reward
    return [float(value) for value in (total, obs[2], obs[9], obs[12], obs[-2])]


@pytest.mark.parametrize("name", ["plane3d_heading", "patrol", "formation"])
def test_behaviour_moves_only_with_the_version(name):
    assert_close(flight(name), RECORDED[name, find_task(name).version], rtol=1e-4)


@pytest.mark.parametrize("name", ["patrol", "formation"])
def test_version_1_has_the_published_rules(name):
    env, params = tg.make(name)
    published = params.replace(safe_start=False, swept_collisions=False)
    assert params.safe_start and params.swept_collisions
    assert tg.make(name, version=1) == tg.make(name, params, version=1) == (env, published)
    assert [find_version(name, each) for each in (published, params)] == [1, 2]
    assert gymnasium.spec(f"target_gym/{name}-v1").kwargs == {"task": name, "version": 1}
    with pytest.raises(ValueError, match=r"no version 3\. Expected one of: 1, 2"):
        tg.make(name, version=3)


def test_overtaking_within_one_step_trips():
    env, params = tg.make("patrol", turbulence_sigma=0.0, target_heading_range=(0.0, 0.0))
    _, state = env.reset(jax.random.key(0), params)
    lead = state.lead
    state = state.replace(follower=lead.replace(x=lead.x - 35, x_dot=lead.x_dot + 70))
    _, _, _, _, info = env.step_env(jax.random.key(0), state, jnp.zeros(3), params)
    assert info["tripped"]
