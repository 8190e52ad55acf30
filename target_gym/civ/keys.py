"""CivRealm's action keys, and what each means. An action's index is its place in these tables."""

import re
from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any

import numpy as np

from target_gym.civ.arrays import Ints, read
from target_gym.civ.grid import CITY_TILES, HERE
from target_gym.civ.ruleset import GOLD_LEVELS, GOVERNMENTS, IMPROVEMENTS, ITEMS, TECHS, Table


class Verb(IntEnum):
    """What a unit can be told. Each name is that of its key."""

    NOTHING = 0
    GOTO = auto()
    ATTACK = auto()
    CONQUER_CITY = auto()
    HUT_ENTER = auto()
    DISEMBARK = auto()
    EMBARK = auto()
    TRADE_ROUTE = auto()
    MARKETPLACE = auto()
    EMBASSY_STAY = auto()
    INVESTIGATE_SPEND = auto()
    SPY_STEAL_TECH = auto()
    SPY_SABOTAGE_CITY = auto()
    SPY_BRIBE_UNIT = auto()
    BUILD_CITY = auto()  # this and all below have no direction
    DEBOARD = auto()
    UNIT_UNLOAD = auto()
    JOIN_CITY = auto()
    SET_HOMECITY = auto()
    UPGRADE = auto()
    KEEP_ACTIVITY = auto()
    CANCEL_ORDER = auto()
    FORTIFY = auto()  # this and all below are jobs, which last
    PILLAGE = auto()
    IRRIGATION = auto()
    MINE = auto()
    BUILD_ROAD = auto()
    BUILD_RAILROAD = auto()
    FORTRESS = auto()
    AIRBASE = auto()
    CULTIVATE = auto()
    PLANT = auto()
    TRANSFORM_TERRAIN = auto()


class CityVerb(IntEnum):
    NOTHING = 0
    WORK = auto()
    UNWORK = auto()
    PRODUCE = auto()
    BUY = auto()
    CHANGE_SPECIALIST = auto()
    SELL = auto()


class Talk(IntEnum):
    """What can be said to another player. The first four are named as their keys."""

    NOTHING = 0
    STOP_NEGOTIATION = auto()
    ACCEPT_TREATY = auto()
    CANCEL_TREATY = auto()
    CANCEL_VISION = auto()
    GIVE = auto()  # adds a clause of ours
    ASK = auto()
    WITHHOLD = auto()  # removes one of ours
    WAIVE = auto()


class Clause(IntEnum):
    ADVANCE = 0
    TRADE_GOLD = auto()
    SHARE_MAP = auto()
    SHARE_SEA_MAP = auto()
    TRADE_CITY = auto()
    CEASEFIRE = auto()
    PEACE = auto()
    ALLIANCE = auto()
    VISION = auto()
    EMBASSY = auto()

    @property
    def word(self) -> str:
        return self.name.title().replace("_", "")


DIRECTED = [verb for verb in Verb if Verb.NOTHING < verb < Verb.BUILD_CITY]
MOST_CITIES = 32  # of a player
OTHERS_CITIES = 64  # that CivRealm has keys for

_PLAIN = [x for x in Clause if x not in (Clause.ADVANCE, Clause.TRADE_GOLD, Clause.TRADE_CITY)]
# The word that adds each sort of clause, and the kind and value of each. A city's is its slot.
_SORTS: dict[str, list[tuple[Clause, int]]] = {
    "add_clause": [(kind, 1) for kind in _PLAIN],
    "trade_tech_clause": [(Clause.ADVANCE, tech) for tech in range(1, len(TECHS))],
    "trade_gold_clause": [(Clause.TRADE_GOLD, gold) for gold in GOLD_LEVELS],
    "trade_city_clause": [(Clause.TRADE_CITY, slot) for slot in range(MOST_CITIES)],
}
_CLAUSES = [clause for sort in _SORTS.values() for clause in sort]
CLAUSES = Table({"name": [f"{kind.word}_{value}" for kind, value in _CLAUSES]})
CLAUSES.add(kind=[int(kind) for kind, _ in _CLAUSES], value=[value for _, value in _CLAUSES])
CLAUSES.add(  # of gold and of techs
    price=[
        int(TECHS["cost"][value]) if kind == Clause.ADVANCE else value * (kind == Clause.TRADE_GOLD)
        for kind, value in _CLAUSES
    ]
)


def clause_rows(kind: Clause) -> slice:
    """In `CLAUSES`."""
    rows = np.flatnonzero(CLAUSES["kind"] == kind).tolist()
    return slice(rows[0], rows[-1] + 1)


def _table(meanings: dict[str, tuple[Any, ...]], order: Any = sorted, **nothing: Any) -> Table:
    """A table with the columns of `nothing`, which is its last row."""
    rows = [(key, *meanings[key]) for key in order(meanings)] + [("nothing", *nothing.values())]
    return Table(dict(zip(["name", *nothing], map(list, zip(*rows, strict=True)), strict=True)))


def _unit_keys() -> dict[str, tuple[int, int]]:
    keys = {verb.name.lower(): (verb.value, 0) for verb in Verb if verb >= Verb.BUILD_CITY}
    keys |= {f"{verb.name.lower()}_{d}": (verb.value, d) for verb in DIRECTED for d in range(8)}
    keys |= {f"{x.name.lower()}_-1": (x.value, HERE) for x in (Verb.TRADE_ROUTE, Verb.MARKETPLACE)}
    # CivRealm gives the last two no target, so they are never legal.
    return keys | {"board": (Verb.EMBARK.value, HERE), "paradrop": (0, 0), "airlift": (0, 0)}


def _city_keys() -> dict[str, tuple[int, int]]:
    keys = {"city_buy_production": (CityVerb.BUY, 0)}
    keys |= {f"produce_{name}": (CityVerb.PRODUCE, item) for item, name in enumerate(ITEMS.names)}
    keys |= {f"city_change_specialist_{k}": (CityVerb.CHANGE_SPECIALIST, k) for k in range(3)}
    for item, name in enumerate(IMPROVEMENTS.names):
        if IMPROVEMENTS["kind"][item] == "building":
            keys[f"city_sell_improvement_{name}"] = CityVerb.SELL, item
    numbers = {(dx, dy): number for number, (dx, dy) in enumerate(CITY_TILES.tolist())}
    for dx, dy in ((dx, dy) for dx in range(-2, 3) for dy in range(-2, 3) if dx or dy):
        number = numbers.get((dx, dy))
        for verb in (CityVerb.WORK, CityVerb.UNWORK):
            meaning = (verb, number) if number else (CityVerb.NOTHING, 0)
            keys[f"city_{verb.name.lower()}_{number}_{dx}_{dy}"] = meaning
    return {key: (int(verb), target) for key, (verb, target) in keys.items()}


def _government_keys() -> dict[str, tuple[int, int, int]]:
    keys = {f"change_gov_{name}": (row, -1, -1) for row, name in enumerate(GOVERNMENTS.names)}
    for science in range(0, 101, 10):
        for luxury in range(0, 101 - science, 10):
            key = f"set_sci_lux_tax_{science}_{luxury}_{100 - science - luxury}"
            keys[key] = -1, science, luxury
    return keys


def _treaty_keys() -> dict[str, tuple[int, int]]:
    """We are "us" and they are "them". A city of theirs past their last slot has no meaning."""
    keys = {f"{talk.name.lower()}_them": (talk.value, 0) for talk in list(Talk)[1 : Talk.GIVE]}
    for ours, theirs in (Talk.GIVE, Talk.ASK), (Talk.WITHHOLD, Talk.WAIVE):
        for word, clauses in _SORTS.items():
            prefix = word if ours == Talk.GIVE else "remove_clause"
            for talk, way in (ours, "us_them"), (theirs, "them_us"):
                for row in map(_CLAUSES.index, clauses):
                    keys[f"{prefix}_{CLAUSES.names[row]}_{way}"] = talk.value, row
        for slot in range(MOST_CITIES, OTHERS_CITIES):
            keys[f"{prefix}_TradeCity_{slot}_them_us"] = 0, 0
    return keys


def treaty_names(
    own: int, other: int, our_cities: Sequence[int], theirs: Sequence[int]
) -> list[str]:
    """The `TREATY_KEYS` between two seats, with the id of the city in each slot, or "" for none."""
    names = []
    for key in TREATY_KEYS.names[:-1]:
        if found := re.fullmatch(r"(.*TradeCity_)(\d+)_(us_them|them_us)", key):
            ids, slot = our_cities if found[3] == "us_them" else theirs, int(found[2])
            key = f"{found[1]}{ids[slot]}_{found[3]}" if slot < len(ids) and ids[slot] > 0 else ""
        names.append(key.replace("_us", f"_{own}").replace("_them", f"_{other}"))
    return names


def key_of(keys: Table, verb: int, **argument: Ints) -> Ints:
    """The index of a verb's key with some `direction`, `target` or `clause`."""
    ((column, value),) = argument.items()
    rows = np.flatnonzero(keys["verb"] == verb)
    table = np.zeros(keys[column].max() + 1, np.int32)
    table[keys[column][rows]] = rows
    return read(table, value)


UNIT_KEYS = _table(_unit_keys(), verb=0, direction=0)
CITY_KEYS = _table(_city_keys(), verb=0, target=0)
GOVERNMENT_KEYS = _table(_government_keys(), government=-1, science=-1, luxury=-1)
TECH_KEYS = Table({"name": [*TECHS.names[1:], "nothing"], "tech": [*range(1, len(TECHS)), 0]})
TREATY_KEYS = _table(_treaty_keys(), list, verb=0, clause=0)
