"""From the engine's arrays back to a document, one list at a time, when it is first read."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import jax
import numpy as np

from target_gym.blade.catalogue import Catalogue, fresh_id
from target_gym.blade.json_text import Json
from target_gym.blade.layout import UNIT_LISTS
from target_gym.blade.objects import corner
from target_gym.blade.points import to_points
from target_gym.scenario import fuel
from target_gym.scenario.state import GONE, Duty, Fate, State, Status


class Snapshot(Mapping[str, Any]):
    """The `currentScenario` of a document, for one state. Its records share parts, so copy them."""

    def __init__(self, catalogue: Catalogue, ticks: int, fetch: Callable[[], State]) -> None:
        self.catalogue, self._fetch = catalogue, fetch
        self._read: Json = {"currentTime": catalogue.body["currentTime"] + ticks}

    def __iter__(self) -> Iterator[str]:
        return iter(self.catalogue.body)

    def __len__(self) -> int:
        return len(self.catalogue.body)

    def __contains__(self, key: object) -> bool:
        return key in self.catalogue.body

    def __getitem__(self, key: str) -> Any:
        if key not in self._read:
            self._read[key] = self._value(key)
        return self._read[key]

    def end_of(self, unit: Json) -> tuple[Json, str]:
        """The record of a lost unit, moved to where it was lost, and the cause."""
        row = self.catalogue.rows[unit["id"]]
        status = Status(self._units.status[row])
        base = self._units.hangar[row] if status == Status.LOST_WITH_BASE else row
        latitude, longitude = self._positions[base]
        cause = status.name.lower().replace("_", " ")
        return unit | {"latitude": latitude, "longitude": longitude}, cause

    def spent_since(self, before: "Snapshot") -> list[tuple[str, Json]]:
        """The shooter's id and the last record of weapons that were both fired and ended since."""
        table = self._state.weapons
        spent = self._in_order(
            (table.fate > Fate.FLYING) & (table.number >= before._state.launched)
        )
        return list(
            zip(map(self._id, table.shooter[spent].tolist()), self._weapons(spent), strict=True)
        )

    def _value(self, key: str) -> Any:
        if key in UNIT_LISTS:
            of_kind = (row for row, kind in self.catalogue.kinds.items() if kind == UNIT_LISTS[key])
            rows = self._listed if key == "aircraft" else of_kind
            return [
                self._unit(row, key) for row in rows if self._units.status[row] == Status.ACTIVE
            ]
        if key == "weapons":
            return self._weapons(self._in_order(self._state.weapons.fate == Fate.FLYING))
        if key == "missions":
            duties = self._state.missions.duty.tolist()
            return [
                self._mission(row)
                for row in self._state.mission_roster.rows.tolist()
                if duties[row]
            ]
        if key == "referencePoints":
            return list(self.catalogue.reference_points)
        return self.catalogue.body[key]

    @cached_property
    def _state(self) -> Any:
        return self._fetch()

    @cached_property
    def _units(self) -> Any:
        """The unit table as lists, which are quicker to read one value at a time."""
        units = self._state.units
        return jax.tree.map(np.ndarray.tolist, units.replace(place=None, rounds=units.rounds.T))

    @cached_property
    def _listed(self) -> list[int]:
        """The rows of all aircraft, in list order."""
        return self._state.roster.rows[self._state.capacities.surface_units :].tolist()

    @cached_property
    def _positions(self) -> list[list[float]]:
        return self._points(self._state.units.place)

    @cached_property
    def _hangars(self) -> dict[int, list[int]]:
        queues: dict[int, list[int]] = {}
        for row in self._listed:
            if self._units.status[row] == Status.HANGARED:
                queues.setdefault(self._units.hangar[row], []).append(row)
        return queues

    @cached_property
    def _routes(self) -> list[list[list[float]]]:
        routes = self._state.routes
        ring = routes.later.shape[1]
        rows, steps = np.nonzero(np.arange(routes.length.max()) < routes.length[:, None])
        later = routes.later[:, (routes.ring_start[rows] + steps - 1) % ring, rows]
        points = self._points(np.where(steps == 0, routes.next[:, rows], later))
        ends = np.cumsum(routes.length).tolist()
        return [points[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def _points(self, places: np.ndarray) -> list[list[float]]:
        """Latitudes and longitudes. One that came from the file keeps every digit that it had."""
        exact = self.catalogue.exact_points
        return [list(exact.get(point, point)) for point in to_points(places)]

    def _unit(self, row: int, key: str, carrier: int | None = None) -> Json:
        units, record = self._units, self.catalogue.units[row]
        latitude, longitude = self._positions[row if carrier is None else carrier]
        here = {"latitude": latitude, "longitude": longitude}
        unit = record | here
        if key != "airbases":
            unit["weapons"] = [
                {**store, **here, "currentQuantity": rounds}
                for store, rounds in zip(record["weapons"], units.rounds[row], strict=False)
                if rounds
            ]
        if key in ("airbases", "ships"):
            unit["aircraft"] = [self._unit(a, "aircraft", row) for a in self._hangars.get(row, ())]
        if key in ("ships", "aircraft"):
            filled = self._exact(units.fuel[row], record["currentFuel"], record["maxFuel"])
            unit["currentFuel"] = fuel.left(filled, record["fuelRate"], units.burn_s[row])
            unit["heading"] = self._exact(units.heading[row], record["heading"])
            unit["route"] = self._routes[row]
        if key == "aircraft":
            unit["rtb"] = units.returning[row]
            unit["homeBaseId"] = self._id(units.home[row], record["homeBaseId"])
            unit["targetId"] = self._id(units.target[row], record["targetId"])
        return unit

    def _in_order(self, weapons: np.ndarray) -> np.ndarray:
        """The slots of a mask, in launch order."""
        slots = np.flatnonzero(weapons)
        return slots[np.argsort(self._state.weapons.number[slots])]

    def _weapons(self, slots: np.ndarray) -> list[Json]:
        catalogue, table = self.catalogue, self._state.weapons
        columns = (
            table.number,
            table.shooter,
            table.store,
            table.target,
            table.heading,
            table.burn_s,
        )
        weapons = []
        for number, shooter, store, target, heading, burn_s, (latitude, longitude), aim in zip(
            *(column[slots].tolist() for column in columns),
            self._points(table.place[:, slots]),
            self._points(table.aim[:, slots]),
            strict=True,
        ):
            if shooter < 0:
                weapon = dict(catalogue.body["weapons"][number])
                weapon["route"] = weapon["route"] or [aim]
                heading = self._exact(heading, weapon["heading"])
            else:
                unit = catalogue.units[shooter]
                weapon = dict(unit["weapons"][store])
                weapon["id"] = catalogue.weapon_id(number)
                weapon["name"] = f"{weapon['name']} #{number + 1}"
                weapon["sideId"], weapon["sideColor"] = unit["sideId"], unit["sideColor"]
                weapon["route"], weapon["maxQuantity"], weapon["currentQuantity"] = [aim], 1, 1
            weapon["latitude"], weapon["longitude"], weapon["heading"] = (
                latitude,
                longitude,
                heading,
            )
            weapon["currentFuel"] = fuel.left(weapon["currentFuel"], weapon["fuelRate"], burn_s)
            weapon["targetId"] = self._id(target, weapon["targetId"] or "")
            weapons.append(weapon)
        return weapons

    def _mission(self, row: int) -> Json:
        """Its record, with whatever orders given as arrays have changed."""
        catalogue, table = self.catalogue, self._state.missions
        number, is_patrol = int(table.number[row]), table.duty[row] == Duty.PATROL
        if 0 <= number < len(catalogue.missions):
            mission = dict(catalogue.missions[number])
        else:
            id = fresh_id("mission", {mission["id"] for mission in catalogue.missions}, number + 1)
            side_id = list(catalogue.sides)[table.side[row]]
            mission = {"id": id, "name": id, "sideId": side_id, "active": bool(table.active[row])}
        lists = {"assignedUnitIds": table.members} | (
            {} if is_patrol else {"assignedTargetIds": table.targets}
        )
        for key, column in lists.items():
            named = [target for target in column[:, row].tolist() if target >= 0]
            recorded = map(catalogue.target, mission.setdefault(key, []))
            if [t for t in recorded if t in catalogue.units] != [
                t for t in named if t in catalogue.units
            ]:
                mission[key] = [self._id(target) for target in named]
        if is_patrol:
            area = table.area[:, : table.corners[row], row].T
            recorded_area = [
                (p["latitude"], p["longitude"]) for p in mission.get("assignedArea", ())
            ]
            if not np.array_equal(np.array(recorded_area, area.dtype).reshape(-1, 2), area):
                mission["assignedArea"] = [
                    catalogue.point(corner(mission["id"], n, *point), mission["sideId"])
                    for n, point in enumerate(area.tolist(), 1)
                ]
        return mission

    def _id(self, target: int, recorded: str = "") -> str:
        catalogue = self.catalogue
        if target >= catalogue.weapon_base:
            return catalogue.weapon_id(
                int(self._state.weapons.number[target - catalogue.weapon_base])
            )
        if target >= 0:
            return catalogue.units[target]["id"]
        if target != GONE:
            return ""
        # It must still name something when loaded again, since dropping a target takes a tick.
        return recorded if catalogue.target(recorded) == GONE else f"{catalogue.weapon_prefix}gone"

    def _exact(self, value: float, *recorded: float) -> float:
        """The number of the file that `value` is the rounding of, if any."""
        rounded = self._state.units.fuel.dtype.type
        return next((number for number in recorded if float(rounded(number)) == value), value)
