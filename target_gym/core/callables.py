"""The kinds of policy that every entry point accepts, reduced to two: compiled and Python."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.core.closure import (
    TRACING_ERRORS,
    Closure,
    HostStateError,
    convert_closure,
    copy_host_arrays,
)
from target_gym.core.env import checked_action
from target_gym.core.policy import Policy, list_parameters, unwrap_policy

ActFunction = Callable[[Any, Any, PRNGKeyArray], Any]
"""Returns an action for `(obs, state, key)`."""


class PythonPolicy:
    """A policy that is called one step at a time, on NumPy observations."""

    def __init__(self, policy: Any, factory: Callable[[], Any] | None, optional: str) -> None:
        self._unused_policy, self._factory, self._optional = policy, factory, optional
        self.has_memory = factory is not None or _find_reset(policy) is not None

    def start_episode(self) -> ActFunction:
        policy = self._unused_policy
        if self._factory is not None:
            policy, self._unused_policy = self._factory() if policy is None else policy, None
        if reset := _find_reset(policy):
            reset()
        act = _bind_arguments(policy, self._optional)
        return lambda obs, state, key: act(jax.tree.map(np.array, obs), state, key)


class PolicyContext(NamedTuple):
    """What a function is compiled for. `get_example` returns an observation, a state and a key."""

    env: Any
    params: Any
    get_example: Callable[[], tuple[Any, ...]]
    is_traced: bool = False


def resolve_policy(policy: Any, context: PolicyContext, is_rollout: bool) -> Policy | PythonPolicy:
    """Return any accepted kind of policy in the form in which it runs.

    Args:
        policy: A `Policy` in any form, a function or callable object, or a factory of one.
        context: The task that it is for.
        is_rollout: Whether it is for `rollout`, which also compiles a plain function if that is
            pure JAX. Otherwise only a `Policy` or a jitted function is compiled.
    """
    factory = policy if _is_factory(policy) else None
    policy = policy() if factory else policy
    if pure := unwrap_policy(policy):
        return copy_host_arrays(pure)
    # A score is of the deterministic form of `policy(obs, key=None)`, and a rollout explores.
    optional = "key" if is_rollout else "state"
    act = _bind_arguments(policy, optional)
    python_policy = PythonPolicy(policy, factory, optional)
    is_jitted = isinstance(policy, jax.stages.Wrapped)
    if python_policy.has_memory or not (is_jitted or is_rollout):
        return python_policy

    def act_and_validate(obs: Any, state: Any, key: PRNGKeyArray) -> Any:
        return validate_action(act(obs, state, key), context.env, context.params)

    try:
        closure = convert_closure(
            act_and_validate, *context.get_example(), name="The policy", is_traced=context.is_traced
        )
    except (*TRACING_ERRORS, HostStateError):
        if is_jitted or context.is_traced:
            raise
        return python_policy
    return Policy(apply_fn=_apply_closure, params=closure, init_state=None, reads_state=True)


def validate_action(action: Any, env: Any, params: Any) -> Any:
    """Return `action` as an array of our tasks' action space. Other envs check their own."""
    if not hasattr(env, "action_columns"):
        return action
    return checked_action(action, env.action_space(params), env.name)


def _apply_closure(closure: Closure, memory: None, obs: Any, state: Any, key: Any) -> tuple:
    return closure(obs, state, key), memory


def _bind_arguments(policy: Any, optional: str) -> ActFunction:
    """Return `policy` as an `ActFunction`. Of those with defaults, only `optional` is passed."""
    if not callable(policy):
        raise TypeError(
            "Expected a policy, which is a tg.Policy or a function from an observation to an "
            f"action, got {type(policy).__name__}."
        )
    bound = policy.keywords if isinstance(policy, partial) else {}
    names = [
        parameter.name
        for parameter in list_parameters(policy)
        if parameter.name not in ("state", "key")
        or parameter.default is parameter.empty
        or (parameter.name == optional and optional not in bound)
    ]
    key_index = names.index("key") if "key" in names else None
    names = [name for name in names if name != "key"]
    required = [name for name in _list_required_names(policy) if name != "key"]
    if len(required) > 2 or any(word in name for name in required[1:] for word in ("key", "rng")):
        raise TypeError(
            "Expected policy(obs) or policy(obs, state), with an optional argument named `key`, "
            f"got one of {required}."
        )
    reads_state = len(required) == 2 or names[1:2] == ["state"]

    def act(obs: Any, state: Any, key: PRNGKeyArray) -> Any:
        args = [obs, state][: 1 + reads_state]
        if key_index is None:
            return policy(*args)
        if key_index < len(args):
            return policy(*args[:key_index], key, *args[key_index:])
        return policy(*args, key=key)

    return act


def _find_reset(policy: Any) -> Callable[[], Any] | None:
    """Return the `reset()` of a policy, or of the object that it is a method or a partial of."""
    if policy is None:
        return None
    if callable(reset := getattr(policy, "reset", None)):
        return reset
    return _find_reset(getattr(policy, "__self__", getattr(policy, "func", None)))


def _is_factory(policy: Any) -> bool:
    if not callable(policy) or _list_required_names(policy):
        return False
    takes_obs = any(p.kind == p.VAR_POSITIONAL or p.name == "obs" for p in list_parameters(policy))
    return inspect.isclass(policy) or not takes_obs


def _list_required_names(function: Any) -> list[str]:
    """Return the positional parameters that have no default."""
    return [
        parameter.name
        for parameter in list_parameters(function)
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        and parameter.default is parameter.empty
    ]
