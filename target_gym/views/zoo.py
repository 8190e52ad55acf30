"""The PettingZoo view: a task's one step, with a seat for each agent."""

from typing import Any

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from target_gym.core.env import Env, Info, checked_action
from target_gym.core.seats import Indices
from target_gym.views.gym import GymnasiumView
from target_gym.views.tasks import in_seat_order, seats_of

PerAgent = dict[str, Any]


class PettingZooView(ParallelEnv):
    """Every agent gets its team's reward, and they all finish together."""

    def __init__(self, env: Env, params: Any, render_mode: str | None = None) -> None:
        self._seats, self._joint = seats_of(env), GymnasiumView(env, params, render_mode)
        self._rewards = env.seat_rewards
        self.metadata, self.render_mode = self._joint.metadata | {"name": env.name}, render_mode
        self.possible_agents = [seat.name for seat in self._seats]
        self.agents: list[str] = []
        self._columns = dict(zip(self.possible_agents, env.seat_columns, strict=True))
        self.state_space, actions = self._joint.observation_space, self._joint.action_space
        self.observation_spaces = {
            agent: _share(self.state_space, indices) for agent, indices in self._columns.items()
        }
        self.action_spaces = {seat.name: _share(actions, seat.action) for seat in self._seats}
        self._obs: np.ndarray | None = None

    def observation_space(self, agent: str) -> gymnasium.spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.spaces.Space[Any]:
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        """The joint observation, for a central critic."""
        if self._obs is None:
            raise gymnasium.error.ResetNeeded("There is no state before reset().")
        return self._obs.copy()

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[PerAgent, PerAgent]:
        # PettingZoo's own API test passes a placeholder under this key.
        overrides = {name: value for name, value in (options or {}).items() if name != "options"}
        obs, info = self._joint.reset(seed=seed, options=overrides)
        self.agents = list(self.possible_agents)
        return self._divided(obs), self._infos(info)

    def step(self, actions: PerAgent) -> tuple[PerAgent, PerAgent, PerAgent, PerAgent, PerAgent]:
        if not self.agents:
            raise gymnasium.error.ResetNeeded("No agent is left: call reset() before step().")
        pairs = zip(self.agents, in_seat_order(actions, self.agents), strict=True)
        joint = [checked_action(own, self.action_spaces[agent], agent, np) for agent, own in pairs]
        obs, reward, terminated, truncated, info = self._joint.step(np.concatenate(joint))
        agents, self.agents = self.agents, [] if terminated or truncated else self.agents
        return (
            self._divided(obs),
            self._rewards(reward, info),
            dict.fromkeys(agents, terminated),
            dict.fromkeys(agents, truncated),
            self._infos(info),
        )

    def render(self) -> Any:
        return self._joint.render()

    def _infos(self, info: Info) -> PerAgent:
        if "action_mask" not in info:
            return {seat.name: dict(info) for seat in self._seats}
        return {s.name: info | {"action_mask": info["action_mask"][s.action]} for s in self._seats}

    def _divided(self, obs: np.ndarray) -> PerAgent:
        self._obs = obs
        return {agent: obs[indices].copy() for agent, indices in self._columns.items()}


def _share(joint: Any, part: Indices) -> Any:
    if isinstance(joint, gymnasium.spaces.MultiDiscrete):
        return gymnasium.spaces.MultiDiscrete(joint.nvec[part])
    return gymnasium.spaces.Box(joint.low[part], joint.high[part], dtype=joint.dtype)
