"""Scripted play from a `Picture` alone: the parts that scripts share, and the dogfighter."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from target_gym.scenario.command.briefing import HEADINGS, Command
from target_gym.scenario.command.obey import Actions
from target_gym.scenario.command.picture import Picture, Values

Column = Int[Array, "seats 1"]

# JAX remembers the dtype to which it cast a float64 NumPy constant, even after `enable_x64`.
EAST = np.sin(np.radians(HEADINGS)).astype(np.float32)
NORTH = np.cos(np.radians(HEADINGS)).astype(np.float32)

_ON_STATION_NM = 6.0
_SURE_SHOT = 0.7  # of the reach: a fleeing fighter cannot outrun a missile fired from here
_SAFE_MARGIN_NM = 6.0
_LAST_CALL = 0.2  # the share of the battle in which even the unarmed make for the zone


def dogfight(picture: Picture) -> Actions:
    """Close and fire while there are missiles, then keep away, and end in the zone."""
    own, contact, zone = picture.own, picture.contact, picture.mission
    in_range = (contact.closing > 0) | (contact.range < _SURE_SHOT * own.reach)
    nearest = jax.tree.map(lambda column: column[:, :1], contact)
    engaged = (nearest.present > 0) & (own.time_left > _LAST_CALL)
    threatened = engaged & (nearest.range < nearest.threat + _SAFE_MARGIN_NM)
    order = go_to(zone.east, zone.north)
    order = jnp.where(threatened, head(-nearest.east, -nearest.north), order)
    order = jnp.where(engaged & (own.rounds > 0), head(nearest.east, nearest.north), order)
    return actions(picture, order, fire_at_first(picture, in_range & (contact.targeted == 0)))


def head(east: Values, north: Values) -> Column:
    """The move that points most nearly this way."""
    return best_move(east * EAST + north * NORTH)


def best_move(scores: Float[Array, "seats headings"]) -> Column:
    return Command.MOVE + jnp.argmax(scores, axis=1, keepdims=True)


def go_to(east: Values, north: Values) -> Column:
    there = jnp.hypot(east, north) < _ON_STATION_NM
    return jnp.where(there, Command.STOP.value, head(east, north))


def fire_at_first(picture: Picture, wanted: Bool[Array, "seats contacts"]) -> Column:
    """An attack on the nearest of these that is legal, if any is."""
    wanted &= picture.can_attack[:, 1:] > 0
    first = 1 + jnp.argmax(wanted, axis=1, keepdims=True)
    return jnp.where(jnp.any(wanted, axis=1, keepdims=True), first, 0)


def actions(picture: Picture, order: Any, attack: Column) -> Actions:
    """A unit that cannot take its order, such as one that is lost, is given none."""
    legal = jnp.take_along_axis(picture.can_order, order, axis=1) > 0
    return jnp.concatenate([jnp.where(legal, order, 0), attack], axis=1, dtype=jnp.int32)
