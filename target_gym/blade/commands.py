"""BLADE's fifteen orders: from ids and names to the engine's arrays."""

from numbers import Integral, Real
from operator import methodcaller
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, TypeAdapter

from target_gym.blade import encoding, layout
from target_gym.blade.catalogue import fresh_id
from target_gym.blade.dispatch import Dispatcher, Lookup, order
from target_gym.blade.json_text import Json, brief
from target_gym.blade.objects import ReferencePoint, corner
from target_gym.blade.order_text import OrderError
from target_gym.blade.points import to_places
from target_gym.blade.references import IdIndex
from target_gym.blade.values import Latitude, Longitude, Point, Quantity, Text
from target_gym.scenario import areas
from target_gym.scenario.orders import Verb
from target_gym.scenario.state import Kind
from target_gym.scenario.tables import NONE


def _as_string(id: Any) -> Any:
    return str(id) if isinstance(id, Integral) and not isinstance(id, bool) else id


Id = Annotated[Text, BeforeValidator(_as_string)]
_POINTS = TypeAdapter(dict[str, list[Point]])  # by argument, which an error then names


def _points(argument: str, points: Any) -> list[Any]:
    return _POINTS.validate_python({argument: points})[argument]


def _make_unknown_id_error(kind: str, id: str, index: IdIndex) -> OrderError:
    intended_id = index.find_intended_id(id)
    hint = f". Did you mean {brief(intended_id)}?" if intended_id not in (None, id) else ""
    return OrderError(f"no {kind} has the id {brief(id)}{hint}")


class Commands(Dispatcher):
    @order
    def add_reference_point(
        self, reference_point_name: Text, latitude: Latitude, longitude: Longitude
    ) -> Lookup:
        points = self._catalogue.reference_points
        taken = {point["id"] for point in (*points, *self._catalogue.body["referencePoints"])}
        id = fresh_id("point", taken, self._catalogue.last_point + 1)
        fields = {
            "id": id,
            "name": reference_point_name,
            "latitude": latitude,
            "longitude": longitude,
        }
        point = self._catalogue.point(fields, self._acting_side())
        self._catalogue = self._catalogue.replace(
            reference_points=(*points, point), last_point=int(id.removeprefix("point-"))
        )
        return methodcaller("get_reference_point", id)

    @order
    def remove_reference_point(self, reference_point_id: Id) -> Lookup:
        """Patrols keep their own copy."""
        gone = self._reference_point(reference_point_id)
        kept = tuple(point for point in self._catalogue.reference_points if point is not gone)
        self._catalogue = self._catalogue.replace(reference_points=kept)
        return None

    @order
    def launch_aircraft_from_airbase(self, airbase_id: Id, aircraft_id: Id | None = None) -> Lookup:
        """The head of the hangar's queue, or the aircraft named."""
        return self._take_off(self._row(airbase_id, Kind.AIRBASE), aircraft_id)

    @order
    def launch_aircraft_from_ship(self, ship_id: Id, aircraft_id: Id | None = None) -> Lookup:
        """The head of the hangar's queue, or the aircraft named."""
        return self._take_off(self._row(ship_id, Kind.SHIP), aircraft_id)

    @order
    def create_patrol_mission(
        self, mission_name: Text, assigned_units: list[Id], assigned_area: list[Any]
    ) -> Lookup:
        """The area holds `[latitude, longitude]` pairs, reference points or their ids."""
        if len(assigned_area) < areas.LEAST_CORNERS:
            raise OrderError(f"an area needs at least {areas.LEAST_CORNERS} points")
        mission = self._new_mission(mission_name, assigned_units)
        mission["assignedArea"] = self._area(mission, assigned_area)
        return self._set_mission(Verb.CREATE_MISSION, len(self._catalogue.missions), mission)

    @order
    def update_patrol_mission(
        self,
        mission_id: Id,
        mission_name: Text | None = None,
        assigned_units: list[Id] | None = None,
        assigned_area: list[Any] | None = None,
    ) -> Lookup:
        """What is empty keeps its old value, as does an area of under 3 points."""
        number, mission = self._changed_mission(mission_id, True, mission_name, assigned_units)
        if assigned_area and len(assigned_area) >= areas.LEAST_CORNERS:
            mission["assignedArea"] = self._area(mission, assigned_area)
        return self._set_mission(Verb.UPDATE_MISSION, number, mission)

    @order
    def create_strike_mission(
        self, mission_name: Text, assigned_attackers: list[Id], assigned_targets: list[Id]
    ) -> Lookup:
        mission = self._new_mission(mission_name, assigned_attackers)
        mission["assignedTargetIds"] = self._known(assigned_targets)
        return self._set_mission(Verb.CREATE_MISSION, len(self._catalogue.missions), mission)

    @order
    def update_strike_mission(
        self,
        mission_id: Id,
        mission_name: Text | None = None,
        assigned_attackers: list[Id] | None = None,
        assigned_targets: list[Id] | None = None,
    ) -> Lookup:
        """What is empty keeps its old value."""
        number, mission = self._changed_mission(mission_id, False, mission_name, assigned_attackers)
        if assigned_targets:
            mission["assignedTargetIds"] = self._known(assigned_targets)
        return self._set_mission(Verb.UPDATE_MISSION, number, mission)

    @order
    def delete_mission(self, mission_id: Id) -> Lookup:
        """Its aircraft fly on as they were."""
        number = self._mission_number(mission_id)
        self._give(Verb.DELETE_MISSION, lambda blank: blank.mission.number.fill(number))
        return None

    @order
    def move_aircraft(self, aircraft_id: Id, new_coordinates: Any, longitude: Any = None) -> Lookup:
        """The new route is several points, a single one, or a latitude and a longitude."""
        self._move(self._row(aircraft_id, Kind.AIRCRAFT), new_coordinates, longitude)
        return methodcaller("get_aircraft", aircraft_id)

    @order
    def move_ship(self, ship_id: Id, new_coordinates: Any, longitude: Any = None) -> Lookup:
        """The new route is several points, a single one, or a latitude and a longitude."""
        self._move(self._row(ship_id, Kind.SHIP), new_coordinates, longitude)
        return methodcaller("get_ship", ship_id)

    @order
    def handle_aircraft_attack(
        self,
        aircraft_id: Id,
        target_id: Id,
        weapon_id: Id | None = None,
        weapon_quantity: Quantity = 1,
    ) -> Lookup:
        """Fire from a store, by default the best, at anything of another side and at any range."""
        self._attack(self._row(aircraft_id, Kind.AIRCRAFT), target_id, weapon_id, weapon_quantity)
        return None

    @order
    def handle_ship_attack(
        self, ship_id: Id, target_id: Id, weapon_id: Id | None = None, weapon_quantity: Quantity = 1
    ) -> Lookup:
        """Fire from a store, by default the best, at anything of another side and at any range."""
        self._attack(self._row(ship_id, Kind.SHIP), target_id, weapon_id, weapon_quantity)
        return None

    @order
    def aircraft_return_to_base(self, aircraft_id: Id) -> Lookup:
        """A toggle: an aircraft that is already returning stops."""
        self._give(Verb.RETURN, unit=self._row(aircraft_id, Kind.AIRCRAFT))
        return methodcaller("get_aircraft", aircraft_id)

    @order
    def land_aircraft(self, aircraft_id: Id) -> Lookup:
        """Straight into the hangar of its base, however far away that is."""
        self._give(Verb.LAND, unit=self._row(aircraft_id, Kind.AIRCRAFT))
        return None

    land_aicraft = land_aircraft  # as BLADE spells it

    def _take_off(self, base: int, aircraft_id: str | None) -> Lookup:
        aircraft = NONE if aircraft_id is None else self._row(aircraft_id, Kind.AIRCRAFT)
        self._give(Verb.TAKE_OFF, unit=base, target=aircraft)
        return lambda scenario: scenario.aircraft[-1]

    def _move(self, unit: int, route: Any, longitude: Any) -> None:
        route = route.tolist() if isinstance(route, np.ndarray) else route
        if longitude is not None:
            route = [route, longitude]
        if isinstance(route, list | tuple) and route and isinstance(route[0], Real):
            route = [route]
        places = to_places(_points("new_coordinates", route))
        length = places.shape[1]
        self._simulation = self._simulation.with_room(waypoints=length - 1)
        self._give(
            Verb.MOVE,
            lambda blank: np.copyto(blank.route[:, :length], places),
            unit=unit,
            quantity=length,
        )

    def _attack(self, unit: int, target_id: str, weapon_id: str | None, quantity: int) -> None:
        stores = [store["id"] for store in self._catalogue.units[unit]["weapons"]]
        if weapon_id is not None and weapon_id not in stores:
            raise OrderError(f"the shooter has no store {brief(weapon_id)}")
        store = NONE if weapon_id is None else stores.index(weapon_id)
        target = self._catalogue.target(*self._known([target_id]))
        self._give(Verb.ATTACK, unit=unit, target=target, store=store, quantity=quantity)

    def _new_mission(self, name: str, unit_ids: list[str]) -> Json:
        missions = self._catalogue.missions
        return {
            "id": fresh_id("mission", {mission["id"] for mission in missions}, len(missions) + 1),
            "name": name,
            "sideId": self._acting_side(),
            "assignedUnitIds": self._known(unit_ids),
            "active": True,
        }

    def _changed_mission(
        self, id: str, is_patrol: bool, name: str | None, unit_ids: list[str] | None
    ) -> tuple[int, Json]:
        number = self._mission_number(id)
        mission = self._catalogue.missions[number]
        if layout.is_patrol(mission) != is_patrol:
            raise OrderError(f"mission {brief(id)} is not a {'patrol' if is_patrol else 'strike'}")
        members = self._known(unit_ids) if unit_ids else mission["assignedUnitIds"]
        return number, mission | {"name": name or mission["name"], "assignedUnitIds": members}

    def _set_mission(self, verb: Verb, number: int, mission: Json) -> Lookup:
        catalogue = self._catalogue
        self._simulation = self._simulation.with_room(
            members=len(mission["assignedUnitIds"]),
            targets=len(layout.target_ids(mission)),
            corners=len(mission.get("assignedArea", ())),
        )
        self._give(
            verb, lambda blank: encoding.fill_mission(blank.mission, (), catalogue, number, mission)
        )
        missions = (*catalogue.missions[:number], mission, *catalogue.missions[number + 1 :])
        self._catalogue = catalogue.replace(missions=missions)
        kind = "patrol" if layout.is_patrol(mission) else "strike"
        return methodcaller(f"get_{kind}_mission", mission["id"])

    def _area(self, mission: Json, points: list[Any]) -> list[Json]:
        def fields(number: int, point: Any) -> Any:
            if isinstance(point, str | Integral):
                return self._reference_point(str(point))
            if isinstance(point, ReferencePoint | dict):
                return point
            return corner(mission["id"], number, *_points("assigned_area", [point])[0])

        return [
            self._catalogue.point(fields(number, point), mission["sideId"])
            for number, point in enumerate(points, 1)
        ]

    def _row(self, id: str, kind: Kind) -> int:
        row = self._catalogue.target(id)
        if self._catalogue.kinds.get(row) != kind:
            raise _make_unknown_id_error(kind.name.lower(), id, self._catalogue.unit_index)
        return row

    def _known(self, ids: list[str]) -> list[str]:
        """Each id is of a unit, lost or not, or of a weapon that has been launched."""
        for id in ids:
            target = self._catalogue.target(id)
            number = target - self._catalogue.weapon_base
            if target < 0 or (number >= 0 and number >= self._simulation.state.launched.max()):
                raise _make_unknown_id_error("unit or weapon", id, self._catalogue.unit_index)
        return ids

    def _mission_number(self, id: str) -> int:
        for number, mission in enumerate(self._catalogue.missions):
            if mission["id"] == id:
                return number
        raise _make_unknown_id_error("mission", id, IdIndex(self._catalogue.missions))

    def _reference_point(self, id: str) -> Json:
        for point in self._catalogue.reference_points:
            if point["id"] == id:
                return point
        raise _make_unknown_id_error(
            "reference point", id, IdIndex(self._catalogue.reference_points)
        )

    def _acting_side(self) -> str:
        if self.current_side_id not in self._catalogue.sides:
            raise OrderError(f"current_side_id {brief(self.current_side_id)} is not a side's id")
        return self.current_side_id
