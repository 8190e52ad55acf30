"""Explicit Runge-Kutta methods in which each stage starts from the slope of the one before."""

import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import TypeVar

import jax
from jax import lax

from target_gym.core import platforms
from target_gym.core.types import Number

Tree = TypeVar("Tree")
Held = TypeVar("Held")

SCORED_METHOD = "rk4_2"

# Per stage: how far into the substep it looks, and its weight in the result.
_STAGES = {
    "euler": ((0.0, 1.0),),
    "rk1": ((0.0, 1.0),),
    "rk2": ((0.0, 0.0), (0.5, 1.0)),
    "rk4": ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)),
}


def parse_method(method: str) -> tuple[tuple[tuple[float, float], ...], int]:
    """The stages and the number of substeps of a name such as "rk4_2"."""
    match = re.fullmatch(rf"({'|'.join(_STAGES)})_([1-9]\d{{0,3}})", str(method))
    if match is None:
        raise ValueError(
            f"integration_method must be one of {', '.join(_STAGES)}, then an underscore and "
            f"1 to 9999 substeps, as in {SCORED_METHOD!r}; got {method!r}."
        )
    return _STAGES[match[1]], int(match[2])


def integrate(
    rates: Callable[[Tree, Held], Tree], start: Tree, held: Held, duration: Number, method: str
) -> Tree:
    """Follow `rates(state, held)` from `start` for `duration`.

    On an accelerator, what `rates` derives from `held` is recomputed in each substep, which is
    cheaper than reading it from memory.
    """
    stages, substep_count = parse_method(method)
    step = duration / substep_count

    def follow_slope(state: Tree, slope: Tree, fraction: float) -> Tree:
        return jax.tree.map(lambda value, rate: value + fraction * step * rate, state, slope)

    def compute_mean(*stage_rates: Number) -> Number:
        pairs = zip(stages, stage_rates, strict=True)
        return reduce(operator.add, (weight * rate for (_, weight), rate in pairs))

    @jax.jit  # so that both layouts share its trace
    def take_substep(state: Tree, held: Held) -> Tree:
        slopes = [rates(state, held)]
        for fraction, _weight in stages[1:]:
            slopes.append(rates(follow_slope(state, slopes[-1], fraction), held))
        # Averaging first rounds the large state once, not once per stage.
        return follow_slope(state, jax.tree.map(compute_mean, *slopes), 1.0)

    def integrate_on_cpu() -> Tree:
        return lax.fori_loop(0, substep_count, lambda _, state: take_substep(state, held), start)

    def integrate_on_accelerator() -> Tree:
        # A loop adds kernels, but two substeps do not fit one fusion. The barrier makes XLA cut
        # between them, where the fewest values are live.
        def advance_carry(_: int, carry: tuple[Tree, Held]) -> tuple[Tree, Held]:
            return lax.optimization_barrier((take_substep(*carry), carry[1]))

        return lax.fori_loop(0, substep_count, advance_carry, (start, held), unroll=2)[0]

    return platforms.select_layout(cpu=integrate_on_cpu, accelerator=integrate_on_accelerator)
