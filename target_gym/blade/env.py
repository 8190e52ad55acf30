"""BLADE's Gymnasium env, registered as `target_gym/BLADE-v0`."""

import copy
import os
import pkgutil
import string
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium

from target_gym.blade import json_text
from target_gym.blade.game import Game
from target_gym.blade.order_text import MOST_CHARACTERS
from target_gym.blade.recording import file_name
from target_gym.blade.scenario import Scenario
from target_gym.blade.simulation import MOST_SEED
from target_gym.core.camera import RENDER_METADATA, Camera
from target_gym.files import replacing
from target_gym.forking import validate_process

_SCENE = "target_gym.viewer.map_scene:MapScene"
_PLAYERS: weakref.WeakValueDictionary[int, "BLADE"] = weakref.WeakValueDictionary()  # by game


class ScenarioSpace(gymnasium.Space[Scenario]):
    """Every scenario."""

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> Scenario:
        """The empty scenario, since there is no distribution over them."""
        return Scenario()

    def contains(self, x: Any) -> bool:
        return isinstance(x, Scenario)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScenarioSpace)

    def __repr__(self) -> str:
        return "ScenarioSpace()"


class BLADE(gymnasium.Env[Any, Any]):
    """A step is the action hook, the tick, and the reward, termination and observation hooks."""

    metadata = RENDER_METADATA

    def __init__(
        self,
        render_mode: str | None = None,
        game: Game | None = None,
        observation_space: gymnasium.Space[Any] | None = None,
        action_space: gymnasium.Space[Any] | None = None,
        action_transform_fnc: Callable[[Scenario, Any], Any] | None = None,
        observation_filter_fnc: Callable[[Scenario], Any] | None = None,
        reward_filter_fnc: Callable[[Scenario], float] | None = None,
        termination_filter_fnc: Callable[[Scenario], bool] | None = None,
    ) -> None:
        self.render_mode = render_mode
        self.game = Game() if game is None else game
        orders = gymnasium.spaces.Text(MOST_CHARACTERS, min_length=0, charset=string.printable)
        self.action_space = orders if action_space is None else action_space
        self.observation_space = ScenarioSpace() if observation_space is None else observation_space
        self.action_transform_fnc = action_transform_fnc
        self.observation_filter_fnc = observation_filter_fnc
        self.reward_filter_fnc = reward_filter_fnc
        self.termination_filter_fnc = termination_filter_fnc
        self._seeded = False
        self._camera: Camera | None = None
        self._drawn: tuple[Any, float] = (None, 0)  # which scenario, and at what time
        self._take_game()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """The first episode has the game's seed, and each later one a new seed, unless given."""
        validate_process()
        if options:
            raise ValueError(f"BLADE's reset takes no options, got {list(options)}.")
        if seed is None and not self._seeded:
            seed = self.game.seed
        super().reset(seed=seed)
        self._seeded, self._camera = True, None
        in_range = seed is not None and seed <= MOST_SEED
        self.game.reset(seed if in_range else int(self.np_random.integers(MOST_SEED + 1)))
        return self._observe(self.game.current_scenario), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.action_transform_fnc:
            action = self.action_transform_fnc(self.game.current_scenario, action)
        scenario, reward, terminated, truncated, info = self.game.step(action)
        if self.reward_filter_fnc:
            reward = self.reward_filter_fnc(scenario)
        if self.termination_filter_fnc:
            terminated = self.termination_filter_fnc(scenario)
        return self._observe(scenario), reward, terminated, truncated, info

    def render(self) -> Any:
        """The map, if `render_mode` is "rgb_array"."""
        if self.render_mode != "rgb_array":
            return None
        scenario, loaded = self.game.current_scenario, self.game._loaded
        if (
            not self._camera
            or loaded is not self._drawn[0]
            or scenario.current_time < self._drawn[1]
        ):
            self._camera = Camera(pkgutil.resolve_name(_SCENE)())
        self._drawn = loaded, scenario.current_time
        return self._camera.picture(scenario, scenario)

    def export_scenario(self, file_path: str | os.PathLike[str] | None = None) -> Path:
        """Write a file that the web app opens, by default `<name>_end_state.json`."""
        path = Path(file_path or f"{file_name(self.game.current_scenario.name)}_end_state.json")
        with replacing(path) as file:
            file.write(json_text.dump(self.game.export_scenario()))
        return path

    def pretty_print(self, observation: Any = None) -> None:
        scenario = observation if isinstance(observation, Scenario) else self.game.current_scenario
        print(f"Current Time: {scenario.current_time}")

    def _take_game(self) -> None:
        """Two envs cannot step one game, as a vector's would. The older goes on with a copy."""
        older = _PLAYERS.get(id(self.game))
        if older is not None and older.game is self.game:
            older.game, older._seeded = copy.deepcopy(self.game), True
        _PLAYERS[id(self.game)] = self

    def _observe(self, scenario: Scenario) -> Any:
        return self.observation_filter_fnc(scenario) if self.observation_filter_fnc else scenario
