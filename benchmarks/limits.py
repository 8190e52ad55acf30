"""What the hardware can do at best, and the least that a step asks of it."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import jaxprs_in_params

from target_gym.bench.case import Case
from target_gym.bench.subjects import subject_of
from target_gym.bench.worker import Job
from target_gym.core.staged_call import StagedCall, apply_cached

_ARITHMETIC = {"abs", "add", "div", "exp", "integer_pow", "log", "max", "min", "mul", "round"}
_ARITHMETIC |= {"sqrt", "sub", "tanh"}


def multiplying(case: Case) -> Job:
    """A float32 matrix product, counted in operations. `case.envs` is its side."""
    side = int(case.envs)
    matrix = jax.random.normal(jax.random.key(0), (side, side))
    product = jax.jit(lambda x: jnp.matmul(x, x, precision="highest"))
    return Job(lambda: product(matrix).block_until_ready(), 2 * side**3)


def copying(case: Case) -> Job:
    """`case.envs` floats changed in place, counted in bytes read and written."""
    held = [jax.random.normal(jax.random.key(0), (int(case.envs),))]
    negated = jax.jit(jnp.negative, donate_argnums=0)
    return Job(lambda: held.append(negated(held.pop()).block_until_ready()), 2 * held[0].nbytes)


def needs(case: Case) -> dict[str, int]:
    """One env's step, with no reset: its float operations, and its state and observation twice."""
    env, params, *_ = subject_of(case)
    key, action = jax.random.key(0), jnp.zeros(env.num_actions)
    obs, state = jax.eval_shape(env.reset, key, params)
    traced = jax.make_jaxpr(
        lambda s: env.view(env.transition(key, s, action, params).state, params)
    )
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves((obs, state)))
    return {"operations": _operations(traced(state).jaxpr), "bytes": 2 * size}


def _operations(jaxpr: Any) -> int:
    total = 0
    for equation in jaxpr.eqns:
        inner = sum(map(_operations, _list_called_jaxprs(equation)))
        total += inner * equation.params.get("length", 1)
        if equation.primitive.name in _ARITHMETIC and equation.outvars[0].aval.dtype == jnp.float32:
            total += math.prod(equation.outvars[0].aval.shape)
    return total


def _list_called_jaxprs(equation: Any) -> list[Any]:
    if isinstance(call := equation.params.get("call"), StagedCall):
        types = [group[0].aval for group in call.group_arguments(equation.invars)]
        return [apply_cached.trace(call.function, *types).jaxpr.jaxpr] * call.count
    jaxprs = list(jaxprs_in_params(equation.params))
    return jaxprs[:1] if equation.params.get("branches_platforms") else jaxprs  # the CPU's layout
