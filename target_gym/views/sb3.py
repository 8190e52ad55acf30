"""The Stable-Baselines3 view: its own `VecEnv`, with every env in one compiled step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from target_gym.core.batching import rows_of
from target_gym.core.camera import RENDER_METADATA
from target_gym.core.env import Info
from target_gym.views.driver import Driver


class Sb3View(VecEnv):
    """There are no separate envs inside, so an attribute of one is this object's."""

    def __init__(self, env: Any, params: Any, num_envs: int, render_mode: str | None) -> None:
        self._driver = Driver(env, params, num_envs, AutoresetMode.SAME_STEP, render_mode)
        self.render_mode, self._has_deadline = render_mode, getattr(env, "has_deadline", False)
        self._draws, self._actions = np.random.default_rng(), None
        super().__init__(num_envs, self._driver.observation_space, self._driver.action_space)
        self.metadata = dict(RENDER_METADATA)

    def reset(self) -> Any:
        if (seed := self._seeds[0]) is not None:
            self._draws = np.random.default_rng(seed)
        options, *others = self._options
        if any(other != options for other in others):
            raise ValueError("Every env must have the same options, since they share their params.")
        self._reset_seeds()
        self._reset_options()
        return self._driver.reset(seed, self._draws, options)

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[Info]]:
        obs, reward, terminated, truncated, info, final_obs = self._driver.step(self._actions)
        is_cut_off = truncated & ~terminated & (not self._has_deadline)  # where SB3 bootstraps
        infos = _by_env(info | {"TimeLimit.truncated": is_cut_off}, self.num_envs)
        for index in np.flatnonzero(terminated | truncated):
            infos[index]["terminal_observation"] = rows_of(final_obs, index)
        return obs, reward, terminated | truncated, infos

    def get_images(self) -> Sequence[np.ndarray]:
        return self._driver.pictures()

    def close(self) -> None:
        """It holds nothing but arrays."""

    def action_masks(self) -> np.ndarray:
        return self._driver.action_masks()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(f"Cannot set {attr_name!r}: give a task its params in tg.make_sb3.")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        if method_name == "action_masks":  # as sb3-contrib's MaskablePPO asks for them
            return list(self.action_masks()[list(self._get_indices(indices))])
        raise AttributeError(f"Cannot call {method_name!r}: there are no separate envs inside.")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> Sequence[bool]:
        return [False for _ in self._get_indices(indices)]


def _by_env(info: Info, num_envs: int) -> list[Info]:
    def column(values: Any) -> Any:
        if isinstance(values, dict):
            return _by_env(values, num_envs)
        return values.tolist() if values.ndim == 1 else values

    columns = {name: column(values) for name, values in info.items()}
    return [{name: values[index] for name, values in columns.items()} for index in range(num_envs)]
