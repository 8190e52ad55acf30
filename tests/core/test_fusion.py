import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from support import assert_equal
from target_gym.core.fastmath import clip
from target_gym.core.fusion import fused, kernel
from target_gym.core.machine import is_cpu_default

cpu_only = pytest.mark.skipif(not is_cpu_default(), reason="it counts the loops of a CPU")


def test_fused_is_the_identity_on_every_value_and_any_number_of_them():
    floats = jnp.array([0.0, -1.5, 3e38, -3e38, np.inf, -np.inf, np.nan])
    words = jnp.array([0, 1, 2**32 - 1], jnp.uint32)
    values = {"floats": [floats * scale for scale in range(1, 24)], "words": (words, ~words)}
    assert_equal(jax.jit(fused)(values), values)


@cpu_only
def test_fused_results_share_one_loop():
    def shared(x):
        root = jnp.tanh(x) * x
        return fused((root + 1, root * x, root - x))

    compiled = jax.jit(jax.vmap(shared)).lower(jnp.ones(4096)).compile().as_text()
    assert compiled.count(" fusion(") == 1


def test_a_kernel_differentiates_twice_in_both_modes(float64):
    @kernel
    def function(x, y, scale):
        return jnp.sin(x * y) * scale, jnp.exp(x) - scale

    batched = jax.vmap(function, (0, None, None))
    check_grads(batched, (jnp.array([0.1, 0.7]), jnp.array(0.3), jnp.array(2.0)), order=2)


@cpu_only
def test_kernel_and_its_gradient_are_one_loop_each():
    @kernel
    def compute_results(x, y):
        length = jnp.sqrt(x * x + y * y)
        ratio = x / length
        return ratio * ratio + y, jnp.exp(ratio) * length, ratio - length

    def compute_gradient(x, y):
        return jax.vjp(compute_results, x, y)[1]((x, y, x))

    for function in (compute_results, compute_gradient):
        lowered = jax.jit(jax.vmap(function)).lower(jnp.ones(4096), jnp.ones(4096))
        assert lowered.compile().as_text().count(" fusion(") == 1


def test_kernel_keeps_nan_through_clip():
    clip_both = kernel(lambda x: (clip(x, -1.0, 1.0), clip(x, 0.0)))
    actual = jax.jit(jax.vmap(clip_both))(jnp.array([np.nan, np.inf, -2.0, 0.5]))
    assert_equal(actual, (np.array([np.nan, 1, -1, 0.5]), np.array([np.nan, np.inf, 0, 0.5])))
