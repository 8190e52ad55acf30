"""Validation of the ids by which missions, units and weapons refer to units.

A saved game keeps the ids of lost units, so only a near miss of an existing unit is an error.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from target_gym.blade.json_text import Json, Location, brief, fault
from target_gym.blade.spelling import NameIndex, normalize_name
from target_gym.scenario.state import Kind

_SIMILAR_IDS_KEY = "similarIds"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_Units = list[tuple[Location, Kind, Json]]


class IdIndex:
    """Finds the record that an unknown id was meant to name."""

    def __init__(self, records: Iterable[Json]) -> None:
        self._records = list(records)

    def find_intended_id(self, id: str, has_losses: bool = False) -> str | None:
        """If `has_losses`, `id` may be a lost unit's, so fewer differences count as mistakes."""
        if not has_losses:
            return self._all_names.find_near_miss(id)
        if _is_uuid(id):
            return None
        return self._ids.find_equivalent(id) or self._uuid_names.find_near_miss(id)

    def find_confusable_ids(self) -> set[str]:
        """Return the ids that `find_intended_id` would reject once their unit is lost."""
        ids = {r["id"]: normalize_name(r["id"]) for r in self._records if not _is_uuid(r["id"])}
        counts = Counter(ids.values())
        return {id for id in ids if counts[ids[id]] > 1 or self._uuid_names.find_near_miss(id)}

    @cached_property
    def _ids(self) -> NameIndex:
        return _index_by(self._records, "id")

    @cached_property
    def _all_names(self) -> NameIndex:
        return _index_by(self._records, "id", "name")

    @cached_property
    def _uuid_names(self) -> NameIndex:
        """The web app gives every unit a UUID, so no lost unit's id resembles one of these."""
        records = [record for record in self._records if _is_uuid(record["id"])]
        return _index_by(records, "id", "name")


def validate_references(body: Json, units: _Units) -> None:
    """Raise `ScenarioError` for a near miss of a unit's id, or a patrol that has live targets.

    Ids that resemble another unit's are listed in `body`, so that an export still loads after
    their units are lost.
    """
    records = [*(unit for _, _, unit in units), *body["weapons"]]
    ids = {record["id"] for record in records}
    listed = body.get(_SIMILAR_IDS_KEY)
    similar_ids = set(map(str, listed)) if isinstance(listed, list) else set()
    id_index, has_losses = IdIndex(records), body["currentTime"] != body["startTime"]
    valid_ids = {"", *ids, *similar_ids}
    for location, id in _iterate_references(body, units):
        if id not in valid_ids:
            if intended_id := id_index.find_intended_id(id, has_losses):
                problem = f"no unit has the id {brief(id)}. Did you mean {brief(intended_id)}?"
                raise fault(("currentScenario", *location), problem)
            valid_ids.add(id)

    for index, mission in enumerate(body["missions"]):
        target_ids = mission.get("assignedTargetIds") if "assignedArea" in mission else None
        if isinstance(target_ids, list) and ids.intersection(map(str, target_ids)):
            raise fault(
                ("currentScenario", "missions", index),
                "has both a patrol's assignedArea and a strike's assignedTargetIds. Remove one",
            )

    if new_ids := id_index.find_confusable_ids() - similar_ids:
        body[_SIMILAR_IDS_KEY] = sorted(similar_ids | new_ids)


def _iterate_references(body: Json, units: _Units) -> Iterator[tuple[Location, str]]:
    for index, mission in enumerate(body["missions"]):
        is_patrol = "assignedArea" in mission
        for key in ["assignedUnitIds"] if is_patrol else ["assignedUnitIds", "assignedTargetIds"]:
            for position, id in enumerate(mission[key]):
                yield ("missions", index, key, position), id
    for location, kind, unit in units:
        for key in ("homeBaseId", "targetId") if kind == Kind.AIRCRAFT else ():
            yield (*location, key), unit[key]
    for index, weapon in enumerate(body["weapons"]):
        yield ("weapons", index, "targetId"), weapon["targetId"]


def _is_uuid(id: str) -> bool:
    return _UUID.fullmatch(id) is not None


def _index_by(records: list[Json], *keys: str) -> NameIndex:
    return NameIndex((record[key], record["id"]) for key in keys for record in records)
