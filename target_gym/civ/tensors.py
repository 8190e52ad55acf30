"""CivRealm's tensor view: fields joined in alphabetical order, and entities sorted by id."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import economy, fields
from target_gym.civ.arrays import NOWHERE, Flags, Ints, flat, read, some
from target_gym.civ.forms import checked_parts
from target_gym.civ.keys import (
    MOST_CITIES,
    OTHERS_CITIES,
    TREATY_KEYS,
    Clause,
    Talk,
    Verb,
    clause_rows,
)
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.legality import NOTHING, ByActor, masks, options
from target_gym.civ.mood import People
from target_gym.civ.ruleset import (
    FIRST_UNIT,
    GOVERNMENTS,
    IMPROVEMENTS,
    ITEMS,
    PALACE,
    TERRAINS,
    UNITS,
    Extra,
)
from target_gym.civ.sheets import Fields
from target_gym.civ.treaties import includes

_UNITS, _PLAYERS = 128, 10
_STYLES = 10
_UNKNOWN_TECH = 255
_NOT_IN_UNIT = "mask id type veteran_level type_converted_to activity transported_by"
_NOT_IN_CITY = "mask name growth_in can_build_unit can_build_improvement turn_last_built"
_IN_PLAYER = """culture gold is_alive luxury revolution_finishes science science_cost score tax
    tech_upkeep techs techs_researched total_bulbs_prod turns_alive"""
_TARGETS = {
    Verb.IRRIGATION: Extra.IRRIGATION,
    Verb.MINE: Extra.MINE,
    Verb.BUILD_ROAD: Extra.ROAD,
    Verb.BUILD_RAILROAD: Extra.RAILROAD,
    Verb.FORTRESS: Extra.FORTRESS,
    Verb.AIRBASE: Extra.AIRBASE,
}


def _sort_treaty_keys() -> Ints:
    """Return the rows of `TREATY_KEYS` in the order of CivRealm's sorted key strings."""
    names = [
        "trunc_" * ("TradeCity" in name) + name.replace("_us", "_0").replace("_them", "_1")
        for name in TREATY_KEYS.names[:-1]
    ]
    return np.argsort(names).astype(np.int32)


TREATY_ORDER = _sort_treaty_keys()


class Rows(NamedTuple):
    """The slot that each row of a table shows, or `NOWHERE`. Foreign slots count across rivals."""

    unit: Ints
    city: Ints
    others_unit: Ints
    others_city: Ints
    others_player: Ints


def tensors(knowledge: Knowledge, is_scripted: bool) -> dict[str, Any]:
    """`is_scripted` says whether the rivals are, and so whether they have any love to show."""
    books, rows = economy.reports(knowledge), _rows(knowledge)
    view, seat = fields.fields(knowledge, books), knowledge.own.seat
    planes, player = view["map"], read(view["player"], seat[None])
    planes |= _one_hot(planes, status=3, terrain=len(TERRAINS))
    own = {name: player[name] for name in _IN_PLAYER.split()}
    own |= _one_hot(player, government=len(GOVERNMENTS), target_government=len(GOVERNMENTS) + 1)
    tables = {
        "unit": _units(view["unit"]),
        "city": _cities(view["city"]),
        "others_unit": _strangers(knowledge),
        "others_city": _towns(knowledge),
        "others_player": _rivals(
            knowledge, read(view["player"], knowledge.rivals.seat), is_scripted
        ),
    }
    return {
        "map": _joined(planes, axes=2),
        "rules": jnp.asarray(np.concatenate([UNITS["cost"], IMPROVEMENTS["cost"]])),
        "player": _joined(own)[0],
        "dipl": read(_joined(_meetings(knowledge, rows)), rows.others_player),
        **{name: read(_joined(table), getattr(rows, name)) for name, table in tables.items()},
        **{f"{name}_mask": jnp.int32(x < NOWHERE)[:, None] for name, x in rows._asdict().items()},
        **_action_masks(knowledge, rows, masks(options(knowledge, books))),
    }


def slots_of(knowledge: Knowledge) -> dict[str, Ints]:
    """For each part of an action that counts rows, what each row stands for."""
    rows = _rows(knowledge)
    tables = {"unit_id": rows.unit, "city_id": rows.city, "dipl_id": rows.others_player}
    return tables | {"dipl_action_type": read(_treaty_keys(knowledge, rows), rows.others_player)}


def slotted(tables: dict[str, Ints], parts: dict[str, Ints]) -> dict[str, Ints]:
    """The parts of an action with slots for rows. `slots_of` gives the tables, in NumPy or JAX."""
    xp = tables["unit_id"].__array_namespace__()
    given: dict[str, Ints] = dict.fromkeys(tables, -1)
    for name, part in checked_parts(parts, xp).items():
        if part.size != 1:
            raise ValueError(f"{name} must be one number, got an array of shape {part.shape}.")
        given[name] = part.reshape(())

    def entry(table: Ints, row: Ints) -> Ints:
        return table[row % len(table)]

    tables = tables | {"dipl_action_type": entry(tables["dipl_action_type"], given["dipl_id"])}
    for name, table in tables.items():
        row = given[name]
        given[name] = xp.where((row >= 0) & (row < len(table)), entry(table, row), -1)
    return given


def _rows(knowledge: Knowledge) -> Rows:
    def by_id(ids: Ints, count: int) -> Ints:
        ids = jnp.ravel(ids)
        order = jnp.argsort(jnp.where(ids > 0, ids, np.iinfo(np.int32).max)).astype(jnp.int32)
        order = jnp.where(ids[order] > 0, order, NOWHERE)[:count]
        return jnp.pad(order, (0, count - len(order)), constant_values=NOWHERE)

    own = knowledge.own
    return Rows(
        unit=by_id(own.units.id, _UNITS),
        city=by_id(own.cities.id, MOST_CITIES),
        others_unit=by_id(knowledge.strangers.id, _UNITS),
        others_city=by_id(own.towns.id, OTHERS_CITIES),
        others_player=by_id(knowledge.rivals.seat + 1, _PLAYERS),
    )


def _joined(table: Fields, axes: int = 1) -> Ints:
    columns = (jnp.int32(table[name]) for name in sorted(table))
    return jnp.concatenate([x.reshape(*x.shape[:axes], -1) for x in columns], -1)


def _one_hot(table: Fields, **widths: int) -> Fields:
    return {name: table[name][..., None] == np.arange(width) for name, width in widths.items()}


def _without(table: Fields, names: str) -> Fields:
    return {name: x for name, x in table.items() if name not in names.split()}


def _units(units: Fields) -> Fields:
    kinds = _one_hot(units, type_obsoleted_by=len(UNITS) + 1, type_rule_name=len(UNITS))
    return _without(units, _NOT_IN_UNIT) | kinds | {"veteran": units["veteran_level"]}


def _cities(cities: Fields) -> Fields:
    """An item and a state are numbered as in the dicts."""
    cities = _without(cities, _NOT_IN_CITY)
    cities["production_value"] += FIRST_UNIT * (cities.pop("production_kind") == 0)
    cities["state"] += 1
    stages = jnp.split(cities.pop("ppl_stages"), len(People._fields), axis=-1)
    cities |= {f"ppl_{name}": x for name, x in zip(People._fields, stages, strict=True)}
    return cities | _one_hot(cities, production_value=len(ITEMS), state=5)


def _strangers(knowledge: Knowledge) -> Fields:
    """Cargo is never seen, and no foreign unit is seen to have been told to keep its activity."""
    units, owners = flat(knowledge.strangers), knowledge.rivals.seat
    x, y = knowledge.grid.xy(units.place)
    return {
        "activity": fields.activity(units.job, units.is_fortified),
        "activity_tgt": read(np.int32([_TARGETS.get(verb, -1) for verb in Verb]), units.job),
        "hp": units.hp,
        "id": units.id,
        "occupied": units.load > 0,
        "owner": jnp.repeat(owners, len(units.id) // len(owners)),
        "type": units.kind[:, None] == np.arange(len(UNITS)),
        "veteran": units.level,
        "x": x,
        "y": y,
    } | dict.fromkeys(("keep_activity", "transported", "transported_by"), 0 * units.id)


def _towns(knowledge: Knowledge) -> Fields:
    towns, rivals = flat(knowledge.own.towns), knowledge.rivals
    owner, label = (
        jnp.repeat(x, len(knowledge.own.cities.id)) for x in (rivals.seat, rivals.label)
    )
    return {
        "capital": towns.buildings.has(PALACE),
        "happy": towns.mood > 0,
        "id": towns.id,
        "improvements": towns.buildings.flags(len(IMPROVEMENTS)),
        "occupied": read(knowledge.presence, towns.spot).has_foreigner,
        "owner": owner,
        "size": towns.size,
        "style": label[:, None] % _STYLES == np.arange(_STYLES),
        "unhappy": towns.mood < 0,
        "walls": towns.buildings.has(IMPROVEMENTS.row("City Walls")),
    }


def _rivals(knowledge: Knowledge, players: Fields, is_scripted: bool) -> Fields:
    attitude = jnp.sum(players["love"][:, None] > np.array(fields.LOVE_BOUNDS), axis=-1)
    codes = {
        "diplomatic_state": knowledge.own.ties.relation,
        "is_alive": players["is_alive"],
        "love": jnp.where(is_scripted, attitude, len(fields.LOVE_BOUNDS)),
    }
    widths = {"diplomatic_state": 8, "is_alive": 2, "love": len(fields.LOVE_BOUNDS) + 1}
    techs = jnp.where(knowledge.embassies[:, None], players["techs"], _UNKNOWN_TECH)
    return _one_hot(codes, **widths) | {"score": players["score"], "techs": techs}


def _meetings(knowledge: Knowledge, rows: Rows) -> Fields:
    ours, theirs = knowledge.own.ties.gifts, knowledge.rivals.ties.gifts
    gold, cities = clause_rows(Clause.TRADE_GOLD), clause_rows(Clause.TRADE_CITY)
    our_slots, their_slots = _city_slots(knowledge, rows)

    def amount(gifts: Flags) -> Flags:
        """Index n is the nth gold level, counting from 1. No gold is all zeros."""
        return jnp.pad(gifts[gold], [(1, 0), (0, 0)]).T

    return {
        "ask_city": jax.vmap(read)(theirs[cities].T, their_slots),
        "ask_gold": amount(theirs),
        "give_city": jax.vmap(read)(ours[cities].T, our_slots),
        "give_gold": amount(ours),
        "type": jnp.stack([includes(x, kind) for x in (theirs, ours) for kind in Clause], -1),
    }


def _city_slots(knowledge: Knowledge, rows: Rows) -> tuple[Ints, Ints]:
    """For each rival, the slot of each row of our cities, and of the foreign ones that are its."""
    rivals, count = knowledge.own.towns.id.shape
    slot = rows.others_city - count * np.arange(rivals, dtype=np.int32)[:, None]
    is_its = (slot >= 0) & (slot < count)
    return jnp.tile(rows.city, (rivals, 1)), jnp.where(is_its, slot, NOWHERE)


def _treaty_keys(knowledge: Knowledge, rows: Rows) -> Ints:
    """For each rival and each `dipl_action_type` of the tensors, its row in `TREATY_KEYS`."""
    ours, theirs = _city_slots(knowledge, rows)
    keys = jnp.tile(np.arange(NOTHING.dipl, dtype=np.int32), (len(ours), 1))
    sides = {Talk.GIVE: ours, Talk.ASK: theirs, Talk.WITHHOLD: ours, Talk.WAIVE: theirs}
    for talk, slots in sides.items():
        is_first = TREATY_KEYS["clause"] == clause_rows(Clause.TRADE_CITY).start
        (first,) = np.flatnonzero(is_first & (TREATY_KEYS["verb"] == talk)).tolist()
        keys = keys.at[:, first : first + slots.shape[1]].set(first + slots)
    return keys[:, TREATY_ORDER]


def _action_masks(knowledge: Knowledge, rows: Rows, legal: ByActor) -> dict[str, Ints]:
    legal = ByActor(*(each[..., :-1] for each in legal))
    talks = jax.vmap(read)(legal.dipl, _treaty_keys(knowledge, rows))
    legal = legal._replace(
        city=read(legal.city, rows.city),
        unit=read(legal.unit, rows.unit),
        dipl=read(talks, rows.others_player),
    )
    found = {f"{kind}_action_type_mask": each for kind, each in legal._asdict().items()}
    found |= {f"{x}_id_mask": some(getattr(legal, x))[:, None] for x in ("city", "unit", "dipl")}
    found["actor_type_mask"] = jnp.stack([*(each.any() for each in legal), jnp.asarray(True)])
    return jax.tree.map(jnp.int32, found)
