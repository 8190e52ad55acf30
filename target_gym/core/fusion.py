"""Telling XLA's CPU compiler which results belong in one loop.

On a CPU, XLA gives every result its own loop over the batch and repeats the shared arithmetic
in each. Only a reduction may have several outputs, so `fused` pairs each value with the least of
its type and keeps the larger. LLVM then removes the pairing and vectorises the loop, if the loop
has fewer than about 1,500 operations. A longer one stays scalar, and is ten times slower.
Accelerators fuse several outputs by themselves, and there `fused` compiles to nothing.
"""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal, Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from target_gym.core import platforms
from target_gym.core.staged_call import Groups, StagedCall, apply_cached, call_staged

Tree = TypeVar("Tree")

_MAX_RESULTS = 15  # XLA does not fuse an operation that more results share
_EXPENSIVE = {"div", "exp", "integer_pow", "log", "rsqrt", "sqrt", "tanh"}
# As selections, these are one instruction.
_COMPARISONS = {"max": lax.lt, "min": lax.gt}
_CALLED_JAXPR = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


def fused(results: Tree) -> Tree:
    """The identity on float or unsigned scalars, which a batch computes in one loop."""
    return _mark(results, active=True)


def kernel(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Run a function of float scalars as one loop over the batch, and its derivative as another.

    The derivative recomputes the function, which is cheaper than storing its intermediates.
    `function` must be arithmetic alone, with no control flow or effects, and capture no tracer.
    Its `maximum` and `minimum` keep a NaN only from their first operand.
    """

    @wraps(function)
    def call_kernel(*args: Any) -> Tree:
        return call_staged(function, _lower_kernel, [()], args)[0]

    return call_kernel


def stored(value: Tree) -> Tree:
    """The identity, kept in memory on a CPU, so that XLA does not fuse it into its consumers.

    A loop that takes a moving slice itself runs without vectors.
    """
    return platforms.select_layout(value, cpu=lax.optimization_barrier, accelerator=lambda x: x)


def folded(
    combine: Callable[[Array, Array], Array], neutral: Any, arrays: Sequence[Array], axis: int = 0
) -> list[Array]:
    """Reduce each array along an axis, all in one vectorised loop."""
    if len(arrays) == 1:  # on a CPU, XLA takes three times as long over one as over a pair
        return [lax.min(*folded(combine, neutral, [*arrays, *arrays], axis))]
    starts = [np.array(neutral, array.dtype) for array in arrays]
    return lax.reduce(list(arrays), starts, lambda a, b: jax.tree.map(combine, a, b), [axis])


def _lower_kernel(call: StagedCall, groups: Groups) -> Groups:
    results = platforms.select_layout(
        *(argument for (argument,) in groups),
        cpu=partial(_evaluate_in_one_loop, call),
        accelerator=partial(apply_cached, call.function),
    )
    return [[result] for result in results]


def _evaluate_in_one_loop(call: StagedCall, *arguments: Array) -> list[Array]:
    # XLA would share equal subexpressions with other loops through memory. So the arguments are
    # made to differ from the caller's, and those of a derivative from its forward loop's.
    distinct = list(arguments)
    for _ in range(1 + call.is_derivative):
        distinct = list(map(_add_identity, distinct))
    results = _evaluate_fusibly(apply_cached.trace(call.function, *arguments).jaxpr, distinct)
    unchanged = dict(zip(map(id, distinct), arguments, strict=True))
    computed = iter(_in_one_loop(*(x for x in results if id(x) not in unchanged), active=True))
    return [unchanged[id(x)] if id(x) in unchanged else next(computed) for x in results]


def _evaluate_fusibly(traced: Any, arguments: Sequence[Array]) -> list[Array]:
    """Evaluate a closed jaxpr, giving each expensive operation a single cheap consumer.

    XLA ends a fusion at an expensive operation that has several consumers, even if they are all
    in that fusion.
    """
    jaxpr = traced.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *arguments], strict=True))

    def read_value(atom: Any) -> Array:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for equation in jaxpr.eqns:
        name, operands = equation.primitive.name, list(map(read_value, equation.invars))
        if name in _CALLED_JAXPR:
            results = _evaluate_fusibly(equation.params[_CALLED_JAXPR[name]], operands)
        elif name == "cond" and (targets := equation.params.get("branches_platforms")):
            branch = equation.params["branches"][targets.index(("cpu",))]
            results = _evaluate_fusibly(branch, operands[1:])
        elif name in _COMPARISONS:
            value, bound = operands
            results = [jnp.where(_COMPARISONS[name](value, bound), bound, value)]
        else:
            results = jax.tree.leaves(equation.primitive.bind(*operands, **equation.params))
        if name in _EXPENSIVE:
            results = list(map(_add_identity, results))
        values.update(zip(equation.outvars, results, strict=True))
    return list(map(read_value, jaxpr.outvars))


def _add_identity(value: Array) -> Array:
    """Round a batch to its own precision: an identity that XLA keeps and LLVM removes."""
    if not value.ndim or value.dtype.kind != "f":  # shared constants must still fold
        return value
    precision = jnp.finfo(value.dtype)
    return lax.reduce_precision(value, precision.nexp, precision.nmant)


def _mark(tree: Tree, active: bool) -> Tree:
    values, structure = jax.tree.flatten(tree)
    return jax.tree.unflatten(structure, _fused_p.bind(*values, active=active))


def _in_one_loop(*values: Array, active: bool) -> Sequence[Array]:
    if not active:
        return values
    results = list(values)
    for shape in {value.shape for value in values}:
        alike = [index for index, value in enumerate(values) if value.shape == shape]
        for first in range(0, len(alike), _MAX_RESULTS):
            group = alike[first : first + _MAX_RESULTS]
            for index, result in zip(group, _reduce_pairs([values[i] for i in group]), strict=True):
                results[index] = result
    return results


def _reduce_pairs(values: list[Array]) -> list[Array]:
    if len(values) == 1:
        return values
    least = [np.array(-np.inf if x.dtype.kind == "f" else 0, x.dtype) for x in values]
    pairs = [
        lax.pad(value[None], floor, [(1, 0, 0)] + [(0, 0, 0)] * value.ndim)
        for value, floor in zip(values, least, strict=True)
    ]
    return lax.reduce(pairs, least, lambda a, b: jax.tree.map(lax.max, a, b), [0])


def _on_nonzero(values: Sequence[Any], active: bool) -> list[Any]:
    marked = iter(_mark([x for x in values if not isinstance(x, ad.Zero)], active))
    return [x if isinstance(x, ad.Zero) else next(marked) for x in values]


# An inactive mark does nothing. Reverse mode swaps inputs with results, and so flips the marks.
_fused_p = Primitive("fused")
_fused_p.multiple_results = True
_fused_p.def_impl(lambda *values, active: values)
_fused_p.def_abstract_eval(lambda *values, active: values)
mlir.register_lowering(_fused_p, mlir.lower_fun(lambda *values, active: values))
mlir.register_lowering(_fused_p, mlir.lower_fun(_in_one_loop), platform="cpu")
batching.primitive_batchers[_fused_p] = lambda xs, axes, active: (_mark(list(xs), active), axes)
ad.primitive_jvps[_fused_p] = lambda xs, dxs, active: (
    _mark(list(xs), active),
    _on_nonzero(dxs, active),
)
ad.primitive_transposes[_fused_p] = lambda cts, *_, active: _on_nonzero(cts, not active)
