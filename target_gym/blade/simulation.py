"""The engine, driven from Python: one run or a batch, with more room whenever it needs it."""

import dataclasses
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from target_gym.blade import sizing
from target_gym.core.one_piece import host_program
from target_gym.core.packing import Buffers, Packing
from target_gym.scenario.blank import blank_order, blank_params, blank_state, enlarged
from target_gym.scenario.orders import Order, give
from target_gym.scenario.phases import tick
from target_gym.scenario.state import Capacities, Params, Refusals, State

MOST_SEED = 2**32 - 1
_GROWABLE = [field.name for field in dataclasses.fields(Refusals)]


@dataclasses.dataclass(frozen=True, eq=False)
class Simulation:
    """An immutable value. Work that meets a refusal is done again with larger capacities."""

    sizes: Capacities
    ticks: int
    keys: Array  # the data of one key, or of one for each run
    packed_state: Buffers
    packed_params: Buffers
    ended_mission_count: int = 0  # over all runs; it tells when `state` is worth fetching

    @classmethod
    def start(cls, state: State, params: Params, seeds: int | np.ndarray) -> Self:
        """From NumPy arrays. An array of seeds makes a batch."""
        sizes = state.capacities
        buffers = _packing(blank_state, sizes).pack(state)
        return cls(
            sizes=sizes,
            ticks=0,
            keys=_keys(np.asarray(seeds, np.uint32)),
            packed_state=jax.device_put(
                tuple(np.broadcast_to(flat, np.shape(seeds) + flat.shape) for flat in buffers)
            ),
            packed_params=jax.device_put(_packing(blank_params, sizes).pack(params)),
        )

    @cached_property
    def state(self) -> State:
        """As NumPy arrays."""
        return _packing(blank_state, self.sizes).unpack(tuple(map(np.asarray, self.packed_state)))

    def advanced(self, ticks: int) -> Self:
        while True:
            packed, summary = _advance(
                self.sizes, self.keys, self.packed_state, self.packed_params, ticks
            )
            *shortfall, count = np.asarray(summary).tolist()
            if not any(shortfall):
                return type(self)(
                    self.sizes, self.ticks + ticks, self.keys, packed, self.packed_params, count
                )
            self = self._with_more(shortfall)

    def ordered(self, order_for: Callable[[Capacities], Order]) -> tuple[Self, np.ndarray]:
        """Also gives each run's `Reply`."""
        while True:
            order = _packing(blank_order, self.sizes).pack(order_for(self.sizes))
            packed, summary, replies = _give(
                self.sizes, order, self.packed_state, self.packed_params
            )
            *shortfall, count = np.asarray(summary).tolist()
            if not any(shortfall):
                ordered = dataclasses.replace(self, packed_state=packed, ended_mission_count=count)
                return ordered, np.asarray(replies)
            self = self._with_more(shortfall)

    def with_room(self, **needed: int) -> Self:
        sizes = sizing.grown(self.sizes, **needed)
        if sizes == self.sizes:
            return self
        packed = _packing(blank_state, sizes).pack(enlarged(self.state, sizes))
        return dataclasses.replace(self, sizes=sizes, packed_state=jax.device_put(packed))

    def _with_more(self, shortfall: list[int]) -> Self:
        more = zip(_GROWABLE, shortfall, strict=True)
        return self.with_room(**{name: getattr(self.sizes, name) + short for name, short in more})


@cache
def _packing(blank: Callable[[Capacities], Any], sizes: Capacities) -> Packing:
    """It serves either precision, since a packing holds no types."""
    return Packing.of(blank(sizes))


@jax.jit
def _keys(seeds: Array) -> Array:
    return jnp.vectorize(
        lambda seed: jax.random.key_data(jax.random.key(seed)), signature="()->(n)"
    )(seeds)


def _shortfall(state: State) -> Array:
    return jnp.stack([jnp.max(getattr(state.refused, name)) for name in _GROWABLE])


def _summarize(state: State) -> Array:
    """Return the shortfall and then the number of ended missions, for one transfer to the host."""
    return jnp.append(_shortfall(state), jnp.sum(state.events.missions_ended, dtype=jnp.int32))


def _is_one_run(sizes: Capacities, keys_or_order: Any, packed_state: Buffers, *_: Any) -> bool:
    return packed_state[0].ndim == 1


def _unpacked(sizes: Capacities, state: Buffers, params: Buffers) -> tuple[State, Params]:
    return _packing(blank_state, sizes).unpack(state), _packing(blank_params, sizes).unpack(params)


@host_program(_is_one_run)
def _advance(
    sizes: Capacities, keys: Array, packed_state: Buffers, packed_params: Buffers, ticks: int
) -> tuple[Buffers, Array]:
    state, params = _unpacked(sizes, packed_state, packed_params)
    step = jax.vmap(tick, (0, 0, None)) if state.ticks.ndim else tick
    state, _ = lax.while_loop(
        lambda carry: (carry[1] > 0) & ~jnp.any(_shortfall(carry[0])),
        lambda carry: (step(jax.random.wrap_key_data(keys), carry[0], params), carry[1] - 1),
        (state, ticks),
    )
    return _packing(blank_state, sizes).pack(state), _summarize(state)


@host_program(_is_one_run)
def _give(
    sizes: Capacities, order: Buffers, packed_state: Buffers, packed_params: Buffers
) -> tuple[Buffers, Array, Array]:
    state, params = _unpacked(sizes, packed_state, packed_params)
    apply = jax.vmap(give, (None, 0, None)) if state.ticks.ndim else give
    state, replies = apply(_packing(blank_order, sizes).unpack(order), state, params)
    return _packing(blank_state, sizes).pack(state), _summarize(state), replies
