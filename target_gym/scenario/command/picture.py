"""The layout of one seat's observation: a few tables, each with a row for every entity."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from target_gym.core.env import Column
from target_gym.scenario.command.briefing import Layout

Values = Float[Array, "*seats rows"]

RANGE_SCALE_NM = 30.0


class Own(NamedTuple):
    active: Values
    hangared: Values
    ship: Values
    returning: Values
    speed: Values  # 0 with no route
    heading_east: Values
    heading_north: Values
    fuel: Values  # as a share of a full tank
    rounds: Values
    reach: Values
    detection: Values
    inbound: Values  # missiles aimed at it, within its own detection radius
    time_left: Values  # as a share of the episode


class Mark(NamedTuple):
    """A place as seen from the seat. Every table but `Own` starts with these."""

    present: Values
    east: Values
    north: Values
    range: Values


class Mission(NamedTuple):
    present: Values
    east: Values
    north: Values
    range: Values
    strike: Values
    joined: Values


class Friend(NamedTuple):
    present: Values
    east: Values
    north: Values
    range: Values
    closing: Values  # its own speed towards the seat
    crossing: Values  # and to the right, as the seat sees it
    aircraft: Values
    ship: Values
    facility: Values
    protected: Values
    rounds: Values
    inbound: Values


class Contact(NamedTuple):
    present: Values
    east: Values
    north: Values
    range: Values
    closing: Values
    crossing: Values
    aircraft: Values
    ship: Values
    facility: Values
    hostile: Values
    objective: Values
    threat: Values  # the radius within which it fires by doctrine, with full stores
    targeted: Values  # our missiles in flight at it


class Picture(NamedTuple):
    own: Own
    home: Mark
    objective: Mark
    missile: Mark  # the nearest of `own.inbound`
    mission: Mission
    friend: Friend
    contact: Contact
    can_order: Values
    can_attack: Values

    @property
    def tables(self) -> tuple[Any, ...]:
        return self[: len(_TABLES)]


_TABLES = dict(
    zip(Picture._fields, (Own, Mark, Mark, Mark, Mission, Friend, Contact), strict=False)
)
_MEASURES = {
    **dict.fromkeys(
        ("east", "north", "range", "reach", "detection", "threat"), ("nm", RANGE_SCALE_NM)
    ),
    **dict.fromkeys(("speed", "closing", "crossing"), ("kt", 600.0)),
    **dict.fromkeys(("rounds", "inbound", "targeted"), ("", 2.0)),
}


def columns(layout: Layout) -> list[Column]:
    listed = []
    for name, rows in _rows(layout).items():
        several = name in ("mission", "friend", "contact")
        for entity in (f"{name}_{row}" if several else name for row in range(rows)):
            fields = _TABLES[name]._fields  # type: ignore[attr-defined]
            listed += [Column(f"{entity}.{field}", *_MEASURES.get(field, ())) for field in fields]
    return listed + [Column(f"can.{name}") for names in layout.choices.values() for name in names]


def flattened(picture: Picture) -> Float[Array, "seats observation"]:
    seats = len(picture.can_order)
    tables = [jnp.stack(table, -1, dtype=float).reshape(seats, -1) for table in picture.tables]
    return jnp.concatenate([*tables, picture.can_order, picture.can_attack], axis=1, dtype=float)


def parsed(layout: Layout, obs: Float[Array, "*seats observation"]) -> Picture:
    """The inverse of `flattened`, for NumPy or JAX arrays."""
    tables, start = [], 0
    for name, rows in _rows(layout).items():
        table: Any = _TABLES[name]
        width = len(table._fields)
        end = start + rows * width
        tables.append(table(*(obs[..., start + field : end : width] for field in range(width))))
        start = end
    end = start + layout.orders
    return Picture._make([*tables, obs[..., start:end], obs[..., end:]])


def _rows(layout: Layout) -> dict[str, int]:
    return dict(zip(_TABLES, (1, 1, 1, 1, *layout), strict=True))
