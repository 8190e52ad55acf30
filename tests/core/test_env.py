import jax
import jax.numpy as jnp
from gymnax.environments.environment import Environment

from support import KEY, Walk, WalkState, assert_close

ENV = Walk()


def test_step_is_gymnaxs_own_step_for_every_kind_of_ending():
    keys = jax.random.split(KEY, 2000)
    states = WalkState(jnp.arange(2000, dtype=jnp.int32) % 5, jnp.linspace(-3, 3, 2000))
    ours = jax.vmap(lambda k, s: ENV.step(k, s, jnp.zeros(1)))(keys, states)
    theirs = jax.vmap(lambda k, s: Environment.step(ENV, k, s, jnp.zeros(1)))(keys, states)
    assert_close(ours, theirs)

    *_, terminated, truncated, info = ours
    for ending in (terminated, info["tripped"], ~terminated & ~info["tripped"]):
        assert (ending & truncated).any()
        assert (ending & ~truncated).any()


def test_a_restart_keeps_the_clock_and_step_env_ignores_the_time_limit():
    obs, state, _, terminated, _ = ENV.step_env(KEY, WalkState(jnp.int32(9), jnp.float32(-99)), [0])
    restart_key = jax.random.fold_in(jax.random.fold_in(KEY, 10), 0x52535452)
    assert (state.time, terminated) == (10, False)
    assert obs[0] == state.position == ENV.reset(restart_key)[1].position
