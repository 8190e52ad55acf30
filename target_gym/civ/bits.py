"""Sets of small numbers, such as techs and buildings, held as bits."""

import operator
from collections.abc import Iterable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, UInt32

from target_gym.civ.arrays import Flags, Ints
from target_gym.core.types import Record

_WORDS = 3
_CAPACITY = 32 * _WORDS


class Bits(Record):
    """A set, usually of numbers below 96. Each word is its own array, so that tests vectorise."""

    words: tuple[UInt32[Array, "..."], ...]

    @classmethod
    def of(cls, members: Iterable[int] = ()) -> Self:
        return cls.where(np.isin(np.arange(_CAPACITY), list(members)))

    @classmethod
    def where(cls, flags: Flags, words: int = _WORDS) -> Self:
        """The indices that are set along the last axis."""
        weights = np.uint32(1) << np.arange(flags.shape[-1], dtype=np.uint32) % 32
        parts = (slice(32 * word, 32 * word + 32) for word in range(words))
        return cls(
            words=tuple((flags[..., x] * weights[x]).sum(-1, dtype=np.uint32) for x in parts)
        )

    @classmethod
    def only(cls, member: Ints, where: Flags = True) -> Self:
        bit = jnp.uint32(1) << jnp.asarray(member & 31, jnp.uint32)
        words = (jnp.where(where & (member >> 5 == word), bit, 0) for word in range(_WORDS))
        return cls(words=tuple(words))

    def has(self, member: Ints) -> Flags:
        if isinstance(member, int):
            return self.words[member >> 5] & np.uint32(1 << (member & 31)) != 0
        member = lax.convert_element_type(member, jnp.uint32)
        word = self.words[0]
        for index, later in enumerate(self.words[1:], 1):
            word = jnp.where(member >= 32 * index, later, word)
        return (word >> (member & 31)) & 1 == 1

    def flags(self, count: int) -> Flags:
        """Whether it has each number below `count`, along a new last axis."""
        return self.widened().has(np.arange(count))

    def widened(self) -> Self:
        """With a new last axis, to test against a row of numbers."""
        return jax.tree.map(lambda word: word[..., None], self)

    def any(self) -> Flags:
        return self.words[0] | self.words[1] | self.words[2] != 0

    def count(self) -> Ints:
        return sum(jnp.bitwise_count(word).astype(jnp.int32) for word in self.words)

    def highest(self) -> Ints:
        """Its largest member, or -1."""
        top = jnp.int32(-1)
        for index, word in enumerate(self.words):
            top = jnp.where(word > 0, 32 * index + 31 - jnp.int32(lax.clz(word)), top)
        return top

    def union(self, where: Flags = True) -> Self:
        """Of all the sets along the last axis."""
        return jax.tree.map(
            lambda word: jnp.bitwise_or.reduce(jnp.where(where, word, 0), axis=-1), self
        )

    def __or__(self, other: Any) -> Self:
        return jax.tree.map(operator.or_, self, other)

    def __and__(self, other: Any) -> Self:
        return jax.tree.map(operator.and_, self, other)

    def __sub__(self, other: Any) -> Self:
        return jax.tree.map(lambda own, theirs: own & ~theirs, self, other)
