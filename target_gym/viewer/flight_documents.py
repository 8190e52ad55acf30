"""A flight as Panopticon documents, with x to the east of an origin and y to the north."""

from collections.abc import Iterable, Iterator

import numpy as np

from target_gym.blade import layout
from target_gym.blade.json_text import Json
from target_gym.blade.playback import Frame
from target_gym.flight.params import PlaneParams3D
from target_gym.scenario.geometry import KM_PER_NM
from target_gym.viewer.fleet import Fleet, wrapped
from target_gym.viewer.globe import Projection
from target_gym.viewer.scene import Origin

METRES_PER_FOOT = 0.3048
METRES_PER_NM = 1000 * KM_PER_NM

_KG_PER_POUND = 0.45359237
_NOON = 1_750_507_200  # of 21 June 2025, in UTC
_SIDE = {"sideId": "flight", "sideColor": "blue"}


def flight_frames(
    title: str,
    names: list[str],
    timed: Iterable[tuple[float, Fleet]],
    origin: Origin,
    params: PlaneParams3D,
) -> Iterator[Frame]:
    """Each aircraft also has a `pitch` and a `roll`, to the right, which the web app ignores."""
    projection, leg = Projection(*origin), 1
    start = _NOON - round(240 * origin[1])  # local noon, so that it flies in daylight
    body = {
        "id": title,
        "name": title,
        "startTime": start,
        "duration": int(params.max_steps_in_episode) * float(params.delta_t),
        "sides": [{"id": "flight", "name": "Flight", "color": "blue"}],
    }
    centre = dict.fromkeys(["defaultCenter", "currentCameraCenter"], origin[::-1])
    zoom = dict.fromkeys(["defaultZoom", "currentCameraZoom"], 10)
    for seconds, fleet in timed:
        leg += bool(fleet.restarted)  # new ids, or a viewer would fly them back to the start
        latitude, longitude = projection.to_globe(fleet.ground / METRES_PER_NM)
        from_north = np.angle(projection.north(latitude, longitude)) - fleet.heading
        numbers = {
            "latitude": latitude,
            "longitude": longitude,
            "altitude": fleet.altitude / METRES_PER_FOOT,
            "heading": np.degrees(from_north) % 360,
            "pitch": np.degrees(wrapped(fleet.pitch)),
            "roll": -np.degrees(wrapped(fleet.bank)),
            "speed": fleet.speed * 3600 / METRES_PER_NM,
            "currentFuel": np.maximum(fleet.fuel, 0) / _KG_PER_POUND,
        }
        fixed: Json = _SIDE | {"className": "A320", "fuelRate": 0, "range": 0}
        fixed["maxFuel"] = float(params.initial_fuel_quantity) / _KG_PER_POUND
        aircraft = [
            {"id": f"{name}-{leg}", "name": name, **fixed}
            | {key: float(values[index]) for key, values in numbers.items()}
            for index, name in enumerate(names)
        ]
        now = body | {"currentTime": start + seconds, "aircraft": aircraft}
        yield Frame(layout.document({"currentScenario": now, "mapView": centre | zoom}))
