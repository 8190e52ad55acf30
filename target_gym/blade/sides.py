"""Whose each record is, and the tables that are kept by side."""

import logging
from functools import cached_property
from itertools import permutations
from typing import Any

from target_gym.blade.json_text import Json, Location, fault
from target_gym.blade.objects import Doctrine
from target_gym.blade.spelling import NameIndex

_log = logging.getLogger("target_gym.blade")


class Sides:
    def __init__(self, sides: list[Json], logged_ids: set[str] | None = None) -> None:
        """`logged_ids` collects the deleted sides that have been warned of, across frames."""
        self._logged_ids = set() if logged_ids is None else logged_ids
        self.by_id = {side["id"]: side for side in sides}

    def find(self, id_or_name: str) -> str | None:
        return id_or_name if id_or_name in self.by_id else self._named(id_or_name)

    def claim(
        self, given: Any, record: Json, location: Location, otherwise: str | None = None
    ) -> None:
        """Give the record of an object, and all that it holds, a side's id and colour."""
        found = self.find(given.side_id) if given.side_id else self._named(given.side_name)
        side_id = record["sideId"] = found or otherwise
        if side_id is None:
            key = "sideName" if given.side_name and not given.side_id else "sideId"
            raise fault((*location, key), self._unknown(given.side_id or given.side_name))

        fields = vars(given)  # which leaves out unknown keys
        if "side_color" in fields:
            record["sideColor"] = given.side_color or self.by_id[side_id]["color"]
        for field, key in (("weapons",) * 2, ("aircraft",) * 2, ("assigned_area", "assignedArea")):
            for index, held in enumerate(fields.get(field, ())):
                # No rule reads the side of a store or a corner, but an aircraft's must be right.
                stated = field == "aircraft" and (held.side_id or held.side_name)
                self.claim(
                    held, record[key][index], (*location, key, index), None if stated else side_id
                )

    def relationships(self, given: Json | None, all_hostile: bool) -> Json:
        if given is None:
            given = {"hostiles": {id: [] for id in self.by_id}, "allies": {}}
            for side, other in permutations(self.by_id, 2) if all_hostile else ():
                given["hostiles"][side].append(other)
        for key in filter(self._index.find_equivalent, given.keys() - {"hostiles", "allies"}):
            location = ("currentScenario", "relationships", key)
            raise fault(location, "a side's list belongs in 'hostiles' or 'allies'")
        for key in ("hostiles", "allies"):
            location = ("currentScenario", "relationships", key)
            resolved = {
                side: [self._resolve(id, (*location, side, index)) for index, id in enumerate(ids)]
                for side, ids in given[key].items()
            }
            given[key] = self._resolve_keys(resolved, location)
        return given

    def doctrine(self, given: Json | None) -> Json:
        defaults = Doctrine.model_validate({})
        table = {id: defaults.model_dump(by_alias=True) for id in self.by_id}
        return table | self._resolve_keys(given or {}, ("currentScenario", "doctrine"))

    def get_current_side_id(self, id_or_name: str) -> str:
        """Return the id of this side, or of the first if it is empty or a deleted side."""
        id = id_or_name and self._resolve(id_or_name, ("currentSideId",))
        return id if id in self.by_id else next(iter(self.by_id), "")

    @cached_property
    def _index(self) -> NameIndex:
        sides = self.by_id.values()
        return NameIndex((side[key], side["id"]) for key in ("id", "name") for side in sides)

    def _resolve_keys(self, table: Json, location: Location) -> Json:
        resolved: Json = {}
        for key, value in table.items():
            id = self._resolve(key, (*location, key))
            if resolved.setdefault(id, value) != value:
                raise fault((*location, key), f"side {id!r} has two different entries")
        return resolved

    def _resolve(self, id_or_name: str, location: Location) -> str:
        """The web app leaves deleted sides in its tables, so only a near miss is rejected."""
        if found := self.find(id_or_name):
            return found
        error = fault(location, self._unknown(id_or_name))
        if self._index.find_near_miss(id_or_name):
            raise error
        if id_or_name not in self._logged_ids:
            self._logged_ids.add(id_or_name)
            _log.warning("Ignored %s", error)
        return id_or_name

    def _unknown(self, id_or_name: str) -> str:
        known = ", ".join(f"{id!r} ({side['name']})" for id, side in self.by_id.items())
        intended_id = self._index.find_near_miss(id_or_name)
        hint = f" Did you mean {intended_id!r}?" if intended_id else ""
        return f"{id_or_name!r} does not name one side.{hint} Sides: {known}"

    def _named(self, name: str) -> str | None:
        named = [id for id, side in self.by_id.items() if side["name"] == name]
        return named[0] if name and len(named) == 1 else None
