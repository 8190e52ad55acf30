"""The Gymnasium views: one env, and a vector of them in one compiled step."""

from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from target_gym.core.batching import rows_of
from target_gym.core.camera import RENDER_METADATA
from target_gym.core.env import Info
from target_gym.errors import check_count, unknown_name
from target_gym.registry import resolve_task
from target_gym.views.driver import Driver

_MODES = {mode.value: mode for mode in (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP)}


def make_gymnasium(
    task: Any, params: Any = None, *, render_mode: str | None = None, **overrides: Any
) -> "GymnasiumView":
    """A task, by name or as an env, as a `gymnasium.Env`. The rest is as for `tg.make`."""
    return GymnasiumView(*resolve_task(task, params, overrides), render_mode)


# From this `gymnasium.make` learns that it can add the modes "rgb_array_list" and "human".
make_gymnasium.metadata = RENDER_METADATA  # type: ignore[attr-defined]


def make_vector(
    task: Any,
    num_envs: int,
    params: Any = None,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
    **overrides: Any,
) -> "VectorView":
    """A task as a `gymnasium.vector.VectorEnv`, with `NEXT_STEP` or `SAME_STEP` resets."""
    name = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
    if name not in _MODES:
        raise unknown_name("autoreset mode", name, _MODES)
    return VectorView(*resolve_task(task, params, overrides), num_envs, _MODES[name], render_mode)


class GymnasiumView(gymnasium.Env[Any, Any]):
    """It never resets by itself, so an episode's last step gives its last observation."""

    metadata = RENDER_METADATA

    def __init__(self, env: Any, params: Any, render_mode: str | None = None) -> None:
        self._driver, self.render_mode = Driver(env, params, render_mode=render_mode), render_mode
        self.observation_space = self._driver.observation_space
        self.action_space = self._driver.action_space

    @property
    def state(self) -> Any:
        return self._driver.state

    @state.setter
    def state(self, state: Any) -> None:
        self._driver.state = state

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        return self._driver.reset(seed, self.np_random, options), self._legal()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        obs, reward, terminated, truncated, info, _ = self._driver.step(action)
        return (
            obs,
            float(reward),
            bool(terminated),
            bool(truncated),
            as_python(info) | self._legal(),
        )

    def action_masks(self) -> np.ndarray:
        return self._driver.action_masks()

    def render(self) -> Any:
        return self._driver.pictures()[0] if self.render_mode else None

    def _legal(self) -> Info:
        """The mask in the form that `action_space.sample` takes."""
        if not self._driver.is_masked:
            return {}
        ends = np.cumsum(self._driver.action_space.nvec[:-1])
        return {"action_mask": tuple(np.split(self.action_masks().astype(np.int8), ends))}


class VectorView(VectorEnv[Any, Any, Any]):
    def __init__(
        self,
        env: Any,
        params: Any,
        num_envs: int,
        mode: AutoresetMode,
        render_mode: str | None = None,
    ) -> None:
        self._driver, self.render_mode = (
            Driver(env, params, num_envs, mode, render_mode),
            render_mode,
        )
        self.num_envs, self.metadata = num_envs, RENDER_METADATA | {"autoreset_mode": mode}
        self.single_observation_space = self._driver.observation_space
        self.single_action_space = self._driver.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)

    @property
    def state(self) -> Any:
        return self._driver.state

    @state.setter
    def state(self, state: Any) -> None:
        self._driver.state = state
        self._ended = self._driver.ended

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """One seed serves all the envs, and each gets its own draws from it."""
        if seed is not None:
            # Without 64-bit mode, `jax.random.key` would drop the high bits of a larger one.
            check_count("seed", seed, 0, 2**63 - 1 if jax.enable_x64.value else 2**32 - 1)
        if options and "reset_mask" in options:
            raise ValueError("reset() restarts every env, and takes no reset_mask.")
        super().reset(seed=None if seed is None else int(seed))
        self._ended = np.zeros(self.num_envs, bool)
        return self._driver.reset(seed, self.np_random, options), self._legal()

    def action_masks(self) -> np.ndarray:
        return self._driver.action_masks()

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        obs, reward, terminated, truncated, info, final_obs = self._driver.step(actions)
        restarted, self._ended = self._ended, terminated | truncated
        if final_obs is None:
            return obs, reward, terminated, truncated, _masked(info, ~restarted) | self._legal()

        # As in Gymnasium's own vectors, an episode's last info is in `final_info` alone.
        infos = _masked(info, ~self._ended)
        if self._ended.any():
            last = np.full(self.num_envs, None)
            for index in np.flatnonzero(self._ended):
                last[index] = rows_of(final_obs, index)
            infos |= _masked({"final_obs": last, "final_info": info}, self._ended)
        return obs, reward, terminated, truncated, infos | self._legal()

    def render(self) -> Any:
        return tuple(self._driver.pictures()) if self.render_mode else None

    def _legal(self) -> Info:
        masks = {"action_mask": self.action_masks()} if self._driver.is_masked else {}
        return _masked(masks, np.ones(self.num_envs, bool))


def as_python(info: Info) -> Info:
    """With Python's own numbers in place of arrays of one value."""
    return jax.tree.map(lambda leaf: leaf if np.ndim(leaf) else leaf.item(), info)


def _masked(info: Info, valid: np.ndarray) -> Info:
    """Gymnasium's layout: beside each key, `_key` says which envs have a value."""
    values = {k: _masked(v, valid) if isinstance(v, dict) else v for k, v in info.items()}
    return values | {f"_{name}": valid.copy() for name in info}
