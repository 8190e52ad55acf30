"""What the arrays leave out: ids, names and every other key of a scenario's records."""

import dataclasses
from collections.abc import Container
from functools import cached_property
from itertools import count
from typing import Any, Self

from target_gym.blade import layout
from target_gym.blade.json_text import Json
from target_gym.blade.objects import ReferencePoint
from target_gym.blade.points import Point, to_places, to_points
from target_gym.blade.references import IdIndex
from target_gym.blade.sides import Sides
from target_gym.scenario.state import GONE, Capacities, Kind
from target_gym.scenario.tables import NONE


@dataclasses.dataclass(frozen=True, eq=False)
class Catalogue:
    """Nothing in it is ever changed, so snapshots can share it."""

    document: Json
    units: dict[int, Json]  # by row
    rows: dict[str, int]  # of units by id; for a loaded weapon, what an `Order` calls it
    kinds: dict[int, Kind]  # by row
    sides: dict[str, int]
    weapon_base: int  # the number of rows
    weapon_prefix: str  # starts the id of each weapon launched, and no id of the file
    missions: tuple[Json, ...]  # by number, ended or not
    reference_points: tuple[Json, ...]
    exact_points: dict[Point, Point]  # each point of the file, by what the arrays give back for it
    last_point: int = 0  # the number in the last id made, so that none is made twice

    @classmethod
    def of(cls, document: Json, sizes: Capacities) -> Self:
        body = document["currentScenario"]
        surface, air = count(), count(sizes.surface_units)
        units: dict[int, Json] = {}
        kinds: dict[int, Kind] = {}
        for _, kind, unit in layout.units(body):
            row = next(air if kind == Kind.AIRCRAFT else surface)
            units[row], kinds[row] = unit, kind
        rows = {unit["id"]: row for row, unit in units.items()}
        rows |= {weapon["id"]: sizes.units + n for n, weapon in enumerate(body["weapons"])}

        placed = [*units.values(), *body["weapons"]]
        points = [(record["latitude"], record["longitude"]) for record in placed]
        routes = [layout.route(kinds[row], unit) for row, unit in units.items()]
        routes += [weapon["route"] for weapon in body["weapons"]]
        points += [(point[0], point[1]) for route in routes for point in route]
        named = [*rows, *(record.get("targetId") for record in placed)]
        named += [id for mission in body["missions"] for id in layout.target_ids(mission)]
        taken = {f"{str(id).rpartition('-')[0]}-" for id in named}
        prefixes = (f"weapon{generation or ''}-" for generation in count())
        return cls(
            document=document,
            units=units,
            rows=rows,
            kinds=kinds,
            sides={side["id"]: index for index, side in enumerate(body["sides"])},
            weapon_base=sizes.units,
            weapon_prefix=next(prefix for prefix in prefixes if prefix not in taken),
            missions=tuple(body["missions"]),
            reference_points=tuple(body["referencePoints"]),
            exact_points=dict(zip(to_points(to_places(points)), points, strict=True)),
        )

    @property
    def body(self) -> Json:
        return self.document["currentScenario"]

    @cached_property
    def unit_index(self) -> IdIndex:
        return IdIndex(self.units.values())

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def target(self, id: str) -> int:
        """What an `Order` calls a unit or a weapon: `NONE` for no id, and `GONE` if unknown."""
        if id in self.rows:
            return self.rows[id]
        digits = id.removeprefix(self.weapon_prefix)
        if digits.isdecimal() and len(digits) < 10:
            number = int(digits) - 1
            if number >= 0 and self.weapon_id(number) == id:
                return self.weapon_base + number
        return GONE if id else NONE

    def point(self, given: Any, side_id: str) -> Json:
        """The record of a reference point. It joins this side unless it has one."""
        point = ReferencePoint.model_validate(given)
        record = point.model_dump(by_alias=True)
        Sides(self.body["sides"]).claim(point, record, (), side_id)
        return record

    def weapon_id(self, number: int) -> str:
        loaded = self.body["weapons"]
        return loaded[number]["id"] if number < len(loaded) else f"{self.weapon_prefix}{number + 1}"


def fresh_id(kind: str, taken: Container[str], first: int) -> str:
    return next(id for number in count(first) if (id := f"{kind}-{number}") not in taken)
