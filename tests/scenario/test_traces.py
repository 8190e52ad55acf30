"""Runs of BLADE's own engine, replayed through ours."""

import json
from collections import Counter

import numpy as np
import pytest

from target_gym.blade import Game, load_arrays
from target_gym.scenario import Fate, Status
from worlds import SHARED, at, km, turn

pytestmark = pytest.mark.reference

IN_FLOAT64 = {"eventTicks": 0, "unitKm": 2e-5, "weaponKm": 2e-5, "headingDeg": 1e-3, "fuel": 1e-3}


def traces(reference, statistical):
    found = [
        json.loads(path.read_bytes()) for path in sorted(reference.glob("scenario/traces/*.json"))
    ]
    chosen = [trace for trace in found if ("losses" in trace) == statistical]
    assert chosen
    return chosen


class Replay:
    """Our events, and our scenario after every tick, in the terms of a trace."""

    def __init__(self, trace):
        self.game = Game(trace["scenario"], capacities=SHARED)
        self.units, self.labels, self.launches = self.game._catalogue.units, {}, Counter()
        self.events, self.scenarios, self.most_in_flight = (
            [],
            [self.game.current_scenario],
            np.zeros(2),
        )
        for self.tick in range(1, trace["ticks"] + 1):
            orders = [order["action"] for order in trace["actions"] if order["tick"] == self.tick]
            for order in orders:
                self.watch(self.game._apply, order)
            self.watch(self.game.step, None)
            self.scenarios.append(self.game.current_scenario)

    def watch(self, change, action):
        was, old = self.game.current_scenario, self.game._simulation.state
        change(action)
        now, new = self.game.current_scenario, self.game._simulation.state
        self.most_in_flight = np.maximum(
            self.most_in_flight, [new.missiles.used, new.interceptors.used]
        )
        self.note_weapons(old, new)
        for row in np.flatnonzero(old.units.status != new.units.status):
            id, status = self.units[row]["id"], new.units.status[row]
            if status == Status.OUT_OF_FUEL:
                self.note("fuel_out", id)
            if status in (Status.ACTIVE, Status.HANGARED):
                base = self.units[new.units.hangar[row]]["id"]
                self.note("takeoff" if status == Status.ACTIVE else "landing", id, base=base)
        for row in np.flatnonzero((new.events.turned_home - old.events.turned_home).any(axis=0)):
            self.note("rtb", self.units[row]["id"])
        if new.events.missions_ended.sum() > old.events.missions_ended.sum():
            for mission in was.missions:
                if mission.id not in [other.id for other in now.missions]:
                    self.note("mission_end", mission.name)

    def note_weapons(self, old, new):
        weapons = new.weapons

        def target(slot):
            row = weapons.target[slot]
            if row in self.units:
                return self.units[row]["id"]
            return self.label(weapons.number[row - new.capacities.units])

        fresh = weapons.number >= old.launched
        for slot in sorted(np.flatnonzero(fresh), key=lambda slot: weapons.number[slot]):
            shooter = self.units[weapons.shooter[slot]]
            self.launches[shooter["id"]] += 1
            label = f"{shooter['id']}#{self.launches[shooter['id']]}"
            self.labels[self.game._catalogue.weapon_id(weapons.number[slot])] = label
            self.note(
                "launch",
                label,
                store=shooter["weapons"][weapons.store[slot]]["id"],
                target=target(slot),
            )
        for slot in np.flatnonzero((fresh | old.weapons.flying) & ~weapons.flying):
            label, fate = self.label(weapons.number[slot]), weapons.fate[slot]
            if fate == Fate.HIT:
                self.note("kill", target(slot), by=label)
            if fate == Fate.MISSED:
                self.note("miss", label, target=target(slot))
            if fate == Fate.BURNT_OUT:
                self.note("burnout", label)

    def label(self, number):
        id = self.game._catalogue.weapon_id(number)
        return self.labels.get(id, id)

    def note(self, type, subject, **details):
        self.events.append({"tick": self.tick, "type": type, "subject": subject, **details})

    def sample(self, tick):
        scenario = self.scenarios[tick]
        bases = scenario.airbases + scenario.ships
        units = scenario.aircraft + scenario.ships + scenario.facilities + scenario.airbases
        return {
            "units": {
                unit.id: [
                    *at(unit),
                    getattr(unit, "heading", None),
                    getattr(unit, "current_fuel", None),
                    sum(store.current_quantity for store in getattr(unit, "weapons", ())),
                ]
                for unit in units
            },
            "hangars": {base.id: [a.id for a in base.aircraft] for base in bases if base.aircraft},
            "weapons": {
                self.labels.get(weapon.id, weapon.id): [*at(weapon), weapon.current_fuel]
                for weapon in scenario.weapons
                if scenario.get_target(weapon.target_id)
            },
            "missions": [mission.name for mission in scenario.missions],
        }


def event_ticks(events):
    ticks = {}
    for event in events:
        identity = tuple(sorted((k, v) for k, v in event.items() if k not in ("tick", "fuel")))
        ticks.setdefault(identity, []).append(event["tick"])
    return ticks


def errors(ours, theirs):
    """The largest difference of each kind, if the lists and counts are the same."""
    lists = [
        (
            list(s["units"]),
            [u[4] for u in s["units"].values()],
            list(s["weapons"]),
            s["hangars"],
            s["missions"],
        )
        for s in (ours, theirs)
    ]
    units = list(zip(ours["units"].values(), theirs["units"].values(), strict=False))
    weapons = list(zip(ours["weapons"].values(), theirs["weapons"].values(), strict=False))
    movers = [(a, b) for a, b in units if None not in (a[2], b[2])]
    return lists[0] == lists[1] and {
        "unitKm": max((km(a[:2], b[:2]) for a, b in units), default=0),
        "weaponKm": max((km(a[:2], b[:2]) for a, b in weapons), default=0),
        "headingDeg": max((turn(a[2], b[2]) for a, b in movers), default=0),
        "fuel": max(
            [abs(a[3] - b[3]) for a, b in movers] + [abs(a[2] - b[2]) for a, b in weapons],
            default=0,
        ),
    }


def test_every_trace_holds_within_its_tolerance(reference, dtype):
    for trace in traces(reference, statistical=False):
        name, replay = trace["name"], Replay(trace)
        tolerance = IN_FLOAT64 if dtype == np.float64 else trace["tolerance"]
        slack = tolerance["eventTicks"]

        ours, theirs = event_ticks(replay.events), event_ticks(trace["events"])
        assert ours.keys() == theirs.keys(), name
        for event, ticks in theirs.items():
            assert ours[event] == pytest.approx(ticks, abs=slack), (name, event)
        for event in trace["events"]:
            if event["type"] == "landing" and dtype == np.float64:
                before = replay.scenarios[event["tick"] - 1].get_aircraft(event["subject"])
                assert before.current_fuel == pytest.approx(event["fuel"], abs=1e-3), name

        for sample in trace["samples"]:
            near = range(
                max(0, sample["tick"] - slack), min(trace["ticks"], sample["tick"] + slack) + 1
            )
            found = (errors(replay.sample(tick), sample) for tick in near)
            assert any(
                error and all(error[kind] <= tolerance[kind] for kind in error) for error in found
            ), (name, sample["tick"], errors(replay.sample(sample["tick"]), sample))

        default = load_arrays(trace["scenario"]).state.capacities
        assert (replay.most_in_flight <= [default.missiles, default.interceptors]).all(), name
