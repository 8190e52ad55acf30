"""The ids and rows under which a player observes foreign units.

An owner's ids and slots count the units that it has built, so neither is shown to another player.
"""

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ.arrays import NOWHERE, Ints, changed, first, read, slots, total
from target_gym.civ.keys import Verb
from target_gym.civ.knowledge import Knowledge, Strangers
from target_gym.civ.ruleset import UNITS
from target_gym.civ.state import World
from target_gym.core.loops import only_if

_PENDING_ID = 2**21  # above every assigned id


def get_aliases(world: World) -> Ints:
    """Return the player's id for each foreign unit slot.

    A unit first seen while orders are applied has an id from `_PENDING_ID` up, until
    `assign_aliases` runs before the next observation.
    """
    tracking, unit_id = world.own.tracking, world.others.units.id
    pending = _PENDING_ID + np.arange(unit_id.size, dtype=np.int32).reshape(unit_id.shape)
    return jnp.where(tracking.unit_id == unit_id, tracking.alias, pending)


def assign_aliases(world: World, visible: Strangers) -> World:
    """Number the `visible` units that are seen for the first time, by their visible fields."""
    own, tracking, unit_id = world.own, world.own.tracking, world.others.units.id
    is_new = visible.exists & (tracking.unit_id != unit_id)

    def compute_ranks() -> Ints:
        major = (visible.place * len(UNITS) + visible.kind) * (UNITS["hp"].max() + 1) + visible.hp
        minor = (visible.load * len(Verb) + visible.job) * 2 + visible.is_fortified
        minor = (minor * UNITS["levels"].max() + visible.level) * unit_id.shape[-1] + slots(unit_id)
        is_tied = (major[:, None] == major[..., None]) & (minor[:, None] < minor[..., None])
        return total(is_new[:, None] & ((major[:, None] < major[..., None]) | is_tied))

    serial = tracking.alias_count[:, None] + only_if(is_new, compute_ranks, jnp.zeros_like(unit_id))
    alias = own.make_unit_id(serial, world.others.seat[:, None])
    tracking = changed(tracking, is_new, unit_id=unit_id, alias=alias)
    return world.with_own(
        tracking=tracking.replace(alias_count=tracking.alias_count + total(is_new))
    )


def sort_foreign_units(knowledge: Knowledge) -> Knowledge:
    """Move each rival's visible units from its slots to the first rows, in order of id."""
    own, visible = knowledge.own, knowledge.strangers
    slot_count, exists = len(own.units.id), visible.exists
    rank = total(exists[:, None] & (visible.id[:, None] < visible.id[..., None]))
    row = jnp.where(exists, rank, NOWHERE)
    source = first(row[:, None] == slots(row)[:, None])

    # A unit aboard an ally's ship refers to that ship by its row too.
    ship = own.row_of(own.units.carrier) - slot_count
    carrier = own.units.carrier - ship % slot_count + read(row.ravel(), ship)
    units = changed(own.units, own.units.is_cargo & (ship >= 0), carrier=carrier)
    return knowledge.replace(
        own=own.replace(units=units), strangers=jax.vmap(read)(visible, source)
    )
