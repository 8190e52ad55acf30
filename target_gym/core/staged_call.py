"""A function call that stays one equation until it is lowered.

`vmap` and differentiation of such a call give further calls with the same lowering. The lowering
therefore sees the final batch shapes and the platform, and also applies to derivatives. As under
`jax.checkpoint`, reverse mode saves only the arguments.
"""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress, islice
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.interpreters import partial_eval as pe
from jaxtyping import Array

FlatFunction = Callable[..., list[Array]]
Groups = list[list[Array]]
Lowering = Callable[["StagedCall", Groups], Groups]
Tree = TypeVar("Tree")


@dataclasses.dataclass(frozen=True)
class StagedCall:
    """`function`, applied to each of `count` items. Equal calls share their traces.

    Attributes:
        function: A hashable function from arrays to a list of arrays, which captures no tracer.
        lower: Computes `(call, argument_groups)` to `count` arrays for each result of `function`.
        group_sizes: For each argument, `count` if the items have one each, or 1 if they share it.
    """

    function: FlatFunction
    lower: Lowering
    group_sizes: tuple[int, ...]
    count: int = 1

    def __call__(self, groups: Groups) -> Groups:
        results = _staged_call_p.bind(*(x for group in groups for x in group), call=self)
        return self.group_results(results)

    def group_arguments(self, values: Sequence[Any]) -> Groups:
        remaining = iter(values)
        return [list(islice(remaining, size)) for size in self.group_sizes]

    def group_results(self, values: Sequence[Any]) -> Groups:
        return [list(values[i : i + self.count]) for i in range(0, len(values), self.count)]

    def derive_call(self, function: FlatFunction, groups: Groups) -> Groups:
        """Call another `function` on `groups`, with the same lowering."""
        return StagedCall(function, self.lower, tuple(map(len, groups)), self.count)(groups)

    @property
    def is_derivative(self) -> bool:
        function = self.function
        while isinstance(function, _Batched | _Pruned):
            function = function.function
        return isinstance(function, _Tangent | _Transposed)


def call_staged(
    function: Callable[..., Tree], lower: Lowering, rows: Sequence[tuple], shared: tuple
) -> tuple[Tree, ...]:
    """Return `function(*row, *shared)` for each of `rows`, as one `StagedCall` on their leaves."""
    columns = zip(*map(jax.tree.leaves, rows), strict=True)
    groups = [*map(_promote_group, columns), *([leaf] for leaf in jax.tree.leaves(shared))]
    flattened = _Flattened(function, jax.tree.structure((*rows[0], *shared)))
    results = StagedCall(flattened, lower, tuple(map(len, groups)), len(rows))(groups)
    template = _apply_to_leaves.eval_shape(flattened, *(group[0] for group in groups))
    structure = jax.tree.structure(template)
    return tuple(jax.tree.unflatten(structure, row) for row in zip(*results, strict=True))


@dataclasses.dataclass(frozen=True)
class _Flattened:
    """A function of pytrees, as a `FlatFunction` of their leaves."""

    function: Callable[..., Any]
    structure: Any

    def __call__(self, *leaves: Array) -> list[Array]:
        return jax.tree.leaves(_apply_to_leaves(self, *leaves))


@partial(jax.jit, static_argnums=0)
def _apply_to_leaves(flattened: _Flattened, *leaves: Array) -> Any:
    return flattened.function(*jax.tree.unflatten(flattened.structure, leaves))


@partial(jax.jit, static_argnums=0)
def apply_cached(function: FlatFunction, *arguments: Array) -> list[Array]:
    """Return `function(*arguments)`, tracing it once for each signature."""
    return function(*arguments)


@dataclasses.dataclass(frozen=True)
class _Batched:
    function: FlatFunction
    in_axes: tuple[int | None, ...]

    def __call__(self, *arguments: Array) -> list[Array]:
        return jax.vmap(partial(apply_cached, self.function), self.in_axes)(*arguments)


@dataclasses.dataclass(frozen=True)
class _Tangent:
    """Accepts the primals, then the tangents that `is_active` selects. Returns float tangents."""

    function: FlatFunction
    is_active: tuple[bool, ...]

    def __call__(self, *arguments: Array) -> list[Array]:
        primals, tangents = arguments[: len(self.is_active)], arguments[len(self.is_active) :]

        def apply_to_active(*active: Array) -> list[Array]:
            results = apply_cached(self.function, *merge_by_mask(self.is_active, active, primals))
            return list(filter(_is_inexact, results))

        return jax.jvp(apply_to_active, tuple(compress(primals, self.is_active)), tangents)[1]


@dataclasses.dataclass(frozen=True)
class _Transposed:
    """Accepts the arguments of `function` that are not linear, then its results' cotangents."""

    function: FlatFunction
    linear_types: tuple[Any, ...]  # None for an argument that is not linear
    is_nonzero: tuple[bool, ...]  # for each result

    def __call__(self, *arguments: Array) -> list[Array]:
        is_linear = [aval is not None for aval in self.linear_types]
        remaining = iter(arguments)
        known = [None if linear else next(remaining) for linear in is_linear]

        def apply_to_linear(*linear: Array) -> list[Array]:
            results = apply_cached(self.function, *merge_by_mask(is_linear, linear, known))
            return list(compress(results, self.is_nonzero))

        types = compress(self.linear_types, is_linear)
        return list(jax.linear_transpose(apply_to_linear, *types)(list(remaining)))


@dataclasses.dataclass(frozen=True)
class _Pruned:
    """Accepts only the arguments that `function` reads."""

    function: FlatFunction
    unread_types: tuple[Any, ...]  # None for an argument that is read

    def __call__(self, *arguments: Array) -> list[Array]:
        zeros = [aval and ad.zeros_like_aval(aval) for aval in self.unread_types]
        is_read = [aval is None for aval in self.unread_types]
        return apply_cached(self.function, *merge_by_mask(is_read, arguments, zeros))


def merge_by_mask(
    mask: Sequence[bool], selected: Sequence[Any], others: Sequence[Any]
) -> list[Any]:
    remaining = iter(selected)
    return [next(remaining) if flag else x for flag, x in zip(mask, others, strict=True)]


def _is_inexact(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jnp.inexact)


def _is_nonzero(group: Sequence[Any]) -> bool:
    return not all(isinstance(x, ad.Zero) for x in group)


def _promote_group(group: Sequence[Any]) -> list[Array]:
    dtype = jnp.result_type(*group)
    return [jnp.asarray(x, dtype) for x in group]


def _flatten_groups(groups: Groups) -> list[Array]:
    return [x for group in groups for x in group]


def _infer_types(*types: Any, call: StagedCall) -> list[Any]:
    first_item = [group[0] for group in call.group_arguments(types)]
    results = apply_cached.trace(call.function, *first_item).jaxpr.out_avals
    return [aval for aval in results for _ in range(call.count)]


def _apply_eagerly(*arguments: Array, call: StagedCall) -> list[Array]:
    groups = call.group_arguments(arguments)
    items = [call.function(*(xs[index % len(xs)] for xs in groups)) for index in range(call.count)]
    return [result for group in zip(*items, strict=True) for result in group]


def _lower_call(*arguments: Array, call: StagedCall) -> list[Array]:
    return _flatten_groups(call.lower(call, call.group_arguments(arguments)))


def _batch_call(arguments: Sequence[Array], axes: Sequence[int | None], call: StagedCall) -> Any:
    groups, in_axes = [], []
    for group, group_axes in zip(*map(call.group_arguments, (arguments, axes)), strict=True):
        pairs = list(zip(group, group_axes, strict=True))
        batched = [jnp.moveaxis(x, axis, 0) for x, axis in pairs if axis is not None]
        if batched:  # the items of a group must have one shape
            shared = [jnp.full_like(batched[0], x) if axis is None else None for x, axis in pairs]
            group = merge_by_mask([x is None for x in shared], batched, shared)
        groups.append(group)
        in_axes.append(0 if batched else None)
    results = _flatten_groups(call.derive_call(_Batched(call.function, tuple(in_axes)), groups))
    return results, [0] * len(results)


def _differentiate_call(primals: Sequence[Array], tangents: Sequence[Any], call: StagedCall) -> Any:
    results = _staged_call_p.bind(*primals, call=call)
    groups = call.group_arguments(tangents)
    is_active = tuple(map(_is_nonzero, groups))
    active = [list(map(ad.instantiate_zeros, group)) for group in compress(groups, is_active)]
    function = _Tangent(call.function, is_active)
    nonzero = _flatten_groups(call.derive_call(function, call.group_arguments(primals) + active))
    zeros = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results]
    return results, merge_by_mask(list(map(_is_inexact, results)), nonzero, zeros)


def _transpose_call(cotangents: Sequence[Any], *arguments: Any, call: StagedCall) -> list[Any]:
    groups, results = call.group_arguments(arguments), call.group_results(cotangents)
    # Some items of a linear group may be known, which makes them zeros.
    types = tuple(next((x.aval for x in xs if ad.is_undefined_primal(x)), None) for xs in groups)
    is_nonzero = tuple(map(_is_nonzero, results))
    if not any(is_nonzero):
        return [None] * len(arguments)
    known = [group for group, aval in zip(groups, types, strict=True) if aval is None]
    nonzero = [list(map(ad.instantiate_zeros, group)) for group in compress(results, is_nonzero)]
    function = _Transposed(call.function, types, is_nonzero)
    per_item = iter(call.derive_call(function, known + nonzero))
    transposed: list[Any] = []
    for group, aval in zip(groups, types, strict=True):
        values: list[Any] = group if aval is None else next(per_item)
        if len(values) > len(group):  # shared by the items
            values = [sum(values[1:], values[0])]
        pairs = zip(group, values, strict=True)
        transposed += [value if ad.is_undefined_primal(x) else None for x, value in pairs]
    return transposed


def _eliminate_dead_code(is_used: list[bool], equation: Any) -> Any:
    """Drop the arguments that no result reads, so that reverse mode does not save them."""
    if not any(is_used):
        return [False] * len(equation.invars), None
    call = equation.params["call"]
    types = [group[0].aval for group in call.group_arguments(equation.invars)]
    jaxpr = apply_cached.trace(call.function, *types).jaxpr.jaxpr
    _, is_read = pe.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))
    mask = [flag for flag, size in zip(is_read, call.group_sizes, strict=True) for _ in range(size)]
    if all(mask):
        return mask, equation
    unread = tuple(None if flag else aval for flag, aval in zip(is_read, types, strict=True))
    sizes = tuple(compress(call.group_sizes, is_read))
    call = dataclasses.replace(call, function=_Pruned(call.function, unread), group_sizes=sizes)
    return mask, equation.replace(
        invars=list(compress(equation.invars, mask)), params={"call": call}
    )


_staged_call_p = Primitive("staged_call")
_staged_call_p.multiple_results = True
_staged_call_p.def_impl(_apply_eagerly)
_staged_call_p.def_abstract_eval(_infer_types)
mlir.register_lowering(_staged_call_p, mlir.lower_fun(_lower_call))
batching.primitive_batchers[_staged_call_p] = _batch_call
ad.primitive_jvps[_staged_call_p] = _differentiate_call
ad.primitive_transposes[_staged_call_p] = _transpose_call
pe.dce_rules[_staged_call_p] = _eliminate_dead_code
