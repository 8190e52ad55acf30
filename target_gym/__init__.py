"""Fast, differentiable JAX simulations for reinforcement learning and control.

Names load on first use, because importing gymnax or jaxmarl starts JAX's backend, after which
`jax.distributed.initialize()` fails.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from target_gym import forking as forking  # which must see any later fork
from target_gym import registry as registry  # which gives Gymnasium its ids

if TYPE_CHECKING:
    from target_gym.blade.tasks.from_file import make_scenario as make_scenario
    from target_gym.core.discretize import DiscretizeActions as DiscretizeActions
    from target_gym.core.env import Column as Column
    from target_gym.core.env import Env as Env
    from target_gym.core.env import FeatureMap as FeatureMap
    from target_gym.core.env import Outcome as Outcome
    from target_gym.core.env import Seat as Seat
    from target_gym.core.machine import use_all_cores as use_all_cores
    from target_gym.core.params import Params as Params
    from target_gym.core.policy import Policy as Policy
    from target_gym.core.policy import reset_where_done as reset_where_done
    from target_gym.core.rollout import rollout as rollout
    from target_gym.core.wrapper import Wrapper as Wrapper
    from target_gym.flight.formation import Formation as Formation
    from target_gym.flight.heading import Plane3DHeading as Plane3DHeading
    from target_gym.flight.params import FormationParams as FormationParams
    from target_gym.flight.params import PatrolParams as PatrolParams
    from target_gym.flight.params import PlaneParams3D as PlaneParams3D
    from target_gym.flight.patrol import PlanePatrol as PlanePatrol
    from target_gym.registry import list_envs as list_envs
    from target_gym.registry import make as make
    from target_gym.registry import make_expert as make_expert
    from target_gym.registry import register as register
    from target_gym.viewer.saving import save_replay as save_replay
    from target_gym.viewer.scenario_episode import record_scenario as record_scenario
    from target_gym.viewer.task_episode import record_rollout as record_rollout
    from target_gym.views.check import check_env as check_env
    from target_gym.views.civrealm import make_civrealm as make_civrealm
    from target_gym.views.extras import make_pettingzoo as make_pettingzoo
    from target_gym.views.extras import make_sb3 as make_sb3
    from target_gym.views.five_value import make_five_value as make_five_value
    from target_gym.views.gym import make_gymnasium as make_gymnasium
    from target_gym.views.gym import make_vector as make_vector
    from target_gym.views.marl import FormationMARL as FormationMARL
    from target_gym.views.marl import make_marl as make_marl
    from target_gym_baselines.learning.trained import make_policy as make_policy
    from target_gym_baselines.learning.training import train as train
    from target_gym_baselines.learning.wrappers import CompressRewards as CompressRewards
    from target_gym_baselines.learning.wrappers import ScaleObservations as ScaleObservations
    from target_gym_baselines.oracle import make_oracle as make_oracle
    from target_gym_baselines.recording import record as record
    from target_gym_baselines.scoring import score_policy as score_policy

_HOMES = {
    "Column": ".core.env",
    "CompressRewards": "target_gym_baselines.learning.wrappers",
    "DiscretizeActions": ".core.discretize",
    "Env": ".core.env",
    "FeatureMap": ".core.env",
    "Formation": ".flight.formation",
    "FormationMARL": ".views.marl",
    "FormationParams": ".flight.params",
    "Outcome": ".core.env",
    "Params": ".core.params",
    "PatrolParams": ".flight.params",
    "Plane3DHeading": ".flight.heading",
    "PlaneParams3D": ".flight.params",
    "PlanePatrol": ".flight.patrol",
    "Policy": ".core.policy",
    "ScaleObservations": "target_gym_baselines.learning.wrappers",
    "Seat": ".core.env",
    "Wrapper": ".core.wrapper",
    "check_env": ".views.check",
    "list_envs": ".registry",
    "make": ".registry",
    "make_civrealm": ".views.civrealm",
    "make_expert": ".registry",
    "make_five_value": ".views.five_value",
    "make_gymnasium": ".views.gym",
    "make_marl": ".views.marl",
    "make_oracle": "target_gym_baselines.oracle",
    "make_pettingzoo": ".views.extras",
    "make_policy": "target_gym_baselines.learning.trained",
    "make_sb3": ".views.extras",
    "make_scenario": ".blade.tasks.from_file",
    "make_vector": ".views.gym",
    "record": "target_gym_baselines.recording",
    "record_rollout": ".viewer.task_episode",
    "record_scenario": ".viewer.scenario_episode",
    "register": ".registry",
    "reset_where_done": ".core.policy",
    "rollout": ".core.rollout",
    "save_replay": ".viewer.saving",
    "score_policy": "target_gym_baselines.scoring",
    "train": "target_gym_baselines.learning.training",
    "use_all_cores": ".core.machine",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "flight":
        return import_module(f"{__name__}.flight")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
