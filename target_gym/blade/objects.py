"""BLADE's documented objects, which are also the schema of its files.

Every key of a file is an attribute in camelCase and in snake_case. Unknown keys are kept, unless
they are near misses of known ones.
"""

from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_serializer,
    model_validator,
)
from pydantic.alias_generators import to_camel, to_snake

from target_gym.blade.keys import get_field_names, make_key_error, validate_keys
from target_gym.blade.spelling import find_similar_key
from target_gym.blade.values import (
    Amount,
    Id,
    Items,
    Latitude,
    Listed,
    Longitude,
    Number,
    OptionalId,
    Point,
    Probability,
    Quantity,
    ReadOnlyDict,
    Switch,
    Tally,
    Text,
    refuse_change,
    wrap_over_pole,
)
from target_gym.scenario import areas
from target_gym.scenario.state import Round
from target_gym.scenario.stores import best_store, reach_nm

_SCRATCH = ("desiredRoute", "desired_route", "patrolAreaGeometry")  # the web app's own
_AREA = ("assignedArea", "assigned_area")
_TARGETS = ("assignedTargetIds", "assigned_target_ids")
_MOST_DRAWS = 100_000

_snake = cache(to_snake)
_BySide = Annotated[
    dict[Text, Listed[Text]], AfterValidator(ReadOnlyDict), Field(default_factory=ReadOnlyDict)
]


class Object(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="allow")

    __setattr__ = __delattr__ = refuse_change

    def __getattr__(self, name: str) -> Any:
        fields = self.__dict__
        return fields[_snake(name)] if _snake(name) in fields else super().__getattr__(name)  # type: ignore[misc]

    def __hash__(self) -> int:
        return hash((type(self), vars(self).get("id")))

    def model_post_init(self, context: Any) -> None:
        if self.model_extra:  # pydantic copies only what it knows
            self.model_extra.update(deepcopy(self.model_extra))

    def to_dict(self) -> dict[str, Any]:
        """Every field, by its snake_case name."""
        return self.model_dump()

    def toJSON(self) -> str:
        """JSON text, as in a scenario file."""
        return self.model_dump_json(by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, fields: Any, info: ValidationInfo) -> Any:
        if not isinstance(fields, dict):
            return fields
        fields = {key: value for key, value in fields.items() if key not in _SCRATCH}
        return validate_keys(cls, cls._completed(fields, info.context or {}), _get_record_keys())

    @classmethod
    def _completed(cls, fields: dict[str, Any], side_names: dict[str, str]) -> dict[str, Any]:
        """`fields`, with what an older or a shorter layout leaves out."""
        return fields


class Side(Object):
    id: Id
    name: Text = ""
    total_score: Tally = 0
    color: Text = Field("black", validation_alias=AliasChoices("color", "sideColor", "side_color"))

    @property
    def side_color(self) -> str:
        return self.color

    sideColor = side_color


class Relationships(Object):
    hostiles: _BySide
    allies: _BySide

    def is_hostile(self, side_id: str, other_side_id: str) -> bool:
        return other_side_id in self.hostiles.get(side_id, ())


class Doctrine(Object):
    """One side's six flags. One that is not given has its default."""

    AIRCRAFT_ATTACK_HOSTILE: Switch = Field(True, alias="Aircraft attack hostile aircraft")
    AIRCRAFT_CHASE_HOSTILE: Switch = Field(True, alias="Aircraft chase hostile aircraft")
    AIRCRAFT_RTB_WHEN_OUT_OF_RANGE: Switch = Field(
        False, alias="Aircraft RTB when out of range of homebase"
    )
    AIRCRAFT_RTB_WHEN_STRIKE_MISSION_COMPLETE: Switch = Field(
        False, alias="Aircraft RTB when strike mission complete"
    )
    SAM_ATTACK_HOSTILE: Switch = Field(True, alias="SAMs attack hostile aircraft")
    SHIP_ATTACK_HOSTILE: Switch = Field(True, alias="Ships attack hostile aircraft")

    def __getitem__(self, key: str) -> bool:
        """A flag by its key in files, or by its documented name."""
        return (self.model_dump() | self.model_dump(by_alias=True))[key]


class _Owned(Object):
    id: Id
    name: Text = ""
    side_id: Text = ""  # a side's name will do
    side_name: Text = Field("", exclude=True)

    @classmethod
    def _completed(cls, fields: dict[str, Any], side_names: dict[str, str]) -> dict[str, Any]:
        if side_names:
            return fields | {"sideName": side_names[fields["sideId"]]}
        return fields

    @field_serializer("side_id")
    def _side(self, side_id: str) -> str:
        return side_id or self.side_name


class _Placed(_Owned):
    latitude: Latitude
    longitude: Longitude
    altitude: Number = 0.0
    side_color: Text = ""

    @classmethod
    def _completed(cls, fields: dict[str, Any], side_names: dict[str, str]) -> dict[str, Any]:
        """What it carries is where it is, whatever a file says."""
        here = {key: fields.get(key) for key in ("latitude", "longitude")}
        for key in ("weapons", "aircraft"):
            if key in cls.model_fields and isinstance(fields.get(key), list):
                fields[key] = [
                    item | here if isinstance(item, dict) else item for item in fields[key]
                ]
        return super()._completed(fields, side_names)


class ReferencePoint(_Placed):
    pass


class _Classed(_Placed):
    class_name: Text = ""

    @classmethod
    def _completed(cls, fields: dict[str, Any], side_names: dict[str, str]) -> dict[str, Any]:
        if "latitude" in fields and "longitude" in fields:
            position = wrap_over_pole((fields["latitude"], fields["longitude"]))
            fields["latitude"], fields["longitude"] = position
        return super()._completed(fields, side_names)


class _Mobile(_Classed):
    heading: Number = 0.0
    speed: Number
    current_fuel: Number
    max_fuel: Number
    fuel_rate: Amount
    range: Amount
    route: Items[Point]

    @classmethod
    def _completed(cls, fields: dict[str, Any], side_names: dict[str, str]) -> dict[str, Any]:
        if type(fields.get("fuel")) in (int, float) and not {"fuelRate", "fuel_rate"} & set(fields):
            fuel, rate = cls._early_2024_fuel(fields.pop("fuel"), fields)
            fields |= {"currentFuel": fuel, "maxFuel": fuel, "fuelRate": rate}
        return super()._completed(fields, side_names)

    @staticmethod
    def _early_2024_fuel(fuel: float, fields: dict[str, Any]) -> tuple[float, float]:
        return max(fuel, 1), 0


class Weapon(_Mobile):
    """A weapon in flight, or a unit's store of them."""

    target_id: Annotated[
        Text | None, BeforeValidator(lambda id: None if id in ("", "None") else id)
    ] = None
    lethality: Probability
    max_quantity: Quantity = 1
    current_quantity: Quantity

    @staticmethod
    def _early_2024_fuel(fuel: float, fields: dict[str, Any]) -> tuple[float, float]:
        """Weapons had a range, which becomes seconds of fuel."""
        try:
            return 3600 * fields["range"] / fields["speed"], 3600
        except (KeyError, TypeError, ArithmeticError):
            return 0, 3600  # validation names a bad field, and speed 0 reaches nothing


class _Armed(_Classed):
    range: Amount
    weapons: Items[Weapon]

    def get_total_weapon_quantity(self) -> int:
        return sum(store.current_quantity for store in self.weapons)

    def get_weapon_with_highest_engagement_range(self) -> Weapon | None:
        """The store that it would fire from, if any has a round left."""
        if not self.get_total_weapon_quantity():
            return None
        reach = reaches_nm([(w.speed, w.current_fuel, w.fuel_rate) for w in self.weapons])
        rounds = np.array([store.current_quantity for store in self.weapons])
        return self.weapons[best_store(rounds, reach)]

    getTotalWeaponQuantity = get_total_weapon_quantity
    getWeaponWithHighestRange = get_weapon_with_highest_engagement_range


class Facility(_Armed):
    pass


class Aircraft(_Armed, _Mobile):
    selected: Switch = False
    home_base_id: OptionalId = ""
    rtb: Switch = False
    target_id: OptionalId = ""


class Ship(_Armed, _Mobile):
    selected: Switch = False
    aircraft: Items[Aircraft]


class Airbase(_Classed):
    aircraft: Items[Aircraft]


class _Mission(_Owned):
    assigned_unit_ids: Items[Text]
    active: Switch = True


class StrikeMission(_Mission):
    assigned_target_ids: Items[Text]

    @classmethod
    def _completed(cls, fields: dict[str, Any], side_names: dict[str, str]) -> dict[str, Any]:
        without_area = {key: value for key, value in fields.items() if key not in _AREA}
        # A patrol whose area has a misspelt key arrives here.
        has_targets = any(key in fields for key in _TARGETS)
        for key in () if has_targets else without_area:
            if find_similar_key(str(key), [_TARGETS[0], _AREA[0], "assignedUnitIds"]) == _AREA[0]:
                raise make_key_error(key, f"unknown key. Did you mean {_AREA[0]!r}?")
        return super()._completed(without_area, side_names)


class PatrolMission(_Mission):
    assigned_area: Items[ReferencePoint]

    @classmethod
    def _completed(cls, fields: dict[str, Any], side_names: dict[str, str]) -> dict[str, Any]:
        for key in _AREA:
            if isinstance(fields.get(key), list | tuple):
                fields[key] = [
                    corner(fields.get("id"), number, *point) if _is_pair(point) else point
                    for number, point in enumerate(fields[key], 1)
                ]
        return super()._completed(fields, side_names)

    def check_if_coordinates_is_within_patrol_area(self, coordinates: Sequence[float]) -> bool:
        """Whether `[latitude, longitude]` is inside."""
        has_area = len(self.assigned_area) >= areas.LEAST_CORNERS
        return has_area and bool(areas.contains(self._area(), *coordinates))

    def generate_random_coordinates_within_patrol_area(
        self, seed: int | None = None
    ) -> list[float]:
        """A `[latitude, longitude]` drawn uniformly inside."""
        draws = np.random.default_rng(seed)
        for _ in range(_MOST_DRAWS if len(self.assigned_area) >= areas.LEAST_CORNERS else 0):
            point = [float(x) for x in areas.point_in_box(self._area(), *draws.random(2))]
            if self.check_if_coordinates_is_within_patrol_area(point):
                return point
        raise ValueError(f"The area of patrol {self.name!r} encloses nothing.")

    checkIfCoordinatesIsWithinPatrolArea = check_if_coordinates_is_within_patrol_area
    generateRandomCoordinatesWithinPatrolArea = generate_random_coordinates_within_patrol_area

    def _area(self) -> np.ndarray:
        return np.array([(point.latitude, point.longitude) for point in self.assigned_area]).T


def mission_type(mission: Any) -> type[PatrolMission | StrikeMission]:
    """A mission with an area is a patrol, unless the area is empty and it has targets."""
    if not isinstance(mission, dict):
        return PatrolMission if isinstance(mission, PatrolMission) else StrikeMission
    given_areas = [mission[key] for key in _AREA if mission.get(key) is not None]
    has_targets = any(isinstance(mission.get(key), list) and mission[key] for key in _TARGETS)
    if has_targets and all(isinstance(area, list) and not area for area in given_areas):
        return StrikeMission
    return PatrolMission if given_areas else StrikeMission


@cache
def _get_record_keys() -> frozenset[str]:
    """A key of one kind of record is spelt correctly, so on another kind it is merely unknown."""
    models = Side, Aircraft, Ship, Weapon, StrikeMission, PatrolMission
    return frozenset(key for model in models for key in get_field_names(model))


def reaches_nm(stores: list[tuple[float, float, float]]) -> np.ndarray:
    """Of each store, from its speed, fuel and fuel rate."""
    speed, fuel, rate = np.array(stores).T
    return reach_nm(Round(speed=speed, fuel=fuel, fuel_rate=rate, lethality=rate))


def corner(mission_id: Any, number: int, latitude: Any, longitude: Any) -> dict[str, Any]:
    """A reference point for a corner that was given as a pair."""
    name = f"Corner {number}"
    return {
        "id": f"{mission_id}-corner-{number}",
        "name": name,
        "latitude": latitude,
        "longitude": longitude,
    }


def _is_pair(point: Any) -> bool:
    return isinstance(point, list | tuple) and len(point) == 2
