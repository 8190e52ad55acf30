"""The oracle: it reads the true state, and plans corrections to the PID through calm air."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from target_gym import registry
from target_gym.core.batching import vector
from target_gym.core.env import Action, Observation, get_scored_reward
from target_gym.core.inspection import require_task
from target_gym.core.policy import HostPolicy, Policy
from target_gym.core.types import Flag
from target_gym.errors import check_count
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.params import PlaneParams3D
from target_gym.flight.task import FlightTask
from target_gym.flight.team_state import TeamState
from target_gym_baselines import ilqr

MAX_HORIZON = 1000
MAX_ITERATIONS = 1000

_FIRST_PLAN_EFFORT = 15  # times the iterations of any later step
_CORRECTION_WEIGHT = 0.1  # speed is free, so without this it drifts towards the stall
_WARY_WITHIN_M = 10.0  # of any limit that trips
_WARINESS_PER_M = 10.0
_ADDED_COST_FLOOR = 1.0  # keeps the slope of the square root finite
_STALE_BEYOND = 20.0  # metres, or m/s, off the plan: further than a gust carries in one step
_STEERED = tuple(field.name for field in dataclasses.fields(Aircraft) if field.name != "fuel")


class Memory(NamedTuple):
    feedback: Any
    plan: ilqr.Stage  # from the coming step on; its last stage is filler, and never flown
    planned: Flag


def make_oracle(
    name: Any,
    params: PlaneParams3D | None = None,
    *,
    horizon: int = 30,
    iterations: int = 2,
    **overrides: Any,
) -> HostPolicy:
    """A planner for a flight task. Call `step(obs, state)` each step, and `reset()` each episode.

    Args:
        name: A task's name, or an env.
        params: The parameters that it plans with; by default, the scored ones.
        horizon: How many steps it looks ahead. With 0 it is the PID alone.
        iterations: How many times it improves its plan on each step.
        overrides: Sizes and parameters, as for `make`.
    """
    check_count("horizon", horizon, 0, MAX_HORIZON)
    check_count("iterations", iterations, 1, MAX_ITERATIONS)
    env, params = registry.resolve_task(name, params, overrides)
    require_task(env, "The oracle")
    if (oracle := env.make_oracle(params, horizon, iterations)) is None:
        raise ValueError(
            f"Task {env.name!r} has no oracle: only flight tasks with their own actions do."
        )
    return oracle.host()


def make_flight_oracle(env: Any, params: Any, horizon: int, iterations: int) -> Policy | None:
    """Return the planner for a flight task, or for a wrapper that keeps its state and actions."""
    feedback = env.make_expert(params)
    if feedback is None or horizon == 0:
        return feedback

    state = jax.eval_shape(env.reset, jax.random.key(0), params)[1]
    action = jnp.zeros(env.num_actions)
    gain = jnp.zeros((env.num_actions, len(jax.eval_shape(_coordinates, state))))
    stage = ilqr.Stage(state, action, action, gain)
    blank = jax.tree.map(lambda leaf: jnp.zeros((horizon, *leaf.shape), leaf.dtype), stage)
    return Policy(
        params=(params.replace(turbulence_sigma=0.0), feedback, iterations),
        init_state=Memory(feedback.init_state, blank, jnp.array(False)),
        apply_fn=_Planner(env),
        observation_size=len(env.observation_columns),
        reads_state=True,
    )


@dataclasses.dataclass(frozen=True)
class _Planner:
    env: Any  # a flight task, or a wrapper of one

    def __call__(
        self, settings: tuple, memory: Memory, obs: Observation, state: Any
    ) -> tuple[Action, Memory]:
        params, feedback, iterations = settings
        state, problem = self.env.conformed(state, params), self._problem(params)
        horizon = len(memory.plan.action)
        # After a trip or a reset, the old plan is for another flight.
        strayed = _coordinates(state) - jax.vmap(_coordinates)(memory.plan.state)[0]
        usable = memory.planned & (jnp.max(jnp.abs(strayed)) < _STALE_BEYOND)

        def replay(carry: tuple, old: tuple[ilqr.Stage, Flag]) -> tuple[tuple, tuple]:
            (state, feedback_memory), (stage, kept) = carry, old
            obs = self.env.view(state, params)
            own, feedback_memory = feedback.act(feedback_memory, obs, state)
            action = ilqr.bounded(jnp.where(kept, stage.action_at(problem, state), own))
            stage = stage._replace(state=state, action=action, uncorrected=own)
            return (problem.step(state, action)[0], feedback_memory), (stage, feedback_memory)

        kept = usable & (jnp.arange(horizon) < horizon - 1)
        with jax.default_matmul_precision("highest"):
            plan, memories = lax.scan(replay, (state, memory.feedback), (memory.plan, kept))[1]
            effort = jnp.where(usable, iterations, _FIRST_PLAN_EFFORT * iterations)
            plan = lax.fori_loop(0, effort, lambda _, plan: ilqr.improve(problem, plan), plan)

        rest = jax.tree.map(lambda leaf: jnp.roll(leaf, -1, axis=0), plan)
        feedback_memory = jax.tree.map(lambda leaf: leaf[0], memories)
        return plan.action[0], Memory(feedback_memory, rest, jnp.array(horizon > 1))

    def _problem(self, params: PlaneParams3D) -> ilqr.Problem:
        def step(state: Any, action: Action) -> tuple[Any, ilqr.Residuals]:
            # `params` has no turbulence, so the key has no effect and the gust only decays.
            outcome = self.env.transition(jax.random.key(0), state, action, params)
            moved = outcome.state
            terms = [term for seat in self.env.terms(moved, params) for term in seat]
            residuals = [r for term in terms for r in term.residuals(params.tracking_exponent)]
            if type(self.env).advance is not FlightTask.advance:
                added_cost = -get_scored_reward(outcome.reward, outcome.info) - sum(
                    self.env.costs(moved, params)
                )
                added_cost = jnp.where(outcome.info["tripped"], 0.0, jnp.maximum(added_cost, 0.0))
                residuals.append(jnp.sqrt(added_cost + _ADDED_COST_FLOOR))
            # The charge for a trip has no slope to follow, so a ramp stands before it.
            danger = jnp.maximum(_WARY_WITHIN_M - self.env.margin(state, moved, params), 0.0)
            return moved, vector([*residuals, _WARINESS_PER_M * danger])

        return ilqr.Problem(step, _coordinates, _displaced, _CORRECTION_WEIGHT)


def _fleet(state: Any) -> tuple[Aircraft, ...]:
    return state.fleet if isinstance(state, TeamState) else (state,)


def _coordinates(state: Any) -> ilqr.Coordinates:
    return vector([getattr(aircraft, name) for aircraft in _fleet(state) for name in _STEERED])


def _displaced(state: Any, by: ilqr.Coordinates) -> Any:
    shifts = iter(by)
    fleet = tuple(
        aircraft.replace(**{name: getattr(aircraft, name) + next(shifts) for name in _STEERED})
        for aircraft in _fleet(state)
    )
    return state.replace(fleet=fleet) if isinstance(state, TeamState) else fleet[0]
