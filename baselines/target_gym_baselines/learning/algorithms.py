"""The trainers by name."""

import dataclasses
from typing import Any

from target_gym.core.env import Env
from target_gym.core.inspection import require_task
from target_gym.errors import unknown_name
from target_gym_baselines.learning.gradient import Apg
from target_gym_baselines.learning.learners import make_learner
from target_gym_baselines.learning.ppo import Ippo, Mappo, Ppo
from target_gym_baselines.learning.settings import (
    GradientSettings,
    PpoSettings,
    Settings,
)
from target_gym_baselines.learning.trainer import Trainer

ALGORITHMS: dict[str, tuple[type[Trainer], type[Settings]]] = {
    "ppo": (Ppo, PpoSettings),
    "ippo": (Ippo, PpoSettings),
    "mappo": (Mappo, PpoSettings),
    "apg": (Apg, GradientSettings),
}


def make_trainer(env: Env, algo: str, settings: dict[str, Any], params: Any = None) -> Trainer:
    """The trainer `algo`, with its default settings but for `settings`."""
    defaults = default_settings(env, algo, params)
    # A whole number may be given as 1e3.
    chosen = dataclasses.asdict(defaults.replace(**settings))
    typed = {name: type(getattr(defaults, name))(value) for name, value in chosen.items()}
    return ALGORITHMS[algo][0](env, type(defaults)(**typed))


def default_settings(env: Env, algo: str, params: Any = None) -> Settings:
    if algo not in ALGORITHMS:
        raise unknown_name("algorithm", algo, ALGORITHMS)
    require_task(env, "Training")
    learner = make_learner(env)
    if algo == "apg" and env.is_discrete:
        raise ValueError(f"apg needs gradients, and {env.name} has discrete actions: use mappo.")
    if algo in ("ppo", "apg") and any(seat.sign < 0 for seat in env.seats):
        raise ValueError(f"{algo} trains one team, and this task has two: use ippo or mappo.")
    if not env.is_discrete:
        return ALGORITHMS[algo][1]()
    return learner.make_discrete_settings(int(env.checked_params(params).max_steps_in_episode))
