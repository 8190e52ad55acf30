"""The airframe and the observations against TargetGym 0.6.1, run in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import KEY
from target_gym.flight import Aircraft, step_aircraft

pytestmark = pytest.mark.reference

# How far the reference implementation's own float32 run is from its data. We allow four times.
# In order: x and y, z, velocity, pitch and bank, their rates, controls, fuel.
FLOAT32_ERRORS = {
    "step": (3.8e-3, 9.6e-4, 3.3e-5, 7.5e-7, 3.7e-7, 5.5e-8, 9.8e-4),
    "transonic": (3.5e-3, 9.3e-4, 7.1e-4, 8.1e-5, 1.0e-4, 3.1e-8, 9.6e-4),
    "trajectory": (2.6e-2, 8.2e-3, 7.5e-4, 1.4e-6, 3.6e-7, 1.8e-7, 2.7e-2),
}
KIND_OF_FIELD = [0, 0, 1, 2, 2, 2, 3, 4, 3, 4, 5, 5, 5, 6]


@pytest.fixture(scope="module")
def data(reference):
    return dict(np.load(reference / "flight" / "airframe.npz"))


def aircraft(data, values):
    return Aircraft(**dict(zip(map(str, data["state_fields"]), values, strict=True)))


def step(data, state, action, wind):
    after = step_aircraft(aircraft(data, state), action, wind, tg.PlaneParams3D())
    return jnp.stack([getattr(after, name) for name in data["state_fields"]])


def assert_within(actual, expected, bounds):
    assert expected.size
    np.testing.assert_array_less(np.abs(np.asarray(actual, float) - expected) / bounds, 1)


def float32_bounds(case):
    return 4 * np.array(FLOAT32_ERRORS[case])[KIND_OF_FIELD]


def test_single_steps(data, dtype):
    inputs = [data[f"step_{name}"].astype(dtype) for name in ("state", "action", "wind")]
    after = jax.jit(jax.vmap(lambda *args: step(data, *args)))(*inputs)
    assert after.dtype == dtype
    transonic = (data["regime_names"][data["step_regime"]] == "transonic")[:, None]
    bounds = np.where(transonic, float32_bounds("transonic"), float32_bounds("step"))
    assert_within(after, data["step_next"], bounds if dtype == np.float32 else 1e-9)


def test_trajectories(data, dtype):
    def fly(start, actions, winds):
        return jax.lax.scan(lambda s, x: (step(data, s, *x),) * 2, start, (actions, winds))[1]

    inputs = (data["traj_state"][:, 0], data["traj_action"], data["traj_wind"])
    flown = jax.jit(jax.vmap(fly))(*(values.astype(dtype) for values in inputs))
    bounds = float32_bounds("trajectory") if dtype == np.float32 else 1e-8
    assert_within(flown, data["traj_state"][:, 1:], bounds)


def test_gradients_are_finite_in_every_regime(data):
    inputs = [data[f"step_{name}"] for name in ("state", "action", "wind")]
    gradient = jax.grad(lambda *args: step(data, *args).sum(), (0, 1, 2))
    assert all(np.isfinite(part).all() for part in jax.jit(jax.vmap(gradient))(*inputs))


def test_observations(data, dtype):
    patrol, heading = tg.PlanePatrol(), tg.Plane3DHeading()

    def observe(lead, follower, slot, target):
        lead, follower = aircraft(data, lead), aircraft(data, follower)
        slot = dict(zip(("slot_back", "slot_right", "slot_up"), slot, strict=True))
        pair = patrol.reset(KEY)[1].replace(lead=lead, follower=follower, **slot)
        targets = {"target_altitude": target[0], "target_heading": target[1]}
        return patrol.get_obs(pair), heading.get_obs(
            heading.reset(KEY)[1].replace(**vars(lead), **targets)
        )

    inputs = [data[f"obs_{name}"].astype(dtype) for name in ("lead", "follower", "slot", "target")]
    observed = jax.jit(jax.vmap(observe))(*inputs)
    errors = {"m": 1.3e-4, "m/s": 6.4e-5}
    for env, obs, name in zip((patrol, heading), observed, ("patrol", "heading"), strict=True):
        bounds = 4 * np.array(
            [errors.get(column.unit, 4.0e-7) for column in env.observation_columns]
        )
        assert_within(obs, data[f"obs_{name}"], bounds if dtype == np.float32 else 1e-9)
