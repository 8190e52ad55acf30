import jax
import jax.numpy as jnp
import numpy as np
import pytest

from support import assert_close
from target_gym.core import fastmath

RNG = np.random.default_rng(0)
EPS = np.finfo(np.float32).eps


@pytest.mark.parametrize("reach", [1e-3, 1.0, 10.0, 1000.0])
def test_sincos_is_good_to_float32_rounding(reach):
    angles = RNG.uniform(-reach, reach, 100_000).astype(np.float32)
    sin, cos = jax.jit(fastmath.sincos)(angles)
    exact = angles.astype(float)
    assert np.abs(sin - np.sin(exact)).max() < 2 * EPS * min(reach, 1)
    assert np.abs(cos - np.cos(exact)).max() < 2 * EPS


def test_atan2_is_good_to_float32_rounding_in_every_quadrant():
    y, x = (RNG.normal(size=(2, 100_000)) * 10 ** RNG.uniform(-3, 3, (2, 100_000))).astype("f4")
    y[:4], x[:4] = [0, 0, 1, -1], [1, -1, 0, 0]
    exact = np.arctan2(y.astype(float), x.astype(float))
    assert_close(jax.jit(fastmath.atan2)(y, x), exact, rtol=2 * EPS, atol=0)


def test_elevation_reaches_the_vertical():
    angles = np.linspace(-np.pi / 2, np.pi / 2, 10_001)
    rise, run = (7 * np.stack([np.sin(angles), np.cos(angles)])).astype("f4")
    assert_close(fastmath.elevation(jnp.array(rise), run, 7.0), angles, rtol=3 * EPS, atol=0)


def test_float64_keeps_its_own_accuracy(float64):
    y, x = jnp.array(RNG.normal(size=(2, 1000)))
    assert_close(fastmath.sincos(y), (np.sin(y), np.cos(y)), rtol=0, atol=1e-15)
    assert_close(fastmath.atan2(y, x), np.arctan2(y, x), rtol=0, atol=1e-15)


def test_derivatives_are_those_of_the_library_functions():
    points = jnp.array(RNG.normal(size=(50, 2)) * 3, jnp.float32)
    ours = jax.vmap(
        jax.grad(lambda p: fastmath.atan2(*p) + jnp.prod(jnp.stack(fastmath.sincos(p[0]))))
    )
    theirs = jax.vmap(jax.grad(lambda p: jnp.arctan2(*p) + jnp.sin(2 * p[0]) / 2))
    assert_close(ours(points), theirs(points), atol=1e-5)


def test_wrap_keeps_the_direction():
    angles = RNG.uniform(-50, 50, 1000).astype("f4")
    assert_close(fastmath.wrap(angles), np.arctan2(np.sin(angles), np.cos(angles)), atol=1e-5)


def test_bounded_exp2_matches_numpy_and_saturates():
    x = np.linspace(-70, 70, 100_001, dtype="f4")
    expected = 2.0 ** np.clip(x.astype(float), -60, 60)
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(fastmath.bounded_exp2)))(x)
    np.testing.assert_allclose(values, expected, rtol=4e-7)
    np.testing.assert_allclose(slopes, np.log(2) * expected * (abs(x) <= 60), rtol=1e-6)


def test_raise_to_power_matches_numpy_within_bounds():
    base = np.linspace(0.09, 2.2, 100_001, dtype="f4")
    power = jax.value_and_grad(lambda x: fastmath.raise_to_power(x, 4.25, (0.09, 2.2)))
    values, slopes = jax.jit(jax.vmap(power))(base)
    np.testing.assert_allclose(values, base.astype(float) ** 4.25, rtol=6e-7)
    np.testing.assert_allclose(slopes, 4.25 * base.astype(float) ** 3.25, rtol=1e-6)


def test_clip_matches_jnp_in_value_and_gradient():
    x, bounds = RNG.normal(size=100).astype("f4"), RNG.uniform(size=(2, 100)).astype("f4")
    actual, expected = (
        jax.vmap(jax.value_and_grad(clip, (0, 1, 2)))(x, -bounds[0], bounds[1])
        for clip in (fastmath.clip, jnp.clip)
    )
    assert_close(actual, expected)


@pytest.mark.parametrize("unit", [1.0, 3.0, 7.5, 41.0, 49.0, 120.0])
def test_whole_times_is_floor_division(unit):
    values = np.arange(100_000, dtype=np.float32)
    counts = jax.jit(fastmath.whole_times)(values, np.float32(unit))
    np.testing.assert_array_equal(counts, values.astype(float) // unit)
