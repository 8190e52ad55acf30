"""A scenario and the choices that make it a task, checked and turned into arrays."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import jax
import numpy as np

from target_gym.blade import layout, sizing
from target_gym.blade.arrays import ScenarioArrays, arrays_of
from target_gym.blade.json_text import Json
from target_gym.errors import check_count
from target_gym.scenario.areas import LEAST_CORNERS
from target_gym.scenario.blank import float_type
from target_gym.scenario.command.briefing import Briefing, Layout
from target_gym.scenario.state import Capacities, Kind
from target_gym.scenario.tables import NONE

MOST_SEATS = 1024
MOST_IN_VIEW = 256  # of contacts, of friends and of missions

_MOST_LISTED = 40

Made = TypeVar("Made")


@dataclasses.dataclass(frozen=True)
class Team:
    """A side and three lists of units, by id or by name. None stands for the default."""

    side: str
    units: tuple[str, ...] | None = None
    objectives: tuple[str, ...] | None = None
    protect: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Setup:
    """Equal by value, so that tasks on one file share their compiled code."""

    text: str = dataclasses.field(repr=False)  # a document, as JSON
    teams: tuple[Team, ...]
    ticks_per_step: int = 30
    salvo: int = 1
    full_view: bool = False
    max_contacts: int = 16
    max_friends: int = 8
    max_missions: int = 4
    text_digest: str = dataclasses.field(init=False)  # stands for `text` in the repr

    def __post_init__(self) -> None:
        object.__setattr__(self, "text_digest", hashlib.sha256(self.text.encode()).hexdigest()[:16])
        check_count("ticks_per_step", self.ticks_per_step, 1, 10**5)
        check_count("salvo", self.salvo, 1, 1000)
        for name in ("max_contacts", "max_friends", "max_missions"):
            check_count(name, getattr(self, name), 0, MOST_IN_VIEW)
        if not isinstance(self.full_view, bool):
            raise TypeError(f"full_view must be True or False, got {self.full_view!r}.")
        self.briefing  # noqa: B018  # a wrong name should fail here, and not at the first step

    @cached_property
    def document(self) -> Json:
        return json.loads(self.text)

    @property
    def body(self) -> Json:
        return self.document["currentScenario"]

    @cached_property
    def roster(self) -> str:
        """A digest of the sides, units and stores, which give the engine's params their meaning."""
        listed = [
            [unit["id"], unit["sideId"], len(layout.stores(kind, unit))]
            for _, kind, unit in layout.units(self.body)
        ]
        sides = [side["id"] for side in self.body["sides"]]
        return hashlib.sha256(json.dumps([sides, listed]).encode()).hexdigest()[:16]

    @cached_property
    def commanded(self) -> list[list[Json]]:
        """The units of each team."""
        teams = []
        for team, side in zip(self.teams, self._sides, strict=True):
            able = self._units(lambda kind, own: own and kind >= Kind.SHIP, side)
            what = f"aircraft or ship of {side['name']!r}"
            teams.append(able if team.units is None else _find_each(what, team.units, able))
            if not teams[-1]:
                raise ValueError(f"There is no {what} to command.")
        if (count := sum(map(len, teams))) > MOST_SEATS:
            raise ValueError(f"{count:,} units is over the limit of {MOST_SEATS:,}: give units=.")
        return teams

    @property
    def arrays(self) -> ScenarioArrays:
        return once_per_precision(self, self._make_arrays)

    @property
    def briefing(self) -> Briefing:
        return once_per_precision(self, self._make_briefing)

    @cached_property
    def _sides(self) -> list[Json]:
        return [find("side", team.side, self.body["sides"]) for team in self.teams]

    @cached_property
    def _plans(self) -> list[list[int]]:
        """For each team, the numbers of the missions that its aircraft may join."""

        def is_flyable(mission: Json) -> bool:
            has_area = len(mission.get("assignedArea", ())) >= LEAST_CORNERS
            return mission["active"] and (has_area or bool(layout.target_ids(mission)))

        missions = list(enumerate(self.body["missions"])) if self.max_missions else []
        return [
            [
                n
                for n, mission in missions
                if mission["sideId"] == side["id"] and is_flyable(mission)
            ]
            for side in self._sides
        ]

    @cached_property
    def _capacities(self) -> Capacities:
        units = [unit for team in self.commanded for unit in team]
        plans = [self.body["missions"][number] for team in self._plans for number in team]
        return sizing.capacities_under_orders(
            self.body, units, self.salvo, self.ticks_per_step, plans
        )

    def _units(self, wanted: Any, side: Json) -> list[Json]:
        listed = layout.units(self.body)
        return [unit for _, kind, unit in listed if wanted(kind, unit["sideId"] == side["id"])]

    def _objectives(self, team: Team, side: Json) -> list[Json]:
        others = self._units(lambda kind, own: not own, side)
        if team.objectives is not None:
            return _find_each("unit of another side", team.objectives, others)
        missions = (m for m in self.body["missions"] if m["sideId"] == side["id"] and m["active"])
        struck = {id for mission in missions for id in layout.target_ids(mission)}
        return [unit for unit in others if unit["id"] in struck]

    def _make_arrays(self) -> ScenarioArrays:
        return arrays_of(self.document, self._capacities)

    def _find_strike_targets(self, sides: np.ndarray) -> np.ndarray | None:
        """Return the rows that `sides` or their units strike, or None if they have no strike."""
        missions: Any = self.arrays.state.missions
        unit_sides = np.asarray(self.arrays.params.side)
        member_sides = np.where(
            missions.members < 0, NONE, unit_sides.take(missions.members, mode="clip")
        )
        is_own = np.isin(missions.side, sides) | np.isin(member_sides, sides).any(axis=0)
        targets = missions.targets[:, is_own & missions.active]
        if np.all(targets < 0):
            return None
        return np.unique(targets[(targets >= 0) & (targets < len(unit_sides))])

    def _make_briefing(self) -> Briefing:
        arrays = self.arrays
        rows, count = arrays.catalogue.rows, self._capacities.units

        def masks(teams: Sequence[list[Json]]) -> np.ndarray:
            return np.array([np.isin(range(count), [rows[u["id"]] for u in t]) for t in teams])

        own = [self._units(lambda kind, own: own, side) for side in self._sides]
        protected = [
            _find_each(f"unit of {side['name']!r}", team.protect, units)
            for team, side, units in zip(self.teams, self._sides, own, strict=True)
        ]
        # A table cannot be empty, so with no plans it holds one that is of no side.
        numbers = [number for team in self._plans for number in team]
        plans = jax.tree.map(lambda leaf: leaf[..., numbers or [0]], arrays.state.missions)
        plans = plans.replace(
            side=np.where(bool(numbers), plans.side, NONE),
            targets=np.where(plans.targets < count, plans.targets, NONE),
        )
        sides = np.array([arrays.catalogue.sides[side["id"]] for side in self._sides])
        homes, unit_sides = np.asarray(arrays.state.units.home), np.asarray(arrays.params.side)
        has_foreign_home = masks(own).any(axis=0) & (homes >= 0) & (unit_sides[homes] != unit_sides)
        return Briefing(
            rows=np.array([rows[unit["id"]] for team in self.commanded for unit in team], np.int32),
            team=np.repeat(range(len(own)), list(map(len, self.commanded))),
            side=sides,
            own=masks(own),
            objective=masks(list(map(self._objectives, self.teams, self._sides))),
            protected=masks(protected),
            stocked=np.asarray(arrays.state.units.rounds) > 0,
            strike_targets=self._find_strike_targets(sides),
            foreign_home=np.where(has_foreign_home, homes, NONE).astype(np.int32),
            plans=plans,
            first_copy=len(self.body["missions"]),
            layout=Layout(
                missions=min(self.max_missions, max(map(len, self._plans))),
                friends=min(self.max_friends, max(map(len, own)) - 1),
                contacts=min(self.max_contacts, len(arrays.catalogue.units) - min(map(len, own))),
            ),
            salvo=self.salvo,
            full_view=self.full_view,
        )


def once_per_precision(owner: Any, make: Callable[[], Made]) -> Made:
    """`make()`, kept on `owner` as a `cached_property` is, but apart for JAX's 64-bit mode."""
    made, key = vars(owner).setdefault("_made", {}), (make.__name__, float_type())
    if key not in made:
        made[key] = make()
    return made[key]


def find(what: str, wanted: str, records: list[Json]) -> Json:
    """The record with this id, or else the only one with this name."""
    found = [record for record in records if record["id"] == wanted]
    found = found or [record for record in records if record["name"] == wanted]
    if len(found) == 1:
        return found[0]
    options = found or records
    listed = [f"{record['id']!r} ({record['name']})" for record in options[:_MOST_LISTED]]
    listed += [f"and {len(options) - _MOST_LISTED:,} more"] * (len(options) > _MOST_LISTED)
    fault = f"More than one {what} is named" if found else f"There is no {what} called"
    raise ValueError(f"{fault} {wanted!r}. Expected one of: {', '.join(listed) or 'nothing'}.")


def _find_each(what: str, wanted: Sequence[str], records: list[Json]) -> list[Json]:
    by_id = {record["id"]: record for record in records}
    found = [by_id.get(name) or find(what, name, records) for name in wanted]
    if len({record["id"] for record in found}) < len(found):
        raise ValueError(f"One {what} is given twice in {list(wanted)}.")
    return found
