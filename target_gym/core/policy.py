"""A policy as weights, an initial state and a pure function, with NumPy and batched forms."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from target_gym.core import random
from target_gym.core.batching import select
from target_gym.core.closure import HostStateError, copy_host_arrays
from target_gym.core.python_state import PythonState
from target_gym.core.types import Record, like

Memory = TypeVar("Memory")


class Policy(Record):
    """Weights, an initial state and a pure function. New weights compile nothing.

    A policy is a pytree, so `policy.replace(params=new_weights)` can be traced, swept and
    differentiated.

    Attributes:
        apply_fn: `apply_fn(params, policy_state, obs)` returns `(action, policy_state)`. It is
            traced once, so every value that changes must be in `params` or `policy_state`. With a
            `key` argument it gets a new random key on each step.
        params: The weights, as any pytree.
        init_state: The policy state at the start of each episode.
        reads_state: Whether `apply_fn` takes the env's state after `obs`.
        observation_size: If given, the size that each observation must have.
    """

    apply_fn: Callable[..., tuple[Array, Any]] = struct.field(pytree_node=False)
    params: Any = ()
    init_state: Any = ()
    reads_state: bool = struct.field(pytree_node=False, default=False)
    observation_size: int | None = struct.field(pytree_node=False, default=None)

    def act(
        self, memory: Memory, obs: ArrayLike, state: Any = None, key: PRNGKeyArray | None = None
    ) -> tuple[Float[Array, " action"], Memory]:
        """Return the action for one observation, and the next policy state."""
        return _act(self, memory, obs, state if self.reads_state else None, key)

    def host(self, seed: int = 0) -> "HostPolicy":
        """Return a form for NumPy arrays that keeps its own state, and makes keys from `seed`."""
        return HostPolicy(self, seed)

    def batched(self) -> "BatchedPolicy":
        """Return a form for a batch of observations, to call under `jit` and `scan`."""
        return BatchedPolicy(policy=self)


class HostPolicy:
    """Call `reset()` before each episode, then `action = policy(obs)` once per step."""

    def __init__(self, policy: Policy, seed: int = 0) -> None:
        # On the device once, not once a step.
        self.policy = jax.device_put(copy_host_arrays(policy))
        self._key = jax.random.key(seed) if accepts_key(policy.apply_fn) else None
        self.reset()

    def reset(self) -> None:
        self.memory = self.policy.init_state

    def step(self, obs: ArrayLike, state: Any = None) -> np.ndarray:
        key = None
        if self._key is not None:
            self._key, key = jax.random.split(self._key)
        action, self.memory = self.policy.act(self.memory, np.asarray(obs), state, key)
        return np.array(action)

    __call__ = step

    def batched(self) -> "BatchedPolicy":
        return self.policy.batched()


class BatchedPolicy(Record):
    """`memory = policy.init_state(n)`, then `actions, memory = policy(memory, obs)`."""

    policy: Policy

    def init_state(self, num_envs: int) -> Any:
        return jax.tree.map(lambda x: jax.lax.broadcast(x, [num_envs]), self.policy.init_state)

    def __call__(
        self, memory: Memory, obs: ArrayLike, state: Any = None, key: PRNGKeyArray | None = None
    ) -> tuple[Float[Array, "envs action"], Memory]:
        if np.ndim(obs) != 2:
            size = self.policy.observation_size or "size"
            raise ValueError(f"Expected observations of shape (envs, {size}), got {np.shape(obs)}.")
        keys = None if key is None else random.split(key, np.shape(obs)[0])
        return _act_on_batch(self.policy, memory, obs, state, keys)


def unwrap_policy(policy: Any) -> Policy | None:
    """Return the `Policy` behind any of its three forms, or None for anything else."""
    if isinstance(policy, HostPolicy | BatchedPolicy):
        return policy.policy
    return policy if isinstance(policy, Policy) else None


def reset_where_done(done: ArrayLike, memory: Memory, fresh: Memory) -> Memory:
    """A batch of memories, with those of finished episodes taken from `fresh`."""
    return jax.vmap(select)(jnp.asarray(done), like(memory, fresh), memory)


def hold_action(action: Any, memory: Memory, obs: Any) -> tuple[Any, Memory]:
    """The `apply_fn` of a policy whose `params` are its action."""
    return action, memory


def list_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in with no signature
        return [inspect.Parameter("obs", inspect.Parameter.POSITIONAL_ONLY)]


def accepts_key(function: Callable[..., Any]) -> bool:
    is_bound = isinstance(function, partial) and "key" in function.keywords
    return not is_bound and any(parameter.name == "key" for parameter in list_parameters(function))


@jax.jit
def _act(policy: Policy, memory: Any, obs: Any, state: Any, key: Any) -> tuple[Array, Any]:
    if (size := policy.observation_size) is not None:
        obs = jnp.asarray(obs, float)
        if obs.shape != (size,):
            raise ValueError(
                f"Expected an observation of shape ({size},), got {obs.shape}. Make the policy and "
                "the task with the same overrides and wrappers."
            )
    if policy.reads_state and state is None:
        raise TypeError("This policy reads the env's state: pass it after the observation.")
    keywords = {"key": key} if accepts_key(policy.apply_fn) else {}
    if keywords and key is None:
        raise TypeError("This policy's apply_fn takes a random key: pass it as key=.")

    before = PythonState(policy.apply_fn)
    result = policy.apply_fn(policy.params, memory, obs, *[state] * policy.reads_state, **keywords)
    if before.has_drawn():
        raise HostStateError(
            "apply_fn draws random numbers outside JAX, and a compiled loop would repeat one draw. "
            "Give it a `key` argument, and use jax.random."
        )
    if not (isinstance(result, tuple) and len(result) == 2):
        raise TypeError(
            f"apply_fn must return (action, policy_state), got {type(result).__name__}."
        )
    return result


_act_on_batch = jax.jit(jax.vmap(_act, (None, 0, 0, 0, 0)))
