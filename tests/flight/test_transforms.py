"""JAX's transformations through whole tasks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import target_gym as tg
from support import KEY, assert_close, row, run_python
from target_gym.flight.cost import Term

slow = pytest.mark.slow


def total_reward(env, params, key, action):
    def step(state, key):
        _, state, reward, *_ = env.step(key, state, action, params)
        return state, reward

    return jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key, 6))[1].sum()


DERIVATIVES = {
    "grad": lambda f: jax.grad(lambda knobs, keys: jax.vmap(f, (None, 0))(knobs, keys).sum()),
    "vmap(grad)": lambda f: lambda *args: jax.vmap(jax.grad(f), (None, 0))(*args).sum(0),
    "jacfwd": lambda f: jax.jacfwd(lambda knobs, keys: jax.vmap(f, (None, 0))(knobs, keys).sum()),
}


@pytest.mark.parametrize(
    ("name", "derivative"),
    [
        ("formation", "grad"),
        ("plane3d_heading", "vmap(grad)"),
        ("plane3d_heading", "jacfwd"),
        pytest.param("formation", "vmap(grad)", marks=slow),
        pytest.param("formation", "jacfwd", marks=slow),
        pytest.param("patrol", "grad", marks=slow),
    ],
)
def test_derivatives_through_a_reset_agree_with_finite_differences(name, derivative, float64):
    env, params = tg.make(name, max_steps_in_episode=4)
    keys = jax.random.split(KEY, 2)

    def reward(knobs, key):
        mass, speed, wind = knobs[:3]
        changed = params.replace(
            initial_mass=7e4 + 1e4 * mass, initial_x_dot=200 + 10 * speed, wind_z=wind
        )
        return total_reward(env, changed, key, knobs[3:])

    knobs = jnp.linspace(-0.3, 0.4, 3 + env.num_actions)
    nudges = 1e-5 * jnp.eye(len(knobs))
    nudged = jax.jit(jax.vmap(jax.vmap(reward, (None, 0)), (0, None)))
    differences = (nudged(knobs + nudges, keys) - nudged(knobs - nudges, keys)).sum(1) / 2e-5
    assert np.all(differences != 0)
    assert_close(jax.jit(DERIVATIVES[derivative](reward))(knobs, keys), differences, 1e-5, 1e-4)


@slow
def test_float32_gradients_are_finite_at_zero_error_and_zero_on_a_trip():
    env, params = tg.make(
        "formation", follower_spawn_noise=0.0, turbulence_sigma=0.0, e_tol_altitude=50.0
    )
    gradient = jax.jit(jax.grad(lambda p, a: total_reward(env, p, KEY, a), (0, 1), allow_int=True))
    by_params, by_action = gradient(params, jnp.zeros(9))
    assert np.isfinite(
        ravel_pytree((by_params.replace(max_steps_in_episode=0), by_action))[0]
    ).all()
    assert by_action.any()
    assert not gradient(params.replace(min_alt=9000.0), jnp.zeros(9))[1].any()


@pytest.mark.parametrize(
    "name",
    ["formation", pytest.param("patrol", marks=slow), pytest.param("plane3d_heading", marks=slow)],
)
def test_every_numeric_parameter_can_be_vmapped(name):
    env, params = tg.make(name, max_steps_in_episode=4)

    def three_values(value):
        return value + jnp.arange(3) * (1 if isinstance(value, int) else 0.01 * value + 1e-4)

    swept = jax.tree.map(three_values, params.replace(initial_power=0.9))
    reward = jax.jit(lambda params: total_reward(env, params, KEY, jnp.zeros(env.num_actions)))
    together = jax.vmap(reward)(swept)
    assert len(set(together.tolist())) == 3
    assert_close(together, np.array([reward(row(swept, index)) for index in range(3)]), rtol=1e-3)


def test_one_trace_serves_a_reset_and_many_steps_with_trips_and_new_episodes():
    env, params = tg.make("formation", max_steps_in_episode=40)
    traces = []

    @jax.jit
    def step(key, state, action, params):
        traces.append(1)
        return env.step(key, state, action, params)

    state, trips, episodes = env.reset(KEY, params)[1], 0, 0
    for key in jax.random.split(KEY, 90):
        _, state, _, _, truncated, info = step(key, state, jnp.linspace(-1, 1, 9), params)
        trips, episodes = trips + info["tripped"], episodes + truncated
    assert trips > 0
    assert (episodes, len(traces)) == (2, 1)


def test_the_layout_for_accelerators_gives_the_same_results(as_on_accelerator):
    env, params = tg.make("formation", max_steps_in_episode=4, max_slot_error=90.0, min_alt=4000.0)
    keys = jax.random.split(KEY, 16)

    def batch():
        return jax.jit(
            jax.vmap(lambda key: total_reward(env, params, key, jnp.linspace(-0.1, 0.1, 9)))
        )

    on_cpu = batch()(keys)
    assert 0 < np.sum(on_cpu < -1e12) < 16
    as_on_accelerator()
    assert_close(batch()(keys), on_cpu, rtol=1e-3)


@pytest.mark.parametrize("default_backend", ["cpu", "gpu"])
def test_layout_follows_compile_platform(default_backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: default_backend)
    jax.clear_caches()
    env, params = tg.make("plane3d_heading")
    keys = jax.random.split(KEY, 16)
    step = jax.vmap(lambda key: env.step(key, env.reset(key, params)[1], jnp.zeros(3), params))
    traced = jax.jit(step).trace(keys)
    for platform in ("cpu", "cuda", "tpu"):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        for operation in ("stablehlo.pad", "stablehlo.scatter", "stablehlo.while"):
            assert (operation in text) == (platform == "cpu"), (operation, platform)


def test_cost_gradient_by_exponent_at_scored_value():
    term = Term((jnp.float32(-6.0),), unit=2.0, tolerance=0.0, resolution=1.0)
    assert_close(jax.jit(jax.value_and_grad(term.cost))(2.0), (9.0, 9 * np.log(3)))


@slow
@pytest.mark.long
def test_a_users_own_sharding_gives_the_same_results():
    run_python(
        """
import jax, jax.numpy as jnp, target_gym as tg
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
from support import KEY, Walk, assert_close

env, params = tg.make("patrol", max_slot_error=70.0)
def flight(key):
    def step(state, key):
        obs, state, *_ = env.step(key, state, jnp.zeros(3), params)
        return state, obs
    return jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key))[1]

batch, keys = jax.vmap(flight), jax.random.split(KEY, 32)
mesh = Mesh(jax.devices(), ["envs"])
expected = jax.jit(batch)(keys)
sharded = jax.device_put(keys, NamedSharding(mesh, P("envs")))
assert_close(jax.jit(batch)(sharded), expected, atol=1e-3)
by_hand = jax.shard_map(batch, mesh=mesh, in_specs=P("envs"), out_specs=P("envs"))
assert_close(jax.jit(by_hand)(sharded), expected, atol=1e-3)

explicit = jax.make_mesh((2,), ("envs",))
sharded = jax.device_put(keys, NamedSharding(explicit, P("envs")))
with jax.set_mesh(explicit):
    assert_close(jax.jit(batch)(sharded), expected, atol=1e-3)
    assert tg.rollout(Walk(), None, lambda obs: obs[:1], KEY, num_envs=4).steps.sum() == 20
""",
        JAX_NUM_CPU_DEVICES="2",
    )
