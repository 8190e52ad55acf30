"""`map_entities` equals a Python loop under every transformation and in every layout."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from support import assert_close
from target_gym.core.entities import map_entities

RNG = np.random.default_rng(0)


def update_entity(entity, control, wind, gain):
    speed = jnp.sin(entity["speed"] * control) * gain + wind * entity["speed"]
    return {"speed": speed, "age": entity["age"] + 1}


def map_in_python(function, *columns, shared):
    return tuple(function(*row, *shared) for row in zip(*columns, strict=True))


def make_score(map_function):
    def compute_score(speeds, wind, gain):
        entities = [{"speed": speed, "age": jnp.int32(age)} for age, speed in enumerate(speeds)]
        # One control is neither batched nor differentiated, and one result is unused.
        controls = [jnp.float32(0.5), speeds[0], wind]
        first, _, last = map_function(update_entity, entities, controls, shared=(wind, gain))
        return first["speed"] * last["speed"] * last["age"]

    return compute_score


def map_envs(function):
    return jax.vmap(function, (0, 0, None))


def sum_envs(function):
    return lambda *args: map_envs(function)(*args).sum()


TRANSFORMS = {
    "vmap": map_envs,
    "vmap(grad)": lambda f: map_envs(jax.grad(f, (0, 1, 2))),
    "grad(vmap)": lambda f: jax.grad(sum_envs(f), (0, 1, 2)),
    "jacfwd": lambda f: jax.jacfwd(sum_envs(f), 2),
    "hessian": lambda f: map_envs(jax.hessian(f)),
    "grad(grad)": lambda f: jax.grad(jax.grad(sum_envs(f), 2), 1),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("layout", "env_count"), [("cpu", 5), ("cpu", 2048), ("accelerator", 5)])
def test_map_entities_matches_python_loop(transform, layout, env_count, as_on_accelerator):
    if layout == "accelerator":
        as_on_accelerator()
    args = RNG.random((env_count, 3), "f4"), RNG.random(env_count, "f4"), np.float32(1.5)
    actual, expected = (
        jax.jit(TRANSFORMS[transform](make_score(map_function)))(*args)
        for map_function in (map_entities, map_in_python)
    )
    assert_close(actual, expected, rtol=1e-4, atol=1e-5)


def test_map_entities_runs_eagerly():
    args = jnp.array([0.1, 0.2, 0.3]), jnp.float32(0.4), jnp.float32(1.5)
    assert_close(make_score(map_entities)(*args), make_score(map_in_python)(*args))
