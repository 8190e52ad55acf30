"""Compiling a small program for a CPU as one function.

XLA usually makes each of a step's several hundred loops a kernel, which its runtime then schedules.
For one env that costs far more than the arithmetic. As one function a step compiles in half the
time and runs twice as fast, but a large batch loses its vectors.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.experimental.scheduling_groups import xla_metadata_call  # its only home in jax 0.10

from target_gym.core import machine

_IS_TRACING = jax.make_user_context(False)
_NEEDS_THE_RUNTIME = re.compile(
    r"custom_call @|hlo\.(sort|top_k|fft)\b|hlo\.scatter.*index_vector_dim = [1-9]"
)
_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "",  # no library's loops
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",  # jax 0.10 would split a long loop
}


def is_one_piece() -> bool:
    """Whether what is being traced must do without `scatter` of many rows, `sort` and `top_k`."""
    return _IS_TRACING.value


class HostProgram:
    """`jax.jit(function, static_argnums=0)` to call from Python, in one piece if it `is_small`."""

    def __init__(self, function: Callable[..., Any], is_small: Callable[..., bool]) -> None:
        def in_one_piece(plan: Any, *args: Any) -> Any:
            marks = {"xla_cpu_small_call": "true", "inlineable": "false"}
            with _IS_TRACING(True):
                return xla_metadata_call(partial(function, plan), **marks)(*args)

        self._whole = jax.jit(in_one_piece, static_argnums=0, compiler_options=_OPTIONS)
        self._plain = jax.jit(function, static_argnums=0)
        self._is_small = is_small
        self.fits: dict[Any, bool] = {}  # by kind of call

    def __call__(self, plan: Any, *args: Any) -> Any:
        if _is_debugging() or not (self._is_small(plan, *args) and machine.is_cpu_default()):
            return self._plain(plan, *args)
        kind = plan, jax.tree.structure(args)
        if (fits := self.fits.get(kind)) is None:
            code = self._whole.lower(plan, *args).as_text()
            fits = self.fits[kind] = not _NEEDS_THE_RUNTIME.search(code)
        if fits:
            try:
                return self._whole(plan, *args)
            except jax.errors.JaxRuntimeError:  # XLA has the last word, as it compiles
                self.fits[kind] = False
        return self._plain(plan, *args)


def _is_debugging() -> bool:
    """These modes run one operation at a time, and cannot look inside one piece."""
    config: Any = jax.config
    return config.jax_disable_jit or config.jax_debug_nans or config.jax_debug_infs


def host_program(is_small: Callable[..., bool]) -> Callable[[Callable[..., Any]], HostProgram]:
    return partial(HostProgram, is_small=is_small)
