"""The JaxMARL view: a task's one step, with observations and actions divided among its seats."""

import contextlib
import io
import math
import sys
from collections.abc import Mapping
from functools import partial, reduce
from itertools import accumulate
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from target_gym.core import choices
from target_gym.core.batching import select
from target_gym.core.choices import ActionMask
from target_gym.core.env import Env, Info, Observation, Seat, checked_action
from target_gym.core.params import Params
from target_gym.core.seats import Indices, count_columns
from target_gym.core.types import Pixels
from target_gym.flight.formation import Formation
from target_gym.flight.integrate import SCORED_METHOD
from target_gym.flight.params import FormationParams
from target_gym.registry import resolve_task
from target_gym.views.stepping import compute_action_mask, step_without_reset
from target_gym.views.tasks import in_seat_order, seats_of

# Importing jaxmarl prints, and midway points both streams at the process's originals.
with (
    contextlib.redirect_stdout(io.StringIO()) as _swallowed,
    contextlib.redirect_stderr(sys.stderr),
    mock.patch.object(sys, "__stdout__", _swallowed),
):
    from jaxmarl.environments.multi_agent_env import MultiAgentEnv
    from jaxmarl.environments.spaces import Box, Discrete, MultiDiscrete

PerAgent = dict[str, Array]
Actions = Mapping[str, ArrayLike]
Transition = tuple[PerAgent, Any, PerAgent, PerAgent, Info]

_MOST_JOINED = 2**24  # choices of a seat, as one `Discrete`


def make_marl(
    task: Any, params: Any = None, *, padded: bool = False, **overrides: Any
) -> "MultiAgentView":
    """A task, by name or as an env, as a JaxMARL environment. The rest is as for `tg.make`."""
    return (PaddedView if padded else MultiAgentView)(*resolve_task(task, params, overrides))


class MultiAgentView(MultiAgentEnv):
    """`env` as a JaxMARL environment. Every agent gets its team's reward and the same done.

    `params` become the defaults, because JaxMARL's wrappers and trainers never pass any.
    """

    def __init__(self, env: Env, params: Params | None = None) -> None:
        super().__init__(len(seats_of(env)))
        self.env = env
        self.default_params = env.checked_params(params)
        self.agents = [seat.name for seat in env.seats]
        observations = env.observation_space(self.default_params)
        actions = env.action_space(self.default_params)
        for seat, indices in zip(env.seats, env.seat_columns, strict=True):
            self.observation_spaces[seat.name] = _share(observations, indices)
            self.action_spaces[seat.name] = self._action_space(actions, seat)

    @property
    def name(self) -> str:
        return self.env.name

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        seats = self.env.seats
        return {seat.role: [s.name for s in seats if s.role == seat.role] for seat in seats}

    def get_obs(self, state: Any, params: Params | None = None) -> PerAgent:
        return self._divided(self.env, _observe_state(self.env, state, self._params(params)))

    def get_avail_actions(self, state: Any, params: Params | None = None) -> PerAgent:
        if not self.env.is_discrete:
            return {name: jnp.ones(space.shape, bool) for name, space in self.action_spaces.items()}
        mask = compute_action_mask(self.env, None, state, self._params(params))
        joint = self.env.action_space(self._params(params))
        return {
            seat.name: self._available(mask[joint.share(seat.action)], joint.counts[seat.action])
            for seat in self.env.seats
        }

    def reset(self, key: PRNGKeyArray, params: Params | None = None) -> tuple[PerAgent, Any]:
        obs, state = self.env.reset(key, self._params(params))
        return self._divided(self.env, obs), state

    def step_env(
        self, key: PRNGKeyArray, state: Any, actions: Actions, params: Params | None = None
    ) -> Transition:
        """One step as `(obs, state, rewards, dones, info)`. It never starts a new episode."""
        return _step_env(
            type(self),
            self.env,
            key,
            state,
            in_seat_order(actions, self.agents),
            self._params(params),
        )

    def step(
        self,
        key: PRNGKeyArray,
        state: Any,
        actions: Actions,
        params: Any = None,
        *,
        reset_state: Any = None,
    ) -> Transition:
        """One step. When done, it starts a new episode, from `reset_state` if there is one."""
        if isinstance(params, type(state)):  # JaxMARL passes `reset_state` in fourth place
            params, reset_state = None, params
        ordered = in_seat_order(actions, self.agents)
        return _step(type(self), self.env, key, state, ordered, self._params(params), reset_state)

    def render(self, state: Any, params: Params | None = None) -> Pixels:
        return self.env.render(state, self._params(params))

    def _params(self, params: Params | None) -> Params:
        return self.default_params if params is None else self.env.checked_params(params)

    @staticmethod
    def _divided(env: Env, obs: Observation) -> PerAgent:
        return {seat.name: obs[own] for seat, own in zip(env.seats, env.seat_columns, strict=True)}

    @staticmethod
    def _reported(agents: list[str], info: Info) -> Info:
        return info

    @staticmethod
    def _action_space(joint: Any, seat: Seat) -> Any:
        if isinstance(joint, choices.MultiDiscrete):
            return MultiDiscrete(joint.counts[seat.action])
        return _share(joint, seat.action)

    @staticmethod
    def _available(mask: ActionMask, counts: tuple[int, ...]) -> Array:
        return mask

    @staticmethod
    def _values(joint: Any, seat: Seat, action: Array) -> Array:
        """A seat's share of the joint action."""
        return action


class PaddedView(MultiAgentView):
    """The form that JaxMARL's stock IPPO and MAPPO scripts take.

    Observations are padded with zeros to one size, and end in a one-hot id. `obs["world_state"]`
    is the joint observation for each agent. Every leaf of `info` has one value for each agent.
    An agent's discrete choices are one `Discrete`, in which the last changes fastest.
    """

    def __init__(self, env: Env, params: Params | None = None) -> None:
        super().__init__(env, params)
        if env.is_discrete and max(space.n for space in self.action_spaces.values()) > _MOST_JOINED:
            raise ValueError(f"{env.name}'s actions have too many combinations for padded=True.")
        widest = max(map(count_columns, env.seat_columns))
        padded = _share(
            env.observation_space(self.default_params), slice(0, widest + self.num_agents)
        )
        self.observation_spaces.update(dict.fromkeys(self.agents, padded))

    def world_state_size(self) -> int:
        return len(self.env.observation_columns)

    @staticmethod
    def _divided(env: Env, obs: Observation) -> PerAgent:
        shares, count = MultiAgentView._divided(env, obs), len(env.seats)
        widest, ids = max(map(len, shares.values())), jnp.eye(count, dtype=obs.dtype)
        padded = {
            agent: jnp.concatenate([jnp.pad(share, (0, widest - len(share))), id])
            for (agent, share), id in zip(shares.items(), ids, strict=True)
        }
        return padded | {"world_state": jnp.tile(obs, (count, 1))}

    @staticmethod
    def _reported(agents: list[str], info: Info) -> Info:
        """Stock scripts reshape each leaf to one number an agent, and fail on anything else."""
        reported = {}
        for name, value in info.items():
            by_agent = isinstance(value, dict) and set(value) == set(agents)
            values = [value[agent] if by_agent else value for agent in agents]
            if name == "seat_rewards" and not by_agent:
                values = list(value)
            if not any(isinstance(own, dict) or jnp.ndim(own) for own in values):
                reported[name] = jnp.stack(values)
        return reported

    @staticmethod
    def _action_space(joint: Any, seat: Seat) -> Any:
        if isinstance(joint, choices.MultiDiscrete):
            return Discrete(math.prod(joint.counts[seat.action]))
        return MultiAgentView._action_space(joint, seat)

    @staticmethod
    def _available(mask: ActionMask, counts: tuple[int, ...]) -> Array:
        each = jnp.split(mask, list(accumulate(counts[:-1])))
        return reduce(lambda first, second: (first[:, None] & second).ravel(), each)

    @staticmethod
    def _values(joint: Any, seat: Seat, action: Array) -> Array:
        if not isinstance(joint, choices.MultiDiscrete):
            return action
        return choices.MultiDiscrete(joint.counts[seat.action]).unravel_action(action)


class FormationMARL(MultiAgentView):
    """`formation` with one agent per aircraft: "lead", "wingman_0", "wingman_1" and so on."""

    def __init__(
        self,
        num_wingmen: int = 2,
        *,
        integration_method: str = SCORED_METHOD,
        params: FormationParams | None = None,
    ) -> None:
        super().__init__(Formation(num_wingmen, integration_method=integration_method), params)


@partial(jax.jit, static_argnums=(0, 1))
def _step_env(
    view: type[MultiAgentView],
    env: Env,
    key: PRNGKeyArray,
    state: Any,
    actions: list[ArrayLike],
    params: Params,
) -> Transition:
    obs, state, reward, terminated, truncated, info = step_without_reset(
        env, key, state, _joined(view, env, actions), params
    )
    info |= {"terminated": terminated, "truncated": truncated}
    return _for_agents(view, env, obs, state, reward, info)


@partial(jax.jit, static_argnums=(0, 1))
def _step(
    view: type[MultiAgentView],
    env: Env,
    key: PRNGKeyArray,
    state: Any,
    actions: list[ArrayLike],
    params: Params,
    reset: Any,
) -> Transition:
    obs, state, reward, terminated, truncated, info = env.step(
        key, state, _joined(view, env, actions), params
    )
    if reset is not None:
        state = select(terminated | truncated, reset, state)
        obs = _observe_state(env, state, params)
    info["final_observation"] = view._divided(env, info["final_observation"])
    return _for_agents(view, env, obs, state, reward, info)


def _for_agents(
    view: type[MultiAgentView], env: Env, obs: Observation, state: Any, reward: Array, info: Info
) -> Transition:
    agents = [seat.name for seat in env.seats]
    dones = dict.fromkeys([*agents, "__all__"], info["terminated"] | info["truncated"])
    rewards = env.seat_rewards(reward, info)
    return view._divided(env, obs), state, rewards, dones, view._reported(agents, info)


def _joined(view: type[MultiAgentView], env: Env, actions: list[ArrayLike]) -> Array:
    joint = env.action_space(env.default_params)

    def values(seat: Seat, action: ArrayLike) -> Array:
        checked = checked_action(action, view._action_space(joint, seat), seat.name)
        return view._values(joint, seat, checked)

    return jnp.concatenate(list(map(values, env.seats, actions)))


def _observe_state(env: Any, state: Any, params: Params) -> Observation:
    if not isinstance(env, Env) and not hasattr(type(env), "get_obs"):
        raise TypeError(
            f"{type(env).__name__} has no get_obs, and the wrapped task's would bypass it."
        )
    return env.get_obs(state, params)


def _share(joint: Any, part: Indices) -> Box:
    return Box(joint.low, joint.high, (count_columns(part),), joint.dtype)
