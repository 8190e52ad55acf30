import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import assert_close, assert_equal
from target_gym.core import random

WORDS = st.integers(0, 2**32 - 1)


@given(WORDS, WORDS, WORDS)
def test_keys_are_bit_for_bit_those_of_jax(first, second, index):
    raw = jnp.array([first, second], jnp.uint32)
    assert_equal(random.child(raw, np.uint32(index)), jax.random.fold_in(raw, index))
    typed = jax.random.wrap_key_data(raw)
    assert bool(jnp.all(random.split(typed, 7) == jax.random.split(typed, 7)))


@given(WORDS)
def test_draws_are_those_of_jax(seed):
    key, index = jax.random.key(seed), jnp.arange(64)
    assert_equal(random.uniform(key, 0.0, 1.0, index), jax.random.uniform(key, (64,)))
    assert_close(random.uniform(key, 3e3, 8e3), jax.random.uniform(key, (), float, 3e3, 8e3), 2e-7)
    assert_close(random.normal(key, index), jax.random.normal(key, (64,)), rtol=2e-7, atol=0)


def test_a_seed_gives_the_same_draws_in_float64():
    single = random.normal(jax.random.key(3), jnp.arange(8))
    with jax.enable_x64():
        double = random.normal(jax.random.key(3), jnp.arange(8))
        assert double.dtype == np.float64
        assert_equal(double, single)


@pytest.mark.parametrize("generator", ["rbg", "unsafe_rbg", "philox2x32"])
def test_other_generators_give_independent_normal_draws(generator):
    keys = jax.random.split(jax.random.key(0, impl=generator), 5000)

    def sample_children(key):
        return jnp.concatenate([random.normal(random.child(key, i), jnp.arange(4)) for i in (0, 1)])

    draws = jax.vmap(sample_children)(keys)
    assert abs(draws.mean()) < 0.03
    assert_close(np.cov(draws.T), np.eye(8), atol=0.07)
    assert_close(sample_children(keys[7]), draws[7])
