import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import lsq_linear

from target_gym_baselines import ilqr

MOTION, PUSH = np.array([[1.0, 1.0], [0.0, 1.0]]), np.array([0.5, 1.0])
STEPS, WEIGHT = 12, 0.5


def step(state, action):
    moved = MOTION @ state + PUSH * action[0]
    return moved, moved[:1]


def test_it_finds_the_bounded_least_squares_solution(float64):
    start = np.array([12.0, 0.0])
    problem = ilqr.Problem(step, lambda state: state, jnp.add, WEIGHT)
    idle = jnp.zeros((STEPS, 1))
    plan = ilqr.Stage(jnp.tile(start, (STEPS, 1)), idle, idle, jnp.zeros((STEPS, 1, 2)))
    plan = jax.lax.fori_loop(0, 200, lambda _, plan: ilqr.improve(problem, plan), plan)

    # A push at step s has moved the cart t - s + 0.5 by the end of step t.
    lag = np.subtract.outer(np.arange(STEPS), np.arange(STEPS))
    effects = np.vstack([np.where(lag >= 0, lag + 0.5, 0), np.sqrt(WEIGHT) * np.eye(STEPS)])
    wanted = np.r_[np.full(STEPS, -start[0]), np.zeros(STEPS)]
    expected = lsq_linear(effects, wanted, (-0.9999, 0.9999), method="bvls").x
    assert np.sum(np.abs(expected) > 0.999) >= 3
    # The 1e-4 of room left at each bound limits the accuracy of the other actions.
    np.testing.assert_allclose(plan.action[:, 0], expected, atol=1e-3)
