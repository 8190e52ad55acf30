"""Iterative LQR for a sum of squares, with actions between -1 and 1.

Each iteration is a damped Gauss-Newton step, found by a Riccati sweep, and a line search that
flies the sweep's own feedback.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float

from target_gym.core.env import Action
from target_gym.core.types import Scalar

Coordinates = Float[Array, " coordinates"]
Residuals = Float[Array, " residuals"]

_LIMIT = 1 - 1e-4  # on the bound itself, a clipped action has only half its derivative
_STEP_SIZES = (0.0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 1.0)
_DAMPING = 3.0  # cost per squared change of an action in one iteration


class Problem(NamedTuple):
    """What to minimise: the squared residuals of every step, plus the price of corrections."""

    step: Callable[[Any, Action], tuple[Any, Residuals]]
    coordinates: Callable[[Any], Coordinates]  # all of a state that actions can change
    displaced: Callable[[Any, Coordinates], Any]
    correction_weight: float


class Stage(NamedTuple):
    """One step of a plan, or all of them along a first axis."""

    state: Any
    action: Action
    uncorrected: Action  # what the action is a correction to
    gain: Float[Array, "action coordinates"]

    def action_at(self, problem: Problem, state: Any) -> Action:
        """The action for a state that has strayed from the plan."""
        strayed = problem.coordinates(state) - problem.coordinates(self.state)
        return self.action + self.gain @ strayed


class _Linear(NamedTuple):
    """One step to first order in its inputs: the coordinates, then the action."""

    motion: Float[Array, "coordinates inputs"]
    slopes: Float[Array, "residuals inputs"]
    residuals: Residuals


def bounded(action: Action) -> Action:
    return jnp.clip(action, -_LIMIT, _LIMIT)


def improve(problem: Problem, plan: Stage) -> Stage:
    """One iteration, on a plan whose states follow from its actions. The cost never rises."""
    linear = jax.vmap(partial(_linearise, problem))(plan.state, plan.action)
    changes, gains = _sweep(problem, plan, linear)

    def attempt(size: Scalar) -> tuple[Stage, Scalar]:
        def step(state: Any, planned: tuple[Stage, Action]) -> tuple[Any, tuple[Stage, Scalar]]:
            stage, change = planned
            action = bounded(stage.action_at(problem, state) + size * change)
            moved, residuals = problem.step(state, action)
            correction = action - stage.uncorrected
            cost = jnp.sum(residuals**2) + problem.correction_weight * jnp.sum(correction**2)
            return moved, (stage._replace(state=state, action=action), cost)

        start = jax.tree.map(lambda leaf: leaf[0], plan.state)
        flown, costs = lax.scan(step, start, (plan._replace(gain=gains), changes))[1]
        return flown, jnp.nan_to_num(costs.sum(), nan=jnp.inf)

    attempts, costs = jax.vmap(attempt)(jnp.array(_STEP_SIZES))
    return jax.tree.map(lambda leaf: leaf[jnp.argmin(costs)], attempts)


def _linearise(problem: Problem, state: Any, action: Action) -> _Linear:
    size = len(problem.coordinates(state))

    def nudged(inputs: Array) -> tuple[tuple[Coordinates, Residuals], Residuals]:
        start = problem.displaced(state, inputs[:size])
        moved, residuals = problem.step(start, action + inputs[size:])
        return (problem.coordinates(moved), residuals), residuals

    (motion, slopes), residuals = jax.jacfwd(nudged, has_aux=True)(jnp.zeros(size + len(action)))
    return _Linear(motion, slopes, residuals)


def _sweep(problem: Problem, plan: Stage, linear: _Linear) -> tuple[Array, Array]:
    """For each step, the best change of action, and how it varies with the state."""
    size, weight = linear.motion.shape[1], problem.correction_weight

    def back(value: tuple[Array, Array], step: tuple) -> tuple[tuple, tuple]:
        (slope, curvature), (action, uncorrected, (motion, slopes, residuals)) = value, step
        q = slopes.T @ residuals + motion.T @ slope
        qq = slopes.T @ slopes + motion.T @ curvature @ motion
        q_u, q_ux = q[size:] + weight * (action - uncorrected), qq[size:, :size]
        # An action stiffens as it nears the bound that it is pushed towards (Coleman and Li, 1996).
        stiffness = jnp.abs(q_u) / (1 + action * jnp.sign(q_u))
        q_uu = qq[size:, size:] + jnp.diag(weight + _DAMPING + stiffness)

        solution = -cho_solve(cho_factor(q_uu), jnp.column_stack([q_u, q_ux]))
        change, gain = solution[:, 0], solution[:, 1:]
        curvature = qq[:size, :size] + q_ux.T @ gain
        return (q[:size] + q_ux.T @ change, (curvature + curvature.T) / 2), (change, gain)

    last = jnp.zeros(size), jnp.zeros((size, size))
    steps = lax.scan(back, last, (plan.action, plan.uncorrected, linear), reverse=True)[1]
    # A sweep that rounding has broken leaves the plan as it is.
    return jax.tree.map(lambda x: jnp.where(jnp.isfinite(x), x, 0.0), steps)
