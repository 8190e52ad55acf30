import jax
import jax.numpy as jnp
import numpy as np
import pytest

from support import assert_close, assert_equal
from target_gym.core.batching import replace_where, select

RNG = np.random.default_rng(0)


def make(seed, scale):
    return {"one": seed * scale, "row": seed + jnp.arange(3.0)}


def sparse(needed, seed, scale, old):
    return replace_where(needed, make, (seed, scale), {"one": old, "row": old * jnp.ones(3)})


def dense(needed, seed, scale, old):
    return select(needed, make(seed, scale), {"one": old, "row": old * jnp.ones(3)})


def arguments(shapes, share):
    needed, *numbers = (RNG.random(shape, np.float32) for shape in shapes)
    return np.asarray(needed) < share, *map(jnp.asarray, numbers)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 1000])
def test_any_share_of_a_batch_is_replaced(size):
    batched = jax.jit(jax.vmap(sparse, (0, 0, None, 0)))
    for share in [0.0, 0.02, 0.5, 1.0]:
        args = arguments([size, size, (), size], share)
        assert_equal(batched(*args), jax.vmap(dense, (0, 0, None, 0))(*args))


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ((0, 0, 0, 0), (0, 0, 0, 0)),
        ((0, 0, 0, 0), (0, 0, None, 0)),
        ((None, None, 0, None), (0, 0, None, 0)),
        ((0, None, None, None), (None, 0, None, None)),
        ((None, None, None, 0), (None, None, 0, None)),
    ],
)
def test_nested_vmaps_and_shared_arguments(outer, inner):
    shapes = [(3,) * (o == 0) + (11,) * (i == 0) for o, i in zip(outer, inner, strict=True)]
    args = arguments(shapes, 0.6)
    ours, plain = (jax.vmap(jax.vmap(f, inner), outer)(*args) for f in (sparse, dense))
    assert_equal(ours, plain)


def test_three_vmaps_deep():
    args = arguments([(2, 3, 5)] * 4, 0.3)
    ours, plain = (jax.vmap(jax.vmap(jax.vmap(f)))(*args) for f in (sparse, dense))
    assert_equal(ours, plain)


@pytest.mark.parametrize("derivative", [jax.grad, jax.jacfwd])
def test_derivatives_inside_and_outside_vmap(derivative):
    needed, seeds, scale, old = arguments([9, 9, (), 9], 0.5)

    def gradients(function):
        def loss(scale, old, needed, seed):
            return function(needed, seed, scale, old)["one"] ** 2

        def summed(scale, old):
            return jax.vmap(loss, (None, 0, 0, 0))(scale, old, needed, seeds).sum()

        inside = jax.vmap(derivative(loss, (0, 1)), (None, 0, 0, 0))(scale, old, needed, seeds)
        return inside, derivative(summed, (0, 1))(scale, old)

    assert_close(gradients(sparse), gradients(dense))


def test_a_batch_makes_only_a_chunk_when_few_need_it():
    made = []

    def counted(seed):
        jax.debug.callback(made.append, seed)
        return seed

    seeds = jnp.arange(1024.0)
    jax.vmap(lambda seed: replace_where(seed == 5, counted, (seed,), -seed))(seeds)
    jax.effects_barrier()
    assert 1 <= len(made) <= 32
