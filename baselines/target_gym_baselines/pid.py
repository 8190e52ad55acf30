"""The PID experts of the flight tasks. They read observations only."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp

from target_gym.core.batching import vector
from target_gym.core.env import Action, Env, Observation
from target_gym.core.fusion import fused
from target_gym.core.policy import Policy
from target_gym.core.types import Scalar
from target_gym.core.wrapper import find_columns
from target_gym.flight.airframe import Controls
from target_gym.flight.autopilot import RouteGains, follow_route
from target_gym.flight.observations import FOLLOWER_LAYOUT, ROUTE_LAYOUT, TURN_RATE_INDEX, parse
from target_gym.flight.params import PlaneParams3D
from target_gym_baselines.gains import TeamGains, tuned_gains
from target_gym_baselines.wingman import WingmanGains, WingmanMemory, hold_slot


class TeamMemory(NamedTuple):
    lead_integral: Scalar
    wingmen: tuple[WingmanMemory, ...]


@dataclasses.dataclass(frozen=True)
class _Law:
    """Equal by value, so that a second expert for one task compiles nothing."""

    env: Env
    delta_t: float

    def split_observation(self, obs: Observation) -> list[Observation]:
        """Return each seat's standard columns, wherever a subclass has put them."""
        return [obs[indices] for indices in _find_inputs(self.env)]


class _HeadingLaw(_Law):
    def __call__(
        self, gains: RouteGains, memory: Scalar, obs: Observation
    ) -> tuple[Action, Scalar]:
        [obs] = self.split_observation(obs)
        controls, memory = follow_route(gains, memory, parse(ROUTE_LAYOUT, obs), 0.0, self.delta_t)
        return _action(controls), memory


class _PatrolLaw(_Law):
    def __call__(
        self, gains: WingmanGains, memory: WingmanMemory, obs: Observation
    ) -> tuple[Action, WingmanMemory]:
        [obs] = self.split_observation(obs)
        controls, memory = hold_slot(gains, memory, parse(FOLLOWER_LAYOUT, obs), self.delta_t)
        return _action(controls), memory


class _FormationLaw(_Law):
    def __call__(
        self, gains: TeamGains, memory: TeamMemory, obs: Observation
    ) -> tuple[Action, TeamMemory]:
        lead_obs, *wingman_obs = self.split_observation(obs)
        route, turn = parse(ROUTE_LAYOUT, lead_obs), lead_obs[TURN_RATE_INDEX]
        lead, integral = follow_route(gains.lead, memory.lead_integral, route, turn, self.delta_t)
        views = [parse(FOLLOWER_LAYOUT, own) for own in wingman_obs]
        flown = [
            hold_slot(gains.wingman, own_memory, view, self.delta_t)
            for own_memory, view in zip(memory.wingmen, views, strict=True)
        ]
        wingmen, memories = zip(*flown, strict=True)
        return _action(lead, *wingmen), TeamMemory(integral, memories)


def heading_pid(env: Env, params: PlaneParams3D) -> Policy | None:
    return _expert(_HeadingLaw, env, params, tuned_gains()["plane3d_heading"], jnp.zeros(()))


def patrol_pid(env: Env, params: PlaneParams3D) -> Policy | None:
    """The law and the gains of a wingman in `formation`."""
    return _expert(_PatrolLaw, env, params, tuned_gains()["formation"].wingman, _blank_memory())


def formation_pid(env: Env, params: PlaneParams3D) -> Policy | None:
    """Each aircraft is flown from its own seat's observation alone."""
    memory = TeamMemory(jnp.zeros(()), tuple(_blank_memory() for _ in env.seats[1:]))
    return _expert(_FormationLaw, env, params, tuned_gains()["formation"], memory)


def _expert(law: Any, env: Env, params: PlaneParams3D, gains: Any, memory: Any) -> Policy | None:
    has_inputs = all(indices is not None for indices in _find_inputs(env))
    if not has_inputs or env.num_actions != len(Controls._fields) * len(env.feature_maps):
        return None  # a subclass has changed what the laws read or write
    return Policy(
        params=gains,
        init_state=memory,
        apply_fn=law(env, float(params.delta_t)),
        observation_size=len(env.observation_columns),
    )


def _find_inputs(env: Env) -> list[Any]:
    maps = env.feature_maps.values()
    return [find_columns(features.columns, env.observation_columns) for features in maps]


def _action(*seats: Controls) -> Action:
    return vector([control for controls in seats for control in fused(controls)])


def _blank_memory() -> WingmanMemory:
    blank = WingmanMemory._make(jnp.zeros(()) for _ in WingmanMemory._fields)
    return blank._replace(last_slot_back=jnp.full((), 1e9, float))  # unlike any slot, even abreast
