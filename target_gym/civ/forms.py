"""The two forms of an action: a whole turn, or one of CivRealm's actions. Both become `Orders`."""

import dataclasses
import math
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ.arrays import NOWHERE, Flags, Ints
from target_gym.civ.legality import KEYS, NOTHING, ByActor
from target_gym.civ.state import Sizes
from target_gym.core.choices import ActionMask, Choice
from target_gym.core.env import Column
from target_gym.errors import unknown_name

_PARTS = {"actor_type", "city_id", "unit_id", "dipl_id"}
_PARTS |= {f"{kind}_action_type" for kind in ByActor._fields}


class Orders(NamedTuple):
    actions: ByActor
    repeats: Ints  # of each unit's
    ends_phase: Flags
    is_malformed: Flags


def actor_shapes(sizes: Sizes) -> list[tuple[int, ...]]:
    return [(sizes.cities,), (sizes.units,), (), (), (sizes.players - 1,)]


def _actors(sizes: Sizes) -> list[tuple[str, list[str]]]:
    """The name and the keys of every actor."""
    return [
        ("_".join([kind, *map(str, slot)]), keys.names)
        for kind, keys, shape in zip(ByActor._fields, KEYS, actor_shapes(sizes), strict=True)
        for slot in np.ndindex(shape)
    ]


def _by_actor(sizes: Sizes, values: Ints) -> ByActor:
    shapes = actor_shapes(sizes)
    ends = list(accumulate(map(math.prod, shapes), initial=0))
    return ByActor(
        *(values[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), shapes, strict=True))
    )


def joined(parts: Any) -> Any:
    return jnp.concatenate(list(map(jnp.ravel, parts)))


class WholeTurn(NamedTuple):
    """A key for every actor, and then for each unit how often to repeat its move or attack."""

    sizes: Sizes
    rounds: int

    def columns(self) -> tuple[Column, ...]:
        times = tuple(str(count + 1) for count in range(self.rounds))
        repeats = [Column(f"unit_{slot}_times", choices=times) for slot in range(self.sizes.units)]
        return (
            *(Column(name, choices=tuple(keys)) for name, keys in _actors(self.sizes)),
            *repeats,
        )

    def orders(self, action: Choice) -> Orders:
        actions, repeats = action[: -self.sizes.units], action[-self.sizes.units :] + 1
        is_valid = (repeats >= 1) & (repeats <= self.rounds)
        return Orders(_by_actor(self.sizes, actions), repeats * is_valid, True, ~is_valid.all())

    def mask(self, legal: ByActor) -> ActionMask:
        return joined([*legal, np.ones(self.sizes.units * self.rounds, bool)])

    def action(self, actions: ByActor, repeats: Ints) -> Choice:
        return joined([*actions, jnp.minimum(repeats, self.rounds) - 1])


@dataclasses.dataclass(frozen=True)
class SingleAction:
    """One choice among all actors' keys, so that a mask is exact. The last ends the turn."""

    sizes: Sizes
    rounds: int = 1

    def columns(self) -> tuple[Column, ...]:
        choices = [f"{name}.{key}" for name, keys in _actors(self.sizes) for key in keys[:-1]]
        return (Column("action", choices=(*choices, "end_turn")),)

    @cached_property
    def starts(self) -> Ints:
        """Of each actor's keys, and then of "end_turn"."""
        return np.cumsum([0, *(len(keys) - 1 for _, keys in _actors(self.sizes))], dtype=np.int32)

    @cached_property
    def firsts(self) -> ByActor:
        """The choice that is each actor's first key."""
        return _by_actor(self.sizes, self.starts[:-1])

    @property
    def end_turn(self) -> int:
        return int(self.starts[-1])

    def orders(self, action: Choice) -> Orders:
        (choice,), starts = action, self.starts
        key, counts = choice - starts[:-1], np.diff(starts)
        actions = _by_actor(self.sizes, jnp.where((key >= 0) & (key < counts), key, counts))
        is_malformed = (choice < 0) | (choice > starts[-1])
        return Orders(actions, jnp.ones_like(actions.unit), choice == starts[-1], is_malformed)

    def mask(self, legal: ByActor) -> ActionMask:
        return joined([*(each[..., :-1] for each in legal), np.ones(1, bool)])

    def action(self, actor_type: Ints, **choices: Ints) -> Choice:
        """From CivRealm's parts: `actor_type`, an `X_id` and an `X_action_type`."""
        given = choices | {"actor_type": actor_type}
        xp: Any = jnp if any(isinstance(x, jax.Array) for x in given.values()) else np
        given = checked_parts(given, xp)
        choice = xp.where(given["actor_type"] == len(NOTHING), self.end_turn, -1)
        for number, (kind, first) in enumerate(self.firsts._asdict().items()):
            slot = given.get(f"{kind}_id", 0 if first.size == 1 else -1)
            key = given.get(f"{kind}_action_type", -1)
            is_valid = (slot >= 0) & (slot < first.size) & (key >= 0) & (key < NOTHING[number])
            index = first.min() + slot * NOTHING[number] + key
            choice = xp.where(is_valid & (given["actor_type"] == number), index, choice)
        return choice[..., None].astype(np.int32)


def checked_parts(parts: dict[str, Any], xp: Any) -> dict[str, Ints]:
    """CivRealm's parts of an action, as NumPy or JAX arrays."""
    for name in parts.keys() - _PARTS:
        raise unknown_name("part of an action", name, sorted(_PARTS))

    def part(name: str, value: Any) -> Ints:
        if not isinstance(value, jax.Array) and (value := np.asarray(value)).dtype.kind in "iu":
            value = value.astype(np.int64).clip(-1, NOWHERE)
        if value.dtype.kind not in "iu":
            raise TypeError(f"{name} must be a whole number, got {parts[name]!r}.")
        return xp.asarray(value).astype(np.int32)

    return {name: part(name, value) for name, value in parts.items()}
