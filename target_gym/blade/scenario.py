"""BLADE's `Scenario`: a read-only view of a document, whose objects are built when read."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from pydantic.alias_generators import to_camel

from target_gym.blade import json_text, layout
from target_gym.blade.json_text import Json
from target_gym.blade.objects import (
    Airbase,
    Aircraft,
    Doctrine,
    Facility,
    Object,
    PatrolMission,
    ReferencePoint,
    Relationships,
    Ship,
    Side,
    StrikeMission,
    Weapon,
    mission_type,
)
from target_gym.blade.values import ReadOnlyDict, ReadOnlyList, refuse_change

_LISTS: dict[str, type[Object] | None] = {
    "sides": Side,
    "aircraft": Aircraft,
    "ships": Ship,
    "facilities": Facility,
    "airbases": Airbase,
    "weapons": Weapon,
    "referencePoints": ReferencePoint,
    "missions": None,
}


class Scenario:
    """Takes the keys of a file's `currentScenario` as keywords, in either spelling."""

    id: str
    name: str
    start_time: int
    current_time: int
    duration: int
    time_compression: int
    sides: list[Side]
    aircraft: list[Aircraft]
    ships: list[Ship]
    facilities: list[Facility]
    airbases: list[Airbase]
    weapons: list[Weapon]
    reference_points: list[ReferencePoint]
    missions: list[PatrolMission | StrikeMission]
    relationships: Relationships
    doctrine: Mapping[str, Doctrine]

    _body: Mapping[str, Any]

    __setattr__ = __delattr__ = refuse_change

    def __init__(self, **fields: Any) -> None:
        body = layout.document({"currentScenario": fields})["currentScenario"]
        json_text.check_values(body, ("currentScenario",))
        vars(self)["_body"] = body

    @classmethod
    def _viewing(cls, body: Mapping[str, Any]) -> Self:
        scenario = cls.__new__(cls)
        vars(scenario)["_body"] = body
        return scenario

    def __getattr__(self, name: str) -> Any:
        key = name if name.startswith("_") or name in self._body else to_camel(name)
        if name.startswith("_") or key not in self._body:
            raise AttributeError(f"'Scenario' object has no attribute {name!r}")
        value = self._body[key]
        if key in _LISTS:
            value = ReadOnlyList(self._object(key, record) for record in value)
        elif key == "relationships":
            value = Relationships.model_validate(value)
        elif key == "doctrine":
            value = ReadOnlyDict({side: Doctrine.model_validate(value[side]) for side in value})
        elif isinstance(value, dict | list):
            value = json_text.copied(value)
        vars(self).update({name: value, key: value})
        return value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and dict(self._body) == dict(other._body)

    def __reduce__(self) -> Any:
        return Scenario._viewing, (dict(self._body),)

    def __repr__(self) -> str:
        counts = "".join(f", {len(self._body[key])} {key}" for key in _LISTS if self._body[key])
        return f"<Scenario {self.name!r} at {self.current_time}{counts}>"

    def toJSON(self) -> str:
        """JSON text, as a file's `currentScenario`."""
        return json_text.dump(dict(self._body)).decode()

    toJson = toJSON

    def to_dict(self) -> Json:
        """Every field, by its snake_case name."""
        fields = layout.Body.model_validate(json_text.copied(dict(self._body))).to_dict()
        return fields | {"doctrine": json_text.copied(self._body["doctrine"])}

    def is_hostile(self, side_id: str, other_side_id: str) -> bool:
        return self.relationships.is_hostile(side_id, other_side_id)

    def get_side(self, side_id: str) -> Side | None:
        return self._find(side_id, "sides")

    def get_aircraft(self, aircraft_id: str) -> Aircraft | None:
        """An aircraft that is airborne."""
        return self._find(aircraft_id, "aircraft")

    def get_ship(self, ship_id: str) -> Ship | None:
        return self._find(ship_id, "ships")

    def get_facility(self, facility_id: str) -> Facility | None:
        return self._find(facility_id, "facilities")

    def get_airbase(self, airbase_id: str) -> Airbase | None:
        return self._find(airbase_id, "airbases")

    def get_weapon(self, weapon_id: str) -> Weapon | None:
        """A weapon that is in flight."""
        return self._find(weapon_id, "weapons")

    def get_target(self, target_id: str) -> Aircraft | Ship | Facility | Airbase | Weapon | None:
        return self._find(target_id, *layout.UNIT_LISTS, "weapons")

    def get_reference_point(self, reference_point_id: str) -> ReferencePoint | None:
        return self._find(reference_point_id, "referencePoints")

    def get_patrol_mission(self, mission_id: str) -> PatrolMission | None:
        mission = self._find(mission_id, "missions")
        return mission if isinstance(mission, PatrolMission) else None

    def get_strike_mission(self, mission_id: str) -> StrikeMission | None:
        mission = self._find(mission_id, "missions")
        return mission if isinstance(mission, StrikeMission) else None

    @cached_property
    def _side_names(self) -> dict[str, str]:
        return {side["id"]: side["name"] for side in self._body["sides"]}

    @cached_property
    def _indexes(self) -> dict[str, dict[str, Json]]:
        return {}

    def _object(self, key: str, record: Json) -> Any:
        kind = _LISTS[key] or mission_type(record)
        return kind.model_validate(record, context=self._side_names)

    def _find(self, id: object, *keys: str) -> Any:
        for key in keys:
            if key not in self._indexes:
                self._indexes[key] = {record["id"]: record for record in self._body[key]}
            if str(id) in self._indexes[key]:
                return self._object(key, self._indexes[key][str(id)])
        return None
