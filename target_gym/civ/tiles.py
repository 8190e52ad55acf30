"""All that is on a tile but its units, in one word."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from jaxtyping import Array, UInt32

from target_gym.civ.arrays import Flags, Ints
from target_gym.civ.ruleset import EXTRAS, OUTPUTS, TERRAINS, Extra, Table
from target_gym.core.types import Record

# The first bit and the width of each field. All are stored so that zero means none.
FIELDS = {"extras": (0, 14), "terrain": (14, 4), "resource": (18, 5), "owner": (23, 3)}
FIELDS |= {"city": (26, 6)}
_NONE = {"owner": -1, "city": -1}
RESOURCE_ROWS = np.array([0, *range(len(Extra), len(EXTRAS))])  # in `EXTRAS`, of each resource

# What each terrain gives with each resource. `worth` is in fifths.
GROUND = Table({"name": TERRAINS.names})
GROUND.add(**{x: TERRAINS[x][:, None] + EXTRAS[x][RESOURCE_ROWS] for x in OUTPUTS[:3]})
GROUND.add(worth=2 * GROUND["food"] + 2 * GROUND["shield"] + GROUND["trade"])


def _field(name: str) -> Any:
    shift, width = FIELDS[name]

    def value(tile: "Tile") -> Ints:
        return ((tile.code >> shift) & (2**width - 1)).astype(np.int32) + _NONE.get(name, 0)

    return property(value)


class Tile(Record):
    """One read gets all of a tile. Zero is Inaccessible: what lies off the map, or is unknown."""

    code: UInt32[Array, "..."]

    extras = _field("extras")  # a bit for each `Extra`
    terrain = _field("terrain")
    resource = _field("resource")  # from 1, in the order of `EXTRAS`
    owner = _field("owner")  # a seat, or -1
    city = _field("city")  # a slot of the owner's, or -1

    @classmethod
    def of(cls, terrain: Ints, extras: Iterable[int] = (), **fields: Ints) -> Self:
        """`extras` are rows of `EXTRAS`, and may include a resource."""
        rows = set(extras)
        resource = max((row - len(Extra) + 1 for row in rows - set(Extra)), default=0)
        fields = {"extras": bits_of(*rows & set(Extra)), "resource": resource} | fields
        return cls(code=np.uint32(0)).with_(terrain=terrain, **fields)  # type: ignore[arg-type]

    def with_(self, **fields: Ints) -> Self:
        code = self.code
        for name, value in fields.items():
            shift, width = FIELDS[name]
            stored = (value - np.int32(_NONE.get(name, 0))).astype(np.uint32)
            code = code & ~np.uint32((2**width - 1) << shift) | stored << shift
        return self.replace(code=code)

    def has(self, *extras: int) -> Flags:
        """Whether it has any of these."""
        return self.code & bits_of(*extras) != 0

    @property
    def has_city(self) -> Flags:
        return self.city >= 0

    @property
    def is_airfield(self) -> Flags:
        return self.has_city | self.has(Extra.AIRBASE)

    @property
    def is_known(self) -> Flags:
        return self.terrain > 0

    @property
    def is_water(self) -> Flags:
        return TERRAINS.water(self.terrain)

    @property
    def is_land(self) -> Flags:
        return self.is_known & ~self.is_water

    def is_foreign(self, seat: Ints) -> Flags:
        return (self.owner >= 0) & (self.owner != seat)


def bits_of(*extras: int) -> int:
    return sum(1 << int(extra) for extra in extras)


def bare_output(tile: Tile, output: str) -> Ints:
    """The food, shields or trade of its terrain and its resource."""
    return getattr(GROUND, output)(tile.terrain, tile.resource)
