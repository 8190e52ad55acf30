"""The array view of the empire game as CivRealm's dicts, with text and its own codes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct

from target_gym.civ.fields import LOVE_BOUNDS
from target_gym.civ.keys import CITY_KEYS, CLAUSES, GOVERNMENT_KEYS, UNIT_KEYS, Clause, treaty_names
from target_gym.civ.legality import KEYS, ByActor
from target_gym.civ.research import FUTURE
from target_gym.civ.ruleset import (
    FIRST_UNIT,
    GOVERNMENTS,
    IMPROVEMENTS,
    NEVER,
    PLAYER_NAMES,
    TECHS,
    UNITS,
)
from target_gym.civ.sheets import Fields

Entity = dict[str, Any]
Slots = dict[str, dict[int, int]]  # of each id, by kind of actor

_EMBASSIES = ("No embassy", "We have embassy", "They have embassy", "Both", "-")
_ATTITUDES = (
    *("Genocidal", "Belligerent", "Hostile", "Uncooperative", "Uneasy", "Neutral"),
    *("Respectful", "Helpful", "Enthusiastic", "Admiring", "Worshipful"),
)
_TECH_CODES = {0: 253, FUTURE: 252}
_TECH_NAMES = [*TECHS.names, "Future Tech."]
_TECH_FIELDS = [f"tech_{tech}" for tech in range(1, len(TECHS))]
_UNIT_KIND, _BUILDING_KIND = 6, 3
_ENABLED = [
    [np.flatnonzero(table["tech"] == tech).tolist() for table in (UNITS, IMPROVEMENTS)]
    for tech in range(len(TECHS))
]
_TECH_KEYS = [
    f"{verb}_{TECHS.names[tech]}_{tech}"
    for verb in ("set_tech_goal", "research_tech")
    for tech in range(1, len(TECHS))
]
# The peer lists `embark` only when it is legal, with the ship's id.
_EMBARK = UNIT_KEYS.row("embark_0")
_NO_ORDER = {key: False for key in UNIT_KEYS.names[:-1] if not key.startswith("embark")}
_NO_CITY_ACTION = dict.fromkeys(CITY_KEYS.names[:-1], False)


@struct.dataclass
class Table:
    """Entities, with all their whole numbers in one array, which is quick to turn into lists."""

    names: tuple[str, ...] = struct.field(pytree_node=False)
    numbers: Any
    rest: Fields

    def entities(self) -> Iterator[tuple[int, Entity]]:
        for slot in np.flatnonzero(self.rest["mask"]).tolist():
            entity = dict(zip(self.names, self.numbers[slot].tolist(), strict=True))
            entity |= {name: x[slot] for name, x in self.rest.items() if name != "mask"}
            yield slot, entity


def tabled(view: dict[str, Fields]) -> dict[str, Any]:
    def table(columns: Fields) -> Table:
        names = tuple(name for name, x in columns.items() if x.ndim == 1 and x.dtype == jnp.int32)
        rest = {name: x for name, x in columns.items() if name not in names}
        return Table(names, jnp.stack([columns[name] for name in names], -1), rest)

    flags = ("inv_state", "is_researching", "is_tech_goal", "is_req_for_goal")
    return {
        "map": view["map"],
        **{kind: table(view[kind]) for kind in ("unit", "city", "player")},
        "dipl": view["dipl"],
        "tech": [view["tech"][name] for name in flags],
    }


def observation(tables: dict[str, Any], turn: int) -> tuple[Entity, Slots]:
    """Also gives the slots of seat 0's units and cities."""
    obs: Entity = {"game": {}, "rules": {}, "options": {}, "client": {}, "map": tables["map"]}
    slots: Slots = {}
    for kind, worded in (("unit", _unit), ("city", _city)):
        found = list(tables[kind].entities())
        obs[kind] = {entity["id"]: worded(entity) for _, entity in found}
        slots[kind] = {entity["id"]: slot for slot, entity in found if entity["owner"] == 0}
    obs["player"] = {seat: _player(entity, turn) for seat, entity in tables["player"].entities()}
    cities = _city_ids(tables)
    obs["dipl"] = {x: _dealings(tables["dipl"], x, cities) for x in range(1, len(cities))}
    slots["dipl"] = {seat: seat - 1 for seat in obs["dipl"]}
    obs["gov"] = {"id": obs["player"][0]["government"], "name": obs["player"][0]["government_name"]}
    obs["tech"] = {
        tech: {
            "name": TECHS.names[tech],
            "inv_state": state,
            "is_researching": is_target,
            "is_tech_goal": is_goal,
            "is_req_for_goal": is_needed,
            "sup_units": _ENABLED[tech][0].copy(),
            "sup_improvements": _ENABLED[tech][1].copy(),
            "reqs": {},
        }
        for tech, (state, is_target, is_goal, is_needed) in enumerate(
            zip(*(column.tolist() for column in tables["tech"]), strict=True), 1
        )
    }
    return obs, slots


def available_actions(obs: Entity, slots: Slots, tables: Entity, legal: ByActor) -> Entity:
    """Kinds with no actor are left out, as are units that can take no order."""

    def allowed(blank: dict[str, bool], names: Sequence[str], mask: Any) -> dict[str, bool]:
        return blank | dict.fromkeys(compress(names, mask[:-1].tobytes()), True)

    states = [tech["inv_state"] for tech in obs["tech"].values()]
    is_free, cities = bool(legal.tech[:-1].any()), _city_ids(tables)
    can_research = [is_free and state == wanted for wanted in (0, 1) for state in states]

    def orders(slot: int) -> dict[str, bool]:
        keys = allowed(_NO_ORDER, UNIT_KEYS.names, legal.unit[slot])
        if len(keys) > len(_NO_ORDER):
            for way, ship in enumerate(tables["berths"][:, slot].tolist()):
                if keys.pop(UNIT_KEYS.names[_EMBARK + way], False):
                    keys[f"embark_{way}_{ship}"] = True
        return keys

    def talks(seat: int) -> dict[str, bool]:
        names, blank = _treaty_keys(seat, cities[0], cities[seat])
        return allowed(blank, names, legal.dipl[seat - 1])

    actors = {
        "unit": {id: orders(n) for id, n in slots["unit"].items() if tables["is_ready"][n]},
        "city": {
            id: allowed(_NO_CITY_ACTION, CITY_KEYS.names, legal.city[n])
            for id, n in slots["city"].items()
        },
        "dipl": {seat: talks(seat) for seat in obs["dipl"]},
        "gov": {0: dict(zip(GOVERNMENT_KEYS.names[:-1], legal.gov[:-1].tolist(), strict=True))},
        "tech": {"cur_player": dict(zip(_TECH_KEYS, can_research, strict=True))},
    }
    return {kind: each for kind, each in actors.items() if each and obs["player"][0]["is_alive"]}


def key_index(tables: Entity, kind: str, actor: Any, key: str) -> int:
    """The row, in its table of `KEYS`, of a key that is available."""
    if kind == "tech":
        return int(key.rpartition("_")[2]) - 1
    if kind == "dipl":
        cities = _city_ids(tables)
        return _treaty_keys(actor, cities[0], cities[actor])[0].index(key)
    return getattr(KEYS, kind).row(key.rpartition("_")[0] if key.startswith("embark") else key)


def _city_ids(tables: Entity) -> list[tuple[int, ...]]:
    """By seat and slot."""
    ids = tables["city"].numbers[:, tables["city"].names.index("id")]
    return list(map(tuple, ids.reshape(len(tables["dipl"]["mask"]), -1).tolist()))


@lru_cache(maxsize=16)
def _treaty_keys(
    seat: int, own_cities: tuple[int, ...], their_cities: tuple[int, ...]
) -> tuple[list[str], dict[str, bool]]:
    names = treaty_names(0, seat, own_cities, their_cities)
    return names, dict.fromkeys(filter(None, names), False)


def _dealings(table: Fields, seat: int, cities: list[tuple[int, ...]]) -> Entity:
    clauses = []
    for giver, gifts in zip((0, seat), table["diplomacy_clause_map"][seat], strict=True):
        for row in np.flatnonzero(gifts).tolist():
            kind, value = CLAUSES.columns["kind"][row], CLAUSES.columns["value"][row]
            value = cities[giver][value] if kind == Clause.TRADE_CITY else value
            clauses.append({"giver": giver, "type": kind, "value": value})
    plain = "diplomatic_state", "meeting_initializers", "has_accepted"
    return {name: table[name][seat].item() for name in plain} | {"diplomacy_clause_map": clauses}


def _unit(unit: Entity) -> Entity:
    unit["veteran"], unit["type_rule_name"] = unit.pop("veteran_level"), UNITS.names[unit["type"]]
    return unit


def _city(city: Entity) -> Entity:
    city["name"], city["prod_process"] = f"City {city['id']}", float(city["prod_process"])
    if city["state"] >= 0:
        is_unit, turns = city["production_kind"] == 0, city["granary_turns"]
        wait = f"Starving in {turns} turns" if turns < 0 else f"{turns} turns"
        city["growth_in"] = {0: "blocked", NEVER: "never"}.get(turns, wait)
        city["state"] += 1
        city["production_kind"] = _UNIT_KIND if is_unit else _BUILDING_KIND
        city["production_value"] += FIRST_UNIT * is_unit
    return city


def _player(player: Entity, turn: int) -> Entity:
    seat, techs = player["player_id"], player.pop("techs")
    player["name"], player["is_alive"] = PLAYER_NAMES[seat], bool(player["is_alive"])
    player["embassy_txt"] = _EMBASSIES[player["embassy_txt"]]
    player["love"] = _ATTITUDES[bisect_left(LOVE_BOUNDS, player["love"])] if seat else "-"
    if player["government"] >= 0:
        player["government_name"] = GOVERNMENTS.names[player["government"]]
    if player["researching"] >= 0:
        player["research_name"] = _TECH_NAMES[player["researching"]]
        player |= {
            name: _TECH_CODES.get(player[name], player[name])
            for name in ("researching", "tech_goal", "last_tech")
        }
        is_revolution = player["target_government"] < len(GOVERNMENTS)
        player["revolution_finishes"] = (
            turn + player["revolution_finishes"] if is_revolution else -1
        )
    return player | dict(zip(_TECH_FIELDS, techs.astype(int).tolist(), strict=True))
