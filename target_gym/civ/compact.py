"""`Knowledge` as one flat vector, and back."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ.arrays import read
from target_gym.civ.bits import Bits
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.ruleset import IMPROVEMENTS, TECHS
from target_gym.civ.state import Slots
from target_gym.civ.tiles import FIELDS, Tile
from target_gym.core.batching import select
from target_gym.core.env import Column, Observation

_CROP = np.array([(x, y) for x in range(-3, 4) for y in range(-3, 4)], np.int32)


def flattened(knowledge: Knowledge) -> Observation:
    own = knowledge.own
    own = own.replace(
        units=_tidied(own.units), cities=_tidied(own.cities), towns=_tidied(own.towns)
    )
    leaves = jax.tree.leaves(_spelled(knowledge.replace(own=own)))
    return jnp.concatenate([jnp.ravel(leaf).astype(float) for leaf in leaves])


def parsed(model: Knowledge, obs: Observation) -> Knowledge:
    """`model` has the shapes and types of one seat's knowledge."""
    shapes, structure = jax.tree.flatten(jax.eval_shape(_spelled, model))
    parts = jnp.split(obs, np.cumsum([shape.size for shape in shapes[:-1]]))
    leaves = [part.reshape(x.shape).astype(x.dtype) for part, x in zip(parts, shapes, strict=True)]

    def packed(kind: Any, values: Any) -> Any:
        if isinstance(kind, Tile):
            return Tile.of(0).with_(**values)
        return Bits.where(values) if isinstance(kind, Bits) else values

    return jax.tree.map(packed, model, jax.tree.unflatten(structure, leaves), is_leaf=_is_packed)


def columns(model: Knowledge) -> tuple[Column, ...]:
    """Named by their paths, such as "own.units.hp.3"."""
    return tuple(
        Column(".".join([jax.tree_util.keystr(path, simple=True, separator="."), *map(str, index)]))
        for path, leaf in jax.tree.leaves_with_path(jax.eval_shape(_spelled, model))
        for index in np.ndindex(leaf.shape)
    )


def crops(knowledge: Knowledge) -> dict[str, Any]:
    """The 7 x 7 tiles around each unit, indexed [unit, x, y]."""
    places, side = knowledge.grid.around(knowledge.own.units.spot, _CROP), math.isqrt(len(_CROP))
    places = places.reshape(-1, side, side)
    tiles = read(knowledge.tiles, places)
    return {name: getattr(tiles, name) for name in FIELDS} | {
        "in_sight": read(knowledge.own.memory.in_sight, places),
        "presence": read(knowledge.presence.code, places),
    }


def _tidied(table: Slots) -> Any:
    return select(table.exists, table, jax.tree.map(jnp.zeros_like, table))


def _is_packed(node: Any) -> bool:
    return isinstance(node, Bits | Tile)


def _spelled(knowledge: Knowledge) -> Any:
    """With a flag for each member of a set, and a plane for each field of the tiles."""

    def spelled(path: Any, node: Any) -> Any:
        if isinstance(node, Tile):
            return {name: getattr(node, name) for name in FIELDS}
        if isinstance(node, Bits):
            return node.flags(len(TECHS if path[-1].name == "techs" else IMPROVEMENTS))
        return node

    return jax.tree.map_with_path(spelled, knowledge, is_leaf=_is_packed)
