"""JAX's own random numbers, bit for bit, in a form that compiles to few kernels.

On a CPU every `jax.random` call is a loop of about ten kernels, and a step makes a dozen calls.
With the default generator all of them come down to one hash of a key and an index, which is a
single kernel here. Draws are float32, so a seed is the same episode in either precision.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, UInt32

from target_gym.core import fusion, platforms
from target_gym.core.entities import map_entities

Words = UInt32[Array, "*shape"]

_THREEFRY_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_THREEFRY_PARITY = np.uint32(0x1BD11BDA)
_BITS_OF_ONE = np.uint32(0x3F800000)


def check_one_key(key: PRNGKeyArray, advice: str = "") -> None:
    """Raise `ValueError` for a batch of keys."""
    *batch, _ = jax.random.key_data(key).shape
    if batch:
        raise ValueError(f"Expected one key, got a batch of shape {tuple(batch)}. {advice}".strip())


def to_threefry(key: PRNGKeyArray) -> PRNGKeyArray:
    """Return a Threefry `key` unchanged, and hash the words of any other into one.

    Other generators do not all derive independent keys by `fold_in`, nor draw per key in `vmap`.
    """
    if jax.random.key_impl(key) == "threefry2x32":
        return key
    words = jnp.zeros(2, jnp.uint32)
    for word in jax.random.key_data(key):
        words = _hash_to_key(words, word)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def child(key: PRNGKeyArray, index: ArrayLike) -> PRNGKeyArray:
    """`jax.random.fold_in(key, index)`, which is also key `index` of any `split` of `key`."""
    key = to_threefry(key)
    words = _hash_to_key(jax.random.key_data(key), jnp.asarray(index, jnp.uint32))
    is_typed = jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    return jax.random.wrap_key_data(words, impl="threefry2x32") if is_typed else words


def split(key: PRNGKeyArray, count: int) -> PRNGKeyArray:
    """`jax.random.split(key, count)`."""
    return derive_keys(key, range(count))


def derive_keys(key: PRNGKeyArray, indices: Sequence[int]) -> PRNGKeyArray:
    """Return `child(key, index)` for each of `indices`, as one array."""
    return jax.vmap(child, (None, 0))(key, np.array(indices, np.uint32))


def uniform(key: PRNGKeyArray, low: ArrayLike, high: ArrayLike, index: ArrayLike = 0) -> Array:
    """The elements `index` of a flat `jax.random.uniform(key, minval=low, maxval=high)`."""
    low, high = jnp.asarray(low, jnp.float32), jnp.asarray(high, jnp.float32)

    def share(index: ArrayLike) -> Float[Array, ""]:
        bits = _sample_bits(key, index)
        return lax.bitcast_convert_type((bits >> 9) | _BITS_OF_ONE, jnp.float32) - 1

    return (low + jnp.vectorize(share)(index) * (high - low)).astype(jnp.result_type(float))


def normal(key: PRNGKeyArray, index: ArrayLike = 0) -> Array:
    """The elements `index` of a flat `jax.random.normal(key)`."""
    draw = uniform(key, np.nextafter(np.float32(-1), np.float32(0)), 1.0, index)
    return (math.sqrt(2) * lax.erf_inv(draw.astype(jnp.float32))).astype(draw.dtype)


def sample_normals(key: PRNGKeyArray, count: int) -> tuple[Array, ...]:
    """Return the elements of `jax.random.normal(key, (count,))`."""
    indices = np.arange(count, dtype=np.uint32)
    return platforms.select_layout(
        cpu=lambda: map_entities(_sample_normal, list(indices), shared=(key,)),  # which vectorises
        accelerator=lambda: tuple(normal(key, indices)),
    )


def _sample_normal(index: ArrayLike, key: PRNGKeyArray) -> Array:
    return normal(key, index)


@jax.jit
def _sample_bits(key: PRNGKeyArray, index: ArrayLike) -> Words:
    words = jax.random.key_data(to_threefry(key))
    # Without stacking the two results, which would end a fusion.
    first, last = _threefry(words[0], words[1], jnp.asarray(index, jnp.uint32))
    return first ^ last


def _threefry(key_0: Words, key_1: Words, counter: Words) -> tuple[Words, Words]:
    """Threefry-2x32, 20 rounds (Salmon, Moraes, Dror and Shaw, 2011)."""
    schedule = (key_0, key_1, key_0 ^ key_1 ^ _THREEFRY_PARITY)
    left, right = key_0, counter + key_1
    for block in range(1, 6):
        for bits in _THREEFRY_ROTATIONS[(block - 1) % 2]:
            left += right
            right = ((right << bits) | (right >> (32 - bits))) ^ left
        left += schedule[block % 3]
        right += schedule[(block + 1) % 3] + block
    return left, right


@jax.jit
def _hash_to_key(key: Words, counter: Words) -> Words:
    return jnp.stack(fusion.fused(_threefry(key[0], key[1], counter)))
