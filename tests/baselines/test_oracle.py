import jax
import numpy as np
import pytest

import target_gym as tg
from support import KEY, assert_close
from target_gym_baselines.episodes import fly_episodes

HEADING = "plane3d_heading"


@pytest.mark.parametrize("overrides", [{}, {"tracking_exponent": 1.5, "e_tol_slot": 5.0}], ids=str)
def test_the_residuals_square_to_the_true_cost(overrides):
    env, params = tg.make("formation", **overrides)
    _, state = env.reset(KEY, params)
    state = state.replace(target_altitude=state.target_altitude + 7, target_heading=np.float32(1))
    for cost, terms in zip(env.costs(state, params), env.terms(state, params), strict=True):
        residuals = [r for term in terms for r in term.residuals(params.tracking_exponent)]
        assert_close(np.sum(np.square(residuals)), cost)


def test_stepped_by_hand_it_beats_the_pid_and_starts_afresh_after_a_reset():
    env, params = tg.make(HEADING)
    oracle = tg.make_oracle(HEADING)

    def fly(policy, key):
        obs, state = env.reset(key, params)
        total = 0.0
        for _ in range(40):
            action = policy.step(obs, state)
            assert type(action) is np.ndarray
            obs, state, reward, *_ = env.step(key, state, action, params)
            total -= float(reward)
        return total

    first = fly(oracle, KEY)
    assert first < 0.98 * fly(tg.make_oracle(HEADING, horizon=0), KEY)
    fly(oracle, jax.random.key(1))
    assert fly(oracle, KEY) == pytest.approx(first, rel=0.01)  # it notices a new flight by itself
    oracle.reset()
    assert fly(oracle, KEY) == first
    with pytest.raises(TypeError, match="reads the env's state"):
        oracle.step(np.zeros(15))


def test_it_plans_in_calm_air_whatever_the_turbulence():
    obs, state = tg.make(HEADING)[0].reset(KEY)
    calm, rough = (tg.make_oracle(HEADING, turbulence_sigma=s).step(obs, state) for s in (0, 9))
    np.testing.assert_array_equal(calm, rough)


def test_a_zero_horizon_is_the_pid():
    obs, state = tg.make("formation", num_wingmen=3)[0].reset(KEY)
    oracle = tg.make_oracle("formation", num_wingmen=3, horizon=0)
    pid = tg.make_expert("formation", num_wingmen=3).host()
    np.testing.assert_array_equal(oracle.step(obs, state), pid(obs))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"horizon": -1}, ValueError, "horizon must be a whole number from 0 to 1000"),
        ({"iterations": 0}, ValueError, "iterations must be a whole number from 1"),
        ({"horizn": 3}, ValueError, "Unknown formation parameter 'horizn'"),
        ({"params": tg.PlaneParams3D()}, TypeError, "expects FormationParams"),
    ],
)
def test_bad_arguments_say_what_was_expected(options, error, message):
    with pytest.raises(error, match=message):
        tg.make_oracle("formation", **options)


@pytest.mark.slow
@pytest.mark.long
def test_it_flies_the_largest_team_in_wind_as_a_batch():
    overrides = {"num_wingmen": 4, "wind_x": 25.0, "initial_mass": 65000.0}
    env, params = tg.make("formation", **overrides)
    oracle, pid = (
        fly_episodes(env, params, policy, range(300, 303))
        for policy in (
            tg.make_oracle("formation", **overrides).policy,
            tg.make_expert("formation", **overrides),
        )
    )
    assert not oracle.tripped.any()
    assert np.all(oracle.costs.mean(axis=1) < 0.8 * pid.costs.mean(axis=1))
    assert np.all(np.abs(oracle.errors[:, 100:]).mean(axis=(0, 1)) < [1, 0.3, 0.3, 0.3, 0.3])
