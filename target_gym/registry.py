"""Tasks by name. Entries point at their code with strings, so listing them imports none of it."""

import dataclasses
import inspect
import pkgutil
import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any

import gymnasium

from target_gym.errors import check_count, unknown_name

Factory = Callable[..., Any] | str
"""A callable, or where to find one as "module:attribute"."""


@dataclasses.dataclass(frozen=True)
class Task:
    """A registered task; see `register`."""

    env: Factory
    version: int
    summary: str
    expert: Factory | None
    earlier_versions: Mapping[int, Mapping[str, Any] | None]

    @property
    def available_versions(self) -> dict[int, Mapping[str, Any]]:
        """The overrides that give each version's rules, oldest first."""
        kept = {
            number: rules for number, rules in self.earlier_versions.items() if rules is not None
        }
        return dict(sorted({**kept, self.version: {}}.items()))


_TASKS: dict[str, Task] = {}


def register(
    name: str,
    env: Factory,
    *,
    version: int = 1,
    summary: str = "",
    expert: Factory | None = None,
    earlier_versions: Mapping[int, Mapping[str, Any] | None] | None = None,
) -> None:
    """Add a task, so that `make(name)` and `gymnasium.make("target_gym/NAME-vVERSION")` build it.

    Args:
        name: A name that is not taken yet, of letters, digits, "_", "-" and ".".
        env: Builds a gymnax environment. Its keyword arguments are the task's sizes, and the
            environment's `default_params` are its scored parameters.
        version: Raise it whenever the task's behaviour changes.
        summary: One line for `target-gym list`.
        expert: Builds the task's hand-designed `tg.Policy` from `(env, params)`; by default, the
            env's own `make_expert` does.
        earlier_versions: The versions whose checkpoints still load. Each has the overrides that
            restore its rules for `make(name, version=)`, or None if none do.
    """
    task = Task(env, version, summary, expert, earlier_versions or {})
    if not (callable(env) or isinstance(env, str)):
        raise TypeError(f"Expected an env class, a function or 'module:attribute', got {env!r}.")
    if not (isinstance(name, str) and re.fullmatch(r"[\w.-]+", name)):
        raise ValueError(f"A task's name is letters, digits, '_', '-' and '.', got {name!r}.")
    check_count("version", version, 0, 10**6)
    if _TASKS.setdefault(name, task) != task:
        raise ValueError(f"A different task is already registered as {name!r}.")
    for number in task.available_versions:
        if (id := f"target_gym/{name}-v{number}") not in gymnasium.registry:
            gymnasium.register(
                id,
                entry_point="target_gym.views.gym:make_gymnasium",
                vector_entry_point="target_gym.views.gym:make_vector",
                kwargs={"task": name, "version": number},
            )


def list_envs() -> list[str]:
    """The names that `make` accepts."""
    return list(_TASKS)


def find_task(name: str) -> Task:
    """What is registered as `name`."""
    if name not in _TASKS:
        raise unknown_name("task", name, _TASKS)
    return _TASKS[name]


def make(
    name: str, params: Any = None, *, version: int | None = None, **overrides: Any
) -> tuple[Any, Any]:
    """Build a task as `(env, params)`: its scored setup, with `overrides` applied.

    An override is a size, such as `num_wingmen`, or a field of the parameters. Calls with the
    same sizes share one env, so nothing compiles twice. `params` replace the scored ones, and
    `version` selects the rules of an earlier version.
    """
    task = find_task(name)
    if version is not None:
        if isinstance(version, bool) or version not in list(task.available_versions):
            known = ", ".join(map(str, task.available_versions))
            raise ValueError(f"Task {name!r} has no version {version!r}. Expected one of: {known}.")
        overrides = {**task.available_versions[version], **overrides}
    factory = _resolve(task.env)
    defaults = {size.name: size.default for size in inspect.signature(factory).parameters.values()}
    sizes = {size: value for size, value in overrides.items() if size in defaults}
    if all(isinstance(value, Hashable) for value in sizes.values()):
        env = _shared_env(
            factory, **{k: sizes[k] for k in sorted(sizes) if sizes[k] is not defaults[k]}
        )
    else:
        env = factory(**sizes)

    if params is None:
        params = env.default_params
    elif not isinstance(params, expected := type(env.default_params)):
        raise TypeError(f"{name} expects {expected.__name__}, got {type(params).__name__}.")
    fields = [field.name for field in dataclasses.fields(params)]
    numbers = {field: value for field, value in overrides.items() if field not in sizes}
    for field in numbers:
        if field not in fields:
            raise unknown_name(f"{name} parameter", field, [*defaults, *fields])
    return env, params.replace(**numbers)


def resolve_task(task: Any, params: Any, overrides: Mapping[str, Any]) -> tuple[Any, Any]:
    """Return `(env, params)` for a task's name or a gymnax env, with `overrides` applied."""
    if isinstance(task, str):
        return make(task, params, **overrides)
    if isinstance(task, type) or not (hasattr(task, "step") and hasattr(task, "default_params")):
        raise TypeError(f"Expected a task's name or a gymnax env, got {type(task).__name__}.")
    params = task.default_params if params is None else params
    if hasattr(task, "checked_params"):
        params = task.checked_params(params)
    return task, params.replace(**overrides) if overrides else params


def make_expert(name: Any, params: Any = None, **overrides: Any) -> Any:
    """Return the hand-designed `tg.Policy` of a task, given by name or as an env."""
    env, params = resolve_task(name, params, overrides)
    if (expert := find_expert(name, env, params)) is None:
        label = name if isinstance(name, str) else env.name
        raise ValueError(f"Task {label!r} has no expert. Give one to `register(..., expert=)`.")
    return expert


def find_expert(task: Any, env: Any, params: Any) -> Any:
    """Return the expert registered for the name `task`, or else that of `env`, or else None."""
    if isinstance(task, str) and (factory := find_task(task).expert) is not None:
        return _resolve(factory)(env, params)
    # A gymnax wrapper would forward the method, but not adapt the policy.
    return env.make_expert(params) if hasattr(type(env), "make_expert") else None


def find_version(name: str, params: Any) -> int | None:
    """Return the version of the task `name` that `params` select, or None if unregistered."""
    if name not in _TASKS:
        return None
    return next(
        number
        for number, rules in _TASKS[name].available_versions.items()
        if all(getattr(params, field, None) == value for field, value in rules.items())
    )


def _resolve(factory: Factory) -> Callable[..., Any]:
    return pkgutil.resolve_name(factory) if isinstance(factory, str) else factory


@lru_cache(maxsize=None, typed=True)
def _shared_env(factory: Callable[..., Any], /, **sizes: Any) -> Any:
    return factory(**sizes)


_PUBLISHED_RULES = {"safe_start": False, "swept_collisions": False}

register(
    "plane3d_heading",
    "target_gym.flight.heading:Plane3DHeading",
    summary="One airliner reaches and holds an altitude and a heading",
)
register(
    "patrol",
    "target_gym.flight.patrol:PlanePatrol",
    summary="One wingman holds a slot beside a lead that flies itself",
    version=2,
    earlier_versions={1: _PUBLISHED_RULES},
)
register(
    "formation",
    "target_gym.flight.formation:Formation",
    summary="A lead flies a route while 1 to 4 wingmen hold their slots",
    version=2,
    earlier_versions={1: _PUBLISHED_RULES},
)
register(
    "strike",
    "target_gym.blade.tasks.strike:Strike",
    summary="Two bombers cross a SAM belt, hit a depot and get home",
)
register(
    "air_battle",
    "target_gym.blade.tasks.air_battle:AirBattle",
    summary="Teams of 1 to 16 fighters contest a zone, against a script or in self-play",
)
register(
    "fleet_defence",
    "target_gym.blade.tasks.fleet_defence:FleetDefence",
    summary="Four fighters defend a carrier group from four raids",
)
register(
    "civ",
    "target_gym.civ.env:Civ",
    summary="Settle, research and fight for 150 turns, by Freeciv's rules",
    version=2,
    earlier_versions={1: None},
)
for _name, _summary in {
    "development_build_city": "Find a good site, and found a city on it",
    "development_build_infra": "Workers improve a city's land",
    "development_citytile_wonder": "A large city finishes a wonder",
    "development_transport": "Ship Settlers to another continent",
    "battle_ancient_era": "Kill their Leader, with Phalanxes and Archers",
    "battle_medieval": "Kill their Leader, with Pikemen and Knights",
    "battle_industry_era": "Kill their Leader, with Musketeers and Cavalry",
    "battle_modern_era": "Kill their Leader, with Riflemen and Artillery",
    "battle_info_era": "Kill their Leader, with Mech. Inf. and Armor",
    "battle_attack_city": "Take or destroy a defended city",
    "battle_defend_city": "Hold a city against raiders",
    "battle_naval": "Sink a fleet of Frigates",
    "battle_naval_modern": "Sink a fleet of Battleships, Cruisers, Submarines and Destroyers",
    "diplomacy_trade_tech": "Gain a tech by treaty",
}.items():
    register(
        _name,
        f"target_gym.civ.mini_env:{_name}",
        summary=_summary,
        version=2,
        earlier_versions={1: None},
    )
