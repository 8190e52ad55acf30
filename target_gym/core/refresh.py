"""Compiling an env again after a Python value that its rules read has changed."""

import dataclasses
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from target_gym.core.env import Env
from target_gym.core.generations import update_generation
from target_gym.core.inspection import has_custom_step
from target_gym.core.wrapper import Wrapper


@dataclasses.dataclass(frozen=True)
class TaggedTask(Wrapper):
    """`env`, whose compiled code is shared only under the same `tag`."""

    tag: Hashable


@dataclasses.dataclass(frozen=True)
class _TaggedProxy:
    """The same for an env that only its own `step` defines, such as a gymnax wrapper."""

    env: Any
    tag: Hashable

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)


def get_current_rules(env: Any) -> Any:
    """Return `env`, tagged if an attribute, a global or a closure that it reads has changed."""
    if not (generation := update_generation(env)):
        return env
    if has_custom_step(env):
        return _TaggedProxy(env, generation)
    return TaggedTask(env, generation) if isinstance(env, Env) else env


@contextmanager
def use_current_rules(env: Any) -> Iterator[Any]:
    """Yield `get_current_rules(env)`, and ignore what the block's own tracing changes."""
    try:
        yield get_current_rules(env)
    finally:
        update_generation(env, is_after_own_call=True)
