"""Hand-built scenarios for tests, and the sphere by the textbook, to check the engine against."""

import math

from target_gym.blade import Game
from target_gym.scenario import Capacities

# Every test scenario fits these, so one compiled tick serves them all.
SHARED = Capacities(
    sides=3,
    surface_units=8,
    aircraft=8,
    stores=3,
    waypoints=128,
    missiles=256,
    interceptors=256,
    missions=8,
    members=8,
    targets=8,
    corners=8,
)
NM = math.degrees(1.852 / 6371)  # in degrees of a great circle
FLAGS = {
    "attack": "AIRCRAFT_ATTACK_HOSTILE",
    "chase": "AIRCRAFT_CHASE_HOSTILE",
    "bingo": "AIRCRAFT_RTB_WHEN_OUT_OF_RANGE",
    "strike_rtb": "AIRCRAFT_RTB_WHEN_STRIKE_MISSION_COMPLETE",
    "sam": "SAM_ATTACK_HOSTILE",
    "ship": "SHIP_ATTACK_HOSTILE",
}
# What the web app needs of each record.
PLACED = {"id", "name", "sideId", "latitude", "longitude", "altitude", "sideColor"}
MOBILE = PLACED | {
    "className",
    "heading",
    "speed",
    "currentFuel",
    "maxFuel",
    "fuelRate",
    "range",
    "route",
}
KEYS = {
    "sides": {"id", "name", "totalScore", "color"},
    "aircraft": MOBILE | {"selected", "weapons", "homeBaseId", "rtb", "targetId"},
    "ships": MOBILE | {"selected", "weapons", "aircraft"},
    "facilities": PLACED | {"className", "range", "weapons"},
    "airbases": PLACED | {"className", "aircraft"},
    "weapons": MOBILE | {"targetId", "lethality", "maxQuantity", "currentQuantity"},
    "referencePoints": PLACED,
    "assignedArea": PLACED,
    "missions": {"id", "name", "sideId", "assignedUnitIds", "active"},
}


def placed(id, side, at, **fields):
    return {"id": id, "name": id, "sideId": side, "latitude": at[0], "longitude": at[1], **fields}


def mobile(id, side, at, speed, **fields):
    fuel = {"currentFuel": 10_000, "maxFuel": 10_000, "fuelRate": 3600}
    return placed(id, side, at, **{"speed": speed, "range": 60, "heading": 0} | fuel | fields)


def store(id="dart", rounds=10, reach=30, speed=1800, lethality=0, **fields):
    flight = {
        "currentFuel": 3600 * reach / speed,
        "lethality": lethality,
        "currentQuantity": rounds,
    }
    return mobile(id, "blue", (0, 0), speed, **flight | fields)


def weapon(id, side, at, target, **fields):
    return store(id, rounds=1, **fields) | placed(id, side, at, targetId=target)


def aircraft(id, side="blue", at=(0, 0), speed=360, **fields):
    return mobile(id, side, at, speed, **fields)


def ship(id, side="blue", at=(0, 0), speed=20, **fields):
    return mobile(id, side, at, speed, **fields)


def facility(id, side="red", at=(0, 0), **fields):
    return placed(id, side, at, **{"range": 60} | fields)


def airbase(id, side="blue", at=(0, 0), **fields):
    return placed(id, side, at, **fields)


def patrol(id, units, area, side="blue", **fields):
    return {
        "id": id,
        "name": id,
        "sideId": side,
        "assignedUnitIds": units,
        "assignedArea": area,
        **fields,
    }


def strike(id, units, targets, side="blue", **fields):
    assigned = {"assignedUnitIds": units, "assignedTargetIds": targets}
    return {"id": id, "name": id, "sideId": side, **assigned, **fields}


def contents(flags="attack chase sam ship", **lists):
    """A file in which blue and red are hostile, green is not, and every side has these flags."""
    sides = ["blue", "red", "green"]
    body = {
        "id": "test",
        "name": "Test",
        "startTime": 1_700_000_000,
        "currentTime": 1_700_000_000,
        "duration": 14_400,
        "sides": [{"id": id, "name": id.upper(), "color": id} for id in sides],
        "relationships": {"hostiles": {"blue": ["red"], "red": ["blue"]}, "allies": {}},
        "doctrine": {id: {FLAGS[flag]: flag in flags.split() for flag in FLAGS} for id in sides},
    }
    return {"currentScenario": body | lists, "currentSideId": "blue"}


def game(flags="attack chase sam ship", seed=0, **lists):
    return Game(contents(flags, **lists), seed=seed, capacities=SHARED)


def run(game, ticks, action=None):
    """The scenario after some ticks, the first with an action that must succeed."""
    for tick in range(ticks):
        assert "order_errors" not in game.step(None if tick else action)[4]
    return game.current_scenario


def ticks_until(game, happened, most=3000):
    return next(tick for tick in range(1, most) if happened(game.step()[0]))


def ids(objects):
    return [item.id for item in objects]


def at(unit):
    return [unit.latitude, unit.longitude]


def km(p, q):
    lat_p, lon_p, lat_q, lon_q = map(math.radians, (*p, *q))
    a = math.sin((lat_q - lat_p) / 2) ** 2
    a += math.cos(lat_p) * math.cos(lat_q) * math.sin((lon_q - lon_p) / 2) ** 2
    return 2 * 6371 * math.atan2(math.sqrt(a), math.sqrt(max(0, 1 - a)))


def bearing(p, q):
    lat_p, lon_p, lat_q, lon_q = map(math.radians, (*p, *q))
    east = math.sin(lon_q - lon_p) * math.cos(lat_q)
    north = math.cos(lat_p) * math.sin(lat_q) - math.sin(lat_p) * math.cos(lat_q) * math.cos(
        lon_q - lon_p
    )
    return math.degrees(math.atan2(east, north)) % 360


def turn(a, b):
    """The angle between two headings."""
    return abs((a - b + 180) % 360 - 180)


def assert_the_web_app_opens(file):
    def check(holder):
        for key in KEYS.keys() & holder.keys():
            for record in holder[key]:
                assert KEYS[key] <= record.keys() and "sideName" not in record, (key, record)
                check(record)

    body = file["currentScenario"]
    assert {"currentSideId", "selectedUnitId"} <= file.keys()
    assert {"defaultCenter", "currentCameraCenter", "defaultZoom", "currentCameraZoom"} <= file[
        "mapView"
    ].keys()
    scalars = {"id", "name", "startTime", "currentTime", "duration", "timeCompression"}
    assert scalars | KEYS.keys() - {"assignedArea"} | {"relationships", "doctrine"} <= body.keys()
    check(body)
    assert all(len(body["doctrine"][side["id"]]) >= 6 for side in body["sides"])
    assert all(flying["route"] for flying in body["weapons"])
    assert len({flying["id"] for flying in body["weapons"]}) == len(body["weapons"])
