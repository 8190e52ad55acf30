"""Passing a user's function into a compiled loop, as it behaves at the time of the call.

`jax.jit` remembers a function by identity, so it would keep the first weights that it read. Here
the function is traced anew on each call. The arrays that it reads become arguments, and compiled
code is reused only for an identical lowered program.
"""

import contextlib
import dataclasses
import hashlib
import re
import uuid
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from target_gym.core.python_state import PythonState
from target_gym.core.types import Record, has_tracers

TRACING_ERRORS = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)

_CALLBACK = re.compile(r"custom_call @\w*callback")


class Closure(Record):
    """A pure `function`, whose leading arguments are the pytree leaves `arrays`."""

    function: Callable[..., Any] = struct.field(pytree_node=False)
    arrays: tuple[Any, ...] = ()

    def __call__(self, *args: Any) -> Any:
        return self.function(*self.arrays, *args)

    @property
    def is_shardable(self) -> bool:
        """Whether it has no side effects and names no device."""
        return getattr(self.function, "is_shardable", True)


class HostStateError(ValueError):
    """A function reads a generator or an iterator outside JAX, so it must run step by step."""


@dataclasses.dataclass(frozen=True)
class _Program:
    """A jaxpr with no constants, compared by the digest of its lowered code."""

    digest: str
    output_tree: Any
    jaxpr: Any = dataclasses.field(compare=False)
    is_shardable: bool = dataclasses.field(compare=False)

    def __call__(self, *args: Any) -> Any:
        return jax.tree.unflatten(self.output_tree, _evaluate(self.jaxpr, *jax.tree.leaves(args)))


def convert_closure(
    function: Callable[..., Any], *example_args: Any, name: str, is_traced: bool = False
) -> Closure:
    """Return `function` as a `Closure` of the values that it reads now.

    Args:
        function: A JAX function. A `Closure` is returned unchanged.
        example_args: Pytrees with the shapes and dtypes of its arguments.
        name: What errors call it.
        is_traced: Whether its arguments depend on tracers, and so may be differentiated.

    Raises:
        HostStateError: If it draws from a NumPy or Python generator, or can reach an iterator.
        ValueError: If it changes other Python state when called.
    """
    if isinstance(function, Closure):
        return function
    traced, outputs = _trace_pure(function, example_args, name)
    arrays = copy_host_arrays(tuple(traced.consts))
    inputs = [*traced.jaxpr.constvars, *traced.jaxpr.invars]
    shapes = [
        jax.ShapeDtypeStruct(var.aval.shape, var.aval.dtype, weak_type=var.aval.weak_type)
        for var in inputs
    ]
    # JAX reuses its float32 conversion of a float64 array for as long as a jaxpr holds it, even
    # after the array changes in place. So the jaxpr that is kept holds none.
    jaxpr = jax.make_jaxpr(
        lambda *leaves: jax.core.eval_jaxpr(
            traced.jaxpr, leaves[: len(arrays)], *leaves[len(arrays) :]
        )
    )(*shapes)
    text = str(jaxpr)
    has_rules = (is_traced or has_tracers(arrays)) and re.search("custom_(jvp|vjp)", text)
    program = _Program(
        digest=_digest_jaxpr(jaxpr, shapes, with_gradient=bool(has_rules)),
        output_tree=jax.tree.structure(outputs),
        jaxpr=jaxpr,
        is_shardable=not jaxpr.effects and "Sharding(" not in text,
    )
    return Closure(function=program, arrays=arrays)


def copy_host_arrays(tree: Any) -> Any:
    """Return `tree` with its NumPy arrays copied, since JAX may read them after a call returns."""
    return jax.tree.map(lambda leaf: np.array(leaf) if isinstance(leaf, np.ndarray) else leaf, tree)


def _trace_pure(function: Callable[..., Any], args: tuple[Any, ...], name: str) -> tuple[Any, Any]:
    def trace_function() -> tuple[Any, Any]:
        return jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*args)

    def reject_change(variable: str | None) -> None:
        if variable:
            raise ValueError(
                f"{name} changes the Python variable {variable!r} when called, and a compiled loop "
                "calls it only once. Keep a policy's memory in the state of a tg.Policy, or pass a "
                "function of no arguments that returns the policy, which then runs step by step."
            )

    first, at_start = None, PythonState(function)
    if iterator := at_start.find_opaque_iterator():
        raise HostStateError(
            f"{name} can reach the iterator {iterator!r}, which a loop cannot advance."
        )
    with contextlib.suppress(*TRACING_ERRORS):
        first, _ = trace_function()  # which also fills any cache that the function keeps
    reject_change(at_start.find_leaked_tracer())
    before = PythonState(function)
    try:
        second, outputs = trace_function()
    finally:
        has_drawn = before.has_drawn()
        at_start.restore_generators()
        reject_change(before.find_changed_variable())
    if not has_drawn and first is not None and _are_traces_equal(first, second):
        return second, outputs
    reject_change(None if has_drawn else at_start.find_changed_variable())
    raise HostStateError(
        f"{name} draws random numbers outside JAX, and a compiled loop would repeat one draw. "
        "Use jax.random: a policy with a `key` argument gets a new key on each step."
    )


def _are_traces_equal(first: Any, second: Any) -> bool:
    texts = {re.sub(r"0x[0-9a-f]+", "", str(jaxpr)) for jaxpr in (first, second)}
    return len(texts) == 1 and all(
        a.tobytes() == b.tobytes()
        for a, b in zip(first.consts, second.consts, strict=True)
        if a is not b and not has_tracers((a, b)) and jnp.issubdtype(a.dtype, jnp.number)
    )


def _evaluate(jaxpr: Any, *leaves: Any) -> list[Any]:
    return jax.core.eval_jaxpr(jaxpr.jaxpr, jaxpr.consts, *leaves)


def _digest_jaxpr(jaxpr: Any, shapes: list[Any], with_gradient: bool) -> str:
    """Hash the lowered code, with the custom batching and derivative rules that may apply."""

    def evaluate_jaxpr(*leaves: Any) -> Any:
        if not with_gradient:
            return _evaluate(jaxpr, *leaves)
        outputs, pull_back = jax.vjp(lambda *leaves: _evaluate(jaxpr, *leaves), *leaves)
        return outputs, pull_back(outputs)

    batched = [jax.ShapeDtypeStruct((2, *shape.shape), shape.dtype) for shape in shapes]
    try:
        with jax.log_compiles(False):  # nothing is compiled here
            code = jax.jit(jax.vmap(evaluate_jaxpr), keep_unused=True).lower(*batched).as_text()
    except (ValueError, TypeError, NotImplementedError):  # no rule for one of its operations
        return uuid.uuid4().hex
    if _CALLBACK.search(code):  # whose Python function is not part of the code
        return uuid.uuid4().hex
    return hashlib.sha256(f"{jaxpr.in_avals}{jaxpr.out_avals}{code}".encode()).hexdigest()
