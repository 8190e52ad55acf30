"""From any layout of a scenario file to today's: a *document*, with every key filled in."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field, SerializeAsAny, ValidationError

from target_gym.blade import json_text
from target_gym.blade.json_text import Json, Location, fault
from target_gym.blade.objects import (
    Airbase,
    Aircraft,
    Doctrine,
    Facility,
    Object,
    ReferencePoint,
    Relationships,
    Ship,
    Side,
    Weapon,
    mission_type,
)
from target_gym.blade.references import validate_references
from target_gym.blade.sides import Sides
from target_gym.blade.values import Duration, Items, Number, OptionalId, Tally, Text, Time
from target_gym.scenario.engagement import MOST_SIDES
from target_gym.scenario.state import Kind

MOST_UNITS = 20_000
UNIT_LISTS = {
    "airbases": Kind.AIRBASE,
    "facilities": Kind.FACILITY,
    "ships": Kind.SHIP,
    "aircraft": Kind.AIRCRAFT,
}

_Mission = Annotated[
    SerializeAsAny[Object],
    BeforeValidator(lambda fields: mission_type(fields).model_validate(fields)),
]
_Center = Annotated[list[Number], Field(min_length=2, max_length=2)]


class Body(Object):
    id: Text = ""
    name: Text = "New Scenario"
    start_time: Time | None = None
    current_time: Time | None = None
    duration: Duration = 14_400
    sides: Annotated[Items[Side], Field(max_length=MOST_SIDES)]
    time_compression: Tally = 1
    aircraft: Items[Aircraft]
    ships: Items[Ship]
    facilities: Items[Facility]
    airbases: Annotated[Items[Airbase], Field(validation_alias=AliasChoices("airbases", "bases"))]
    weapons: Items[Weapon]
    reference_points: Items[ReferencePoint]
    missions: Items[_Mission]
    relationships: Relationships | None = None
    doctrine: dict[Text, Doctrine] | None = None


class _MapView(Object):
    default_center: _Center = Field(default=[0.0, 0.0])
    current_camera_center: _Center = Field(default=[0.0, 0.0])
    default_zoom: Tally = 5
    current_camera_zoom: Tally = 5


class _Envelope(Object):
    current_scenario: Body
    current_side_id: OptionalId = Field(
        "", validation_alias=AliasChoices("currentSideId", "currentSideName")
    )
    selected_unit_id: OptionalId = ""
    map_view: Annotated[_MapView, BeforeValidator(lambda view: view or {})] = _MapView()


def parse_file(data: str | bytes) -> Any:
    """Parse a scenario file's JSON. One with too many units is rejected after a prefix."""
    for prefix in json_text.parse_prefixes(data):
        validate_unit_count(prefix)
    return json_text.parse(data)


def validate_unit_count(envelope: Any) -> None:
    """Raise `ScenarioError` if an unvalidated file has more than `MOST_UNITS` units."""

    def get_list(record: Any, key: str) -> list[Any]:
        value = record.get(key) if isinstance(record, dict) else None
        return value if isinstance(value, list) else []

    body = _get_body(envelope)
    bases = [base for key in ("airbases", "bases", "ships") for base in get_list(body, key)]
    lists = [bases, get_list(body, "facilities"), get_list(body, "aircraft")]
    lists += [get_list(base, "aircraft") for base in bases]
    if (count := sum(map(len, lists))) > MOST_UNITS:
        problem = f"has at least {count:,} units: the limit is {MOST_UNITS:,}"
        raise fault(("currentScenario",), problem)


def document(envelope: Any, logged_side_ids: set[str] | None = None) -> Json:
    """Raises `ScenarioError` for what is not a scenario."""
    validate_unit_count(envelope)
    try:
        checked = _Envelope.model_validate(envelope)
    except ValidationError as error:
        raise json_text.explain(error) from None
    result, given = checked.model_dump(by_alias=True), checked.current_scenario
    body = result["currentScenario"]
    _validate_nesting(result)
    start, now = body["startTime"], body["currentTime"]
    body["startTime"] = (now or 0) if start is None else start
    body["currentTime"] = body["startTime"] if now is None else now

    keys_in_file = {"airbases": "bases"} if "bases" in _get_body(envelope) else {}
    _check_ids(body, keys_in_file)
    sides = Sides(body["sides"], logged_side_ids)
    for key in (*UNIT_LISTS, "weapons", "referencePoints", "missions"):
        for index, record in enumerate(body[key]):
            where = ("currentScenario", keys_in_file.get(key, key), index)
            sides.claim(getattr(given, key)[index], record, where)
    for _, kind, unit in units(body):
        if kind != Kind.AIRBASE:
            loaded = (store for store in unit["weapons"] if store["currentQuantity"])
            unit["weapons"] = [store | {"targetId": None} for store in loaded]
    for weapon in body["weapons"]:
        weapon |= {"targetId": weapon["targetId"] or "", "maxQuantity": 1, "currentQuantity": 1}

    by_name = any(not unit.side_id for key in UNIT_LISTS for unit in getattr(given, key))
    body["relationships"] = sides.relationships(body["relationships"], all_hostile=by_name)
    body["doctrine"] = sides.doctrine(body["doctrine"])
    result["currentSideId"] = sides.get_current_side_id(result["currentSideId"])
    validate_references(body, list(units(body)))
    return result


def units(body: Json) -> Iterator[tuple[Location, Kind, Json]]:
    """Every unit and where it is, in the order of the engine's table."""
    for key, kind in UNIT_LISTS.items():
        for index, unit in enumerate(body[key]):
            yield (key, index), kind, unit
    for key in ("airbases", "ships"):
        for index, base in enumerate(body[key]):
            for position, aircraft in enumerate(base["aircraft"]):
                yield (key, index, "aircraft", position), Kind.AIRCRAFT, aircraft


# On a record of another kind, each of these keys is an unknown one that could hold anything.


def stores(kind: Kind, unit: Json) -> list[Json]:
    return [] if kind == Kind.AIRBASE else unit["weapons"]


def rounds(kind: Kind, unit: Json) -> int:
    return sum(store["currentQuantity"] for store in stores(kind, unit))


def route(kind: Kind, unit: Json) -> list[list[float]]:
    return unit["route"] if kind in (Kind.SHIP, Kind.AIRCRAFT) else []


def is_patrol(mission: Json) -> bool:
    return "assignedArea" in mission


def target_ids(mission: Json) -> list[str]:
    return [] if is_patrol(mission) else mission["assignedTargetIds"]


def _get_body(envelope: Any) -> Any:
    """Return the `currentScenario` of an unvalidated file, in either spelling, or None."""
    if not isinstance(envelope, dict):
        return None
    return envelope.get("currentScenario", envelope.get("current_scenario"))


def _validate_nesting(file: Json) -> None:
    """Reject a table that is one level too high, where it would be an unknown key."""
    body = file["currentScenario"]
    for key in (*UNIT_LISTS, "weapons", "missions", "relationships", "doctrine"):
        if file.get(key) and not body[key]:
            raise fault((key,), "this key belongs in currentScenario")
    if body.get("hostiles") and not (body["relationships"] or {}).get("hostiles"):
        raise fault(("currentScenario", "hostiles"), "this key belongs in relationships")


def _check_ids(body: Json, keys_in_file: dict[str, str]) -> None:
    """Ids must differ wherever one could be taken for another."""

    def listed(records: list[Json], *where: str | int) -> list[tuple[Location, Json]]:
        return [((*where, index), record) for index, record in enumerate(records)]

    everyone = [(where, unit) for where, _, unit in units(body)]
    groups = [everyone + listed(body["weapons"], "weapons")]
    groups += [listed(body[key], key) for key in ("sides", "missions", "referencePoints")]
    groups += [listed(stores(kind, unit), *where, "weapons") for where, kind, unit in units(body)]
    for group in groups:
        seen: dict[str, Location] = {}
        for (key, *rest), record in group:
            where = ("currentScenario", keys_in_file.get(str(key), key), *rest, "id")
            if seen.setdefault(record["id"], where) != where:
                first = json_text.json_path(seen[record["id"]])
                raise fault(where, f"duplicate id {record['id']!r}, also at {first}")
