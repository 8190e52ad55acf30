"""What `--policy` names."""

import pkgutil
import runpy
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from target_gym import registry
from target_gym.core.env import Env
from target_gym.core.policy import unwrap_policy
from target_gym.errors import unknown_name
from target_gym_baselines.teams import random_policy, zero_policy

_EXPERT = ("expert", "pid")
_OWN = ["FILE.py:NAME", "MODULE:NAME"]


def is_expert(policy: str) -> bool:
    return policy.lower() in _EXPERT


def add_checkpoint_overrides(
    name: str, policies: list[str], overrides: dict[str, Any]
) -> dict[str, Any]:
    """Return `overrides`, with those that any checkpoint among `policies` was trained with."""
    stored: dict[str, Any] = {}
    for path in filter(_is_checkpoint, policies):
        from target_gym_baselines.learning.trained import load_for_task, restore_overrides

        for field, value in restore_overrides(load_for_task(name, Path(path)).header.run).items():
            if field not in overrides and stored.setdefault(field, value) != value:
                raise ValueError(
                    f"The checkpoints have {field}={stored[field]} and {field}={value}."
                    f" Choose one with --set {field}=VALUE."
                )
    return stored | overrides


def _is_checkpoint(policy: str) -> bool:
    return policy.lower().endswith(".npz")


def find_policy(name: str, policy: str, overrides: dict[str, Any]) -> Any:
    """A policy for a registered task: by its name, its checkpoint, or where it is defined."""
    env, _ = registry.make(name, **overrides)
    if is_expert(policy):  # which need not wait for the trainers' imports
        return registry.make_expert(name, **overrides)
    from target_gym_baselines.learning.algorithms import ALGORITHMS
    from target_gym_baselines.learning.trained import make_policy
    from target_gym_baselines.oracle import make_oracle

    if _is_checkpoint(policy):
        return make_policy(name, checkpoint=policy, **overrides)
    named: dict[str, Callable[[], Any]] = {
        "oracle": partial(make_oracle, name, **overrides),
        "trained": partial(make_policy, name, **overrides),
        **{algo: partial(make_policy, name, algo, **overrides) for algo in ALGORITHMS},
    }
    return _named_or_own(env, policy, named, [*_EXPERT, "FILE.npz"])


def find_file_policy(env: Env, policy: str) -> Any:
    """A file's expert gives no orders, and so leaves it to its doctrine and missions."""
    return _named_or_own(env, policy, dict.fromkeys(_EXPERT, partial(zero_policy, env)), [])


def _named_or_own(
    env: Env, policy: str, named: dict[str, Callable[[], Any]], others: list[str]
) -> Any:
    named = {"zero": partial(zero_policy, env), "random": partial(random_policy, env)} | named
    if policy.lower() in named:
        return named[policy.lower()]()
    if ":" not in policy:
        raise unknown_name("policy", policy, [*named, *others, *_OWN])

    source, _, attribute = policy.rpartition(":")
    is_file = source.endswith(".py")
    sys.path.insert(0, str(Path(source).resolve().parent if is_file else Path.cwd()))
    try:
        found = runpy.run_path(source)[attribute] if is_file else pkgutil.resolve_name(policy)
    except (ImportError, AttributeError, KeyError, SyntaxError) as error:
        raise ValueError(f"Cannot load {attribute!r} from {source}: {error!r}") from error
    if not (callable(found) or unwrap_policy(found)):
        raise ValueError(f"{policy} is not a function or a policy: it is {type(found).__name__}.")
    return found
