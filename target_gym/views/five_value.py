"""gymnax's older step of five values, which rejax and PureJaxRL unpack."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from gymnax.environments import spaces
from jaxtyping import PRNGKeyArray

from target_gym.core.env import Info, checked_action
from target_gym.core.inspection import has_masks
from target_gym.core.types import Flag, Scalar
from target_gym.registry import resolve_task
from target_gym.views.stepping import compute_action_mask


def make_five_value(task: Any, params: Any = None, **overrides: Any) -> tuple["FiveValueView", Any]:
    """A task, by name or as an env, as `(env, params)`. The rest is as for `tg.make`."""
    env, params = resolve_task(task, params, overrides)
    return FiveValueView(env, params), params


@dataclasses.dataclass(frozen=True, eq=False)
class FiveValueView:
    """`env` with one flag for both endings. `info` still tells them apart.

    These trainers know neither masks nor several choices at once. So a discrete action is given
    here as a score for each choice, and the best legal ones are taken.
    """

    env: Any
    default_params: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":  # a copy is asked before it has any field
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def num_actions(self) -> int:
        return self.action_space().shape[0] if has_masks(self.env) else self.env.num_actions

    def action_space(self, params: Any = None) -> Any:
        space = self.env.action_space(self.default_params if params is None else params)
        return (
            spaces.Box(-1.0, 1.0, (sum(space.counts),), jnp.float32)
            if has_masks(self.env)
            else space
        )

    def render(self, state: Any, params: Any = None) -> Any:
        return self.env.render(state, self.default_params if params is None else params)

    def reset(self, key: PRNGKeyArray, params: Any = None) -> tuple[Any, Any]:
        return self.env.reset(key, self.default_params if params is None else params)

    def step(
        self, key: PRNGKeyArray, state: Any, action: Any, params: Any = None
    ) -> tuple[Any, Any, Scalar, Flag, Info]:
        params = self.default_params if params is None else params
        if has_masks(self.env):
            scores = checked_action(action, self.action_space(params), self.env.name)
            mask = compute_action_mask(self.env, None, state, params)
            action = self.env.action_space(params).best(scores, mask)
        obs, state, reward, terminated, truncated, info = self.env.step(key, state, action, params)
        return obs, state, reward, terminated | truncated, info
