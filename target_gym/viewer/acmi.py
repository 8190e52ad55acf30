"""Tacview's ACMI 2.2 text, from Panopticon documents."""

import math
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import Any

from target_gym.blade.json_text import Json
from target_gym.blade.playback import Frame
from target_gym.scenario.state import Kind
from target_gym.viewer.flight_documents import METRES_PER_FOOT, METRES_PER_NM
from target_gym.viewer.scene import Mark, distinct_colours

_TYPES = {
    Kind.AIRBASE: "Ground+Static+Aerodrome",
    Kind.FACILITY: "Ground+AntiAircraft",
    Kind.SHIP: "Sea+Watercraft+Warship",
    Kind.AIRCRAFT: "Air+FixedWing",
    None: "Weapon+Missile",
}
_COLOURS = ("blue", "red", "green", "orange", "violet", "yellow", "cyan")  # all that it knows
_EPOCH = datetime(1970, 1, 1)  # `fromtimestamp` rejects earlier times on some platforms
_PLACE = ("latitude", "longitude", "altitude")


def acmi_lines(frames: Iterable[Frame], marks: list[Mark], caption: str) -> Iterator[str]:
    """An object is written when it moves, and removed when it lands or is lost."""
    yield from ("FileType=text/acmi/tacview", "FileVersion=2.2")
    bookmarks, objects, before = {mark.frame: mark.text for mark in marks}, _Objects(), None
    for index, frame in enumerate(frames):
        if before is None:
            start, before = math.floor(frame.body["currentTime"]), frame
            yield f"0,ReferenceTime={(_EPOCH + timedelta(seconds=start)).isoformat()}Z"
            yield "0,DataSource=target_gym"
            yield f"0,Title={_escaped(frame.body['name'])}"
            yield f"0,Comments={_escaped(caption)}"
        objects.meet(frame)
        # A weapon that flew between two frames leaves its shooter in the first of them.
        shots = frame.shots_since(before)
        for shooter, weapon in shots:
            yield from objects.put(None, weapon | {key: shooter[key] for key in _PLACE})
        yield f"#{frame.body['currentTime'] - start:.3f}"

        shown = {id: unit for id, unit in frame.units.items() if not unit.hangared}
        for kind, unit, _ in shown.values():
            yield from objects.put(kind, unit)
        for weapon in [*frame.body["weapons"], *(weapon for _, weapon in shots)]:
            yield from objects.put(None, objects.level_with_target(weapon))
        for unit, cause in frame.losses_since(before):
            if unit["id"] in objects.numbers and index not in bookmarks:
                yield from objects.put(before.units[unit["id"]].kind, unit)
                yield objects.format_event("Destroyed", unit, cause)
        for id, (_, unit, is_hangared) in frame.units.items():
            if is_hangared and id in objects.numbers:
                yield objects.format_event("Landed", unit, "landed")
                # Tacview takes a removal without this event for a destruction.
                yield objects.format_event("LeftArea", unit, "is in a hangar")
        if index in bookmarks:
            yield f"0,Event=Bookmark|{bookmarks[index]}"
        yield from objects.keep_only({*shown, *(weapon["id"] for weapon in frame.body["weapons"])})
        before = frame


class _Objects:
    """What Tacview has been told of, by id."""

    def __init__(self) -> None:
        self.numbers: dict[str, str] = {}
        self._transforms: dict[str, str] = {}
        self._altitudes: dict[str, float] = {}
        self._count = count(1)

    def meet(self, frame: Frame) -> None:
        sides = frame.body["sides"]
        colours = distinct_colours([side["color"] for side in sides], _COLOURS)
        self._sides = {s["id"]: (s["name"], c.title()) for s, c in zip(sides, colours, strict=True)}

    def put(self, kind: Kind | None, record: Json) -> Iterator[str]:
        id, transform = record["id"], _transform(kind, record)
        if id not in self.numbers:
            self.numbers[id] = f"{next(self._count):x}"
            properties = _properties(kind, record, *self._sides[record["sideId"]])
            yield f"{self.numbers[id]},T={transform},{properties}"
        elif transform != self._transforms[id]:
            yield f"{self.numbers[id]},T={transform}"
        self._transforms[id], self._altitudes[id] = transform, record["altitude"]

    def format_event(self, event_type: str, record: Json, description: str) -> str:
        text = _escaped(f"{record['name']} {description}".replace("|", "/"))
        return f"0,Event={event_type}|{self.numbers[record['id']]}|{text}"

    def level_with_target(self, weapon: Json) -> Json:
        """No rule reads altitude, so at its own a weapon would seem to miss what it hits."""
        own = self._altitudes.get(weapon["id"], weapon["altitude"])
        return weapon | {"altitude": self._altitudes.get(weapon["targetId"], own)}

    def keep_only(self, ids: set[str]) -> Iterator[str]:
        for id in [id for id in self.numbers if id not in ids]:
            del self._transforms[id], self._altitudes[id]
            yield f"-{self.numbers.pop(id)}"


def _position(record: Json) -> str:
    altitude_m = record["altitude"] * METRES_PER_FOOT
    return f"{record['longitude']:.7f}|{record['latitude']:.7f}|{altitude_m:.2f}"


def _transform(kind: Kind | None, record: Json) -> str:
    if kind in (Kind.AIRBASE, Kind.FACILITY):
        return _position(record)
    angles: list[Any] = [record.get("roll"), record.get("pitch"), record["heading"]]
    known = (angle if isinstance(angle, int | float) else 0 for angle in angles)
    return "|".join([_position(record), *(f"{angle:z.2f}" for angle in known)])


def _properties(kind: Kind | None, record: Json, side: str, colour: str) -> str:
    properties = {
        "Type": _TYPES[kind],
        "Name": record["className"] or record["name"],  # by which Tacview picks a model
        "Pilot": record["name"],
        "Coalition": side,
        "Color": colour,
    }
    if kind in (Kind.FACILITY, Kind.SHIP):
        properties["EngagementRange"] = f"{record['range'] * METRES_PER_NM:.0f}"
    return ",".join(f"{name}={_escaped(value)}" for name, value in properties.items())


def _escaped(text: str) -> str:
    """A backslash goes before a comma or a line break. One of the text's own cannot stand there."""
    lines = ("".join(c if c >= " " else " " for c in line) for line in text.splitlines())
    parted = re.sub(r"\\(?=\s*(?:[,\n]|\Z))", "\N{FULLWIDTH REVERSE SOLIDUS}", "\n".join(lines))
    return re.sub(r"[,\n]", r"\\\g<0>", parted)
