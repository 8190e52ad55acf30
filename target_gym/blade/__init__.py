"""BLADE's files, objects, orders and env, over the array engine of `target_gym.scenario`."""

from pathlib import Path

import gymnasium

from target_gym.blade.arrays import ScenarioArrays, load_arrays, read_recording
from target_gym.blade.env import BLADE
from target_gym.blade.game import Game
from target_gym.blade.json_text import ScenarioError
from target_gym.blade.objects import (
    Airbase,
    Aircraft,
    Doctrine,
    Facility,
    PatrolMission,
    ReferencePoint,
    Relationships,
    Ship,
    Side,
    StrikeMission,
    Weapon,
)
from target_gym.blade.scenario import Scenario
from target_gym.blade.study import run_study

EXAMPLE = Path(__file__).with_name("example.json")

__all__ = [
    "BLADE",
    "EXAMPLE",
    "Airbase",
    "Aircraft",
    "Doctrine",
    "Facility",
    "Game",
    "PatrolMission",
    "ReferencePoint",
    "Relationships",
    "Scenario",
    "ScenarioArrays",
    "ScenarioError",
    "Ship",
    "Side",
    "StrikeMission",
    "Weapon",
    "load_arrays",
    "read_recording",
    "run_study",
]

gymnasium.register("target_gym/BLADE-v0", "target_gym.blade.env:BLADE", max_episode_steps=2000)
