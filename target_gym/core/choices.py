"""Discrete actions: several choices at once, with one flat mask that lists them in turn."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from target_gym.core.types import Flag

Choice = Int[Array, "*batch action"]
ActionMask = Bool[Array, "*batch choices"]
Scores = Float[Array, "*batch choices"]


class MultiDiscrete(spaces.Space):
    """Value i of an action is a whole number from 0 up to `counts[i]`. gymnax has no such space."""

    dtype = jnp.int32

    def __init__(self, counts: Sequence[int]) -> None:
        self.counts, self.shape = tuple(counts), (len(counts),)

    def sample(self, key: PRNGKeyArray, mask: ActionMask | None = None) -> Choice:
        """Uniform over every choice, or over those that `mask` allows."""
        scores = jax.random.uniform(key, (sum(self.counts),))
        return self.best(scores, jnp.ones(scores.shape, bool) if mask is None else mask)

    def contains(self, x: Any) -> Flag:
        x = jnp.asarray(x)
        if x.shape != self.shape:
            return jnp.array(False)
        return jnp.all((x >= 0) & (x < np.array(self.counts)) & (x % 1 == 0))

    def best(self, scores: Scores, mask: ActionMask) -> Choice:
        """For each value, the allowed choice of highest score."""
        # Even the worst score is above what is masked.
        scores, counts = jnp.where(mask, jnp.nan_to_num(scores), -jnp.inf), np.array(self.counts)
        starts = np.cumsum(counts) - counts
        # Values go by their count, so that none is padded to the widest.
        rows = [starts[counts == count, None] + np.arange(count) for count in np.unique(counts)]
        chosen = jnp.concatenate([jnp.argmax(scores[..., each], axis=-1) for each in rows], axis=-1)
        return chosen[..., np.argsort(np.argsort(counts, stable=True))].astype(self.dtype)

    def by_value(
        self, scores: Scores, mask: ActionMask, fill: float
    ) -> Float[Array, "*batch action widest"]:
        """A row of scores for each value, with `fill` in place of what is masked or missing."""
        counts, column = np.array(self.counts)[:, None], np.arange(max(self.counts))
        flat = np.cumsum(counts)[:, None] - counts + np.minimum(column, counts - 1)
        return jnp.where(column < counts, jnp.where(mask, scores, fill)[..., flat], fill)

    def unravel_action(self, index: Int[Array, ""]) -> Choice:
        """Return combination `index`, with the last value fastest, or -1s if it is out of range."""
        in_range = (index >= 0) & (index < math.prod(self.counts))
        return jnp.where(in_range, jnp.stack(jnp.unravel_index(index, self.counts)), -1)

    def share(self, values: slice) -> slice:
        """The part of a mask that belongs to some values of the action."""
        return slice(sum(self.counts[: values.start]), sum(self.counts[: values.stop]))
