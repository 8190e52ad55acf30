import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import serialization

import target_gym as tg
from support import KEY

PARAMS = tg.FormationParams()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"delta_t": 0.0}, r"delta_t must be a finite number above 0 \(s\), got 0.0"),
        ({"initial_mass": -1}, "initial_mass must be a finite number above 0"),
        ({"turbulence_sigma": np.array([1.0, -1.0])}, "turbulence_sigma .* at least 0"),
        ({"wind_x": float("nan")}, "wind_x must be a finite number"),
        ({"wind_x": "strong"}, "wind_x must be a finite number"),
        ({"wind_x": None}, "wind_x must be a finite number"),
        ({"wind_x": (1.0, 2.0)}, "wind_x must be a finite number"),
        ({"initial_stick": 500}, "at most 15"),
        ({"failure_cost": 1e36}, "at most 1e.30"),
        ({"initial_power": 1.5}, "at least 0 and at most 1"),
        ({"max_steps_in_episode": 2.5}, "must be a whole number"),
        ({"max_steps_in_episode": 0}, "at least 1"),
        ({"max_steps_in_episode": 2**31}, "at most"),
        ({"slot_back_range": (300, 150)}, r"\(low, high\) pair with low <= high"),
        ({"slot_back_range": 200.0}, r"\(low, high\) pair"),
        ({"slot_back_range": (1, 2, 3)}, r"\(low, high\) pair"),
        ({"continuing": "no"}, "continuing must be True or False"),
        ({"initial_fuel_quantity": 8e4}, "initial_fuel_quantity .* must be below initial_mass"),
        ({"min_alt": 2e4}, "min_alt .* must be below max_alt"),
        ({"wind": 3.0}, "Unknown .*parameter 'wind'. Did you mean 'wind_.'"),
    ],
)
def test_impossible_parameters_are_refused_by_make_and_replace(changes, message):
    with pytest.raises(ValueError, match=message):
        tg.make("formation", **changes)
    with pytest.raises(ValueError, match=message):
        PARAMS.replace(**changes)


def test_the_constructor_refuses_them_too():
    with pytest.raises(ValueError, match="delta_t must be"):
        tg.FormationParams(delta_t=-1.0)


def test_impossible_parameters_made_by_a_tree_map_are_refused_on_use():
    with pytest.raises(ValueError, match="must be"):
        tg.Formation().reset(KEY, jax.tree.map(lambda value: -value, PARAMS))


def test_whole_numbers_for_real_quantities_do_not_overflow():
    env, params = tg.make("plane3d_heading", restart_steps=3600, failure_cost=10**10)
    state = env.reset(KEY, params)[1]
    assert env.step_env(KEY, state, [np.nan] * 3, params)[2] == pytest.approx(-3.6e13)


def test_another_tasks_parameters_are_refused():
    with pytest.raises(TypeError, match="formation expects FormationParams, got PatrolParams"):
        tg.Formation().reset(KEY, tg.PatrolParams())


def test_a_batch_of_parameters_needs_vmap():
    with pytest.raises(ValueError, match=r"wind_x has shape \(3,\).*jax.vmap"):
        tg.Formation().reset(KEY, PARAMS.replace(wind_x=jnp.ones(3)))


@pytest.mark.parametrize("pair", [[1.0, 2.0], np.array([1.0, 2.0]), jnp.array([1.0, 2.0])])
def test_a_range_may_be_any_pair(pair):
    changed = PARAMS.replace(slot_up_range=pair)
    assert changed.slot_up_range == (1.0, 2.0)
    assert jax.tree.structure(changed) == jax.tree.structure(PARAMS)


def test_trees_that_are_not_parameters_can_be_edited():
    in_axes = jax.tree.map(lambda _: None, PARAMS).replace(initial_mass=0)
    swept = PARAMS.replace(initial_mass=jnp.array([6e4, 7e4]))
    assert jax.vmap(lambda p: p.initial_mass * p.delta_t, [in_axes])(swept).tolist() == [6e4, 7e4]


def test_flax_can_save_and_restore_them():
    windy = PARAMS.replace(wind_x=5.0)
    assert serialization.from_bytes(PARAMS, serialization.to_bytes(windy)) == windy


@pytest.mark.parametrize(
    "overrides",
    [
        {"initial_x_dot": 1e39},
        {"initial_x_dot": -1e25},
        {"gravity": 1e39},
        {"delta_t": 1e-50},
        {"slot_back_range": (0.0, 1e30)},
    ],
)
def test_values_that_float32_cannot_hold_are_rejected(overrides):
    with pytest.raises(ValueError, match=f"Parameter {next(iter(overrides))} must be"):
        tg.make("patrol", **overrides)
