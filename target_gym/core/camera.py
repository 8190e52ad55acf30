"""`render()` for the stateful interfaces."""

from typing import Any

from target_gym.core.types import Pixels

RENDER_METADATA = {"render_modes": ["rgb_array"], "render_fps": 20}


def checked_render_mode(mode: str | None) -> str | None:
    """Stable-Baselines3 asks for a mode, and on a `TypeError` asks again without one."""
    if mode not in (None, "rgb_array"):
        raise TypeError(f"render_mode must be None or 'rgb_array', got {mode!r}.")
    return mode


class Camera:
    """Its trails are of the states that it has drawn, so a step never pays for them."""

    def __init__(self, scene: Any) -> None:
        self._scene, self._moment = scene, None

    def picture(self, state: Any, moment: Any) -> Pixels:
        """`moment` tells a new state from the last one."""
        if moment != self._moment:
            self._scene.add(state)
            self._moment = moment
        return self._scene.picture(len(self._scene.times) - 1)
