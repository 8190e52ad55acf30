"""The array view: what a seat knows, under CivRealm's names. What it does not know is -1."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import research
from target_gym.civ.arrays import Flags, Ints, read, total
from target_gym.civ.keys import Verb
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.output import Report
from target_gym.civ.ruleset import (
    GOVERNMENTS,
    IMPROVEMENTS,
    OUTPUTS,
    TECHS,
    UNITS,
    Extra,
    Relation,
)
from target_gym.civ.score import score_of
from target_gym.civ.sheets import Fields, sheets
from target_gym.civ.tiles import RESOURCE_ROWS, bare_output

NOBODY = 255  # on the map
NO_GOVERNMENT = len(GOVERNMENTS)
LOVE_BOUNDS = (-900, -700, -500, -250, -100, 100, 250, 500, 700, 900, 1000)  # of each attitude
_WARLIKE_TURNS = 10
_FORTIFIED = 4
_OWN_EMBASSY = 4
_ACTIVITIES = {
    Verb.CULTIVATE: 1,
    Verb.MINE: 2,
    Verb.IRRIGATION: 3,
    Verb.PILLAGE: 6,
    Verb.TRANSFORM_TERRAIN: 9,
    Verb.FORTIFY: 10,
    Verb.FORTRESS: 12,
    Verb.AIRBASE: 12,
    Verb.BUILD_ROAD: 13,
    Verb.BUILD_RAILROAD: 13,
    Verb.PLANT: 15,
}
TYPE_FIELDS = {
    "type_attack_strength": UNITS["attack"],
    "type_defense_strength": UNITS["defense"],
    "type_firepower": UNITS["firepower"],
    "type_build_cost": UNITS["cost"],
    "type_hp": UNITS["hp"],
    "type_move_rate": UNITS["moves"],
    "type_vision_radius_sq": UNITS["vision_sq"],
    "type_can_transport": np.int32(UNITS["capacity"] > 0),
    "type_worker": np.int32(UNITS["worker"]),
    "type_obsoleted_by": np.where(UNITS["obsolete_by"] < 0, len(UNITS), UNITS["obsolete_by"]),
    "type_converted_to": np.full(len(UNITS), len(UNITS), np.int32),
    "type_convert_time": np.zeros(len(UNITS), np.int32),
}


def fields(knowledge: Knowledge, books: Report) -> dict[str, Fields]:
    """Units and cities are in slots, the player's own first. Players are in order of seat."""
    own, units = knowledge.own, _units(knowledge)
    return {
        "map": _map(knowledge, units),
        "unit": units,
        "city": _cities(knowledge, books),
        "player": _players(knowledge, total(books.surplus.science, own.cities.exists)),
        "dipl": _dealings(knowledge),
        "gov": {"id": own.government.current, "name": own.government.current},
        "tech": _techs(knowledge),
    }


def activity(job: Ints, is_fortified: Flags) -> Ints:
    codes = np.int32([_ACTIVITIES.get(verb, 0) for verb in Verb])
    return jnp.where(is_fortified, _FORTIFIED, read(codes, job))


def _table(mask: Any, public: Fields, private: Fields) -> Fields:
    """`private` has only the first rows. What is unknown is -1, or 0 in a vector."""

    def filled(values: Any) -> Any:
        values = jnp.asarray(values)
        if values.ndim == 2:
            return mask[:, None] * jnp.pad(values, [(0, len(mask) - len(values)), (0, 0)])
        dtype = values.dtype if values.dtype.kind == "f" else jnp.int32
        values = jnp.pad(values.astype(dtype), (0, len(mask) - len(values)), constant_values=-1)
        return jnp.where(mask, values, -1)

    return {"mask": mask} | {name: filled(values) for name, values in (public | private).items()}


def _units(knowledge: Knowledge) -> Fields:
    own, units, strangers = knowledge.own, knowledge.own.units, knowledge.strangers

    def all_of(name: str) -> Ints:
        return jnp.concatenate([getattr(units, name), getattr(strangers, name).ravel()])

    kind, (x, y) = all_of("kind"), knowledge.grid.xy(all_of("place"))
    public = {
        "id": all_of("id"),
        "owner": jnp.repeat(jnp.append(own.seat, knowledge.rivals.seat), len(units.id)),
        "x": x,
        "y": y,
        "health": all_of("hp"),
        "veteran": all_of("level") > 0,
        "veteran_level": all_of("level"),
        "type": kind,
        "type_rule_name": kind,
        **read(TYPE_FIELDS, kind),
    }
    has_home = units.home >= 0
    food_factor = GOVERNMENTS.food_upkeep_factor(own.government.current)
    private = {
        "home_city": read(own.cities.id, units.home),
        "moves_left": units.moves,
        "upkeep_food": has_home * UNITS.upkeep_food(units.kind) * food_factor,
        "upkeep_shield": has_home * UNITS.upkeep_shield(units.kind),
        "upkeep_gold": has_home * UNITS.upkeep_gold(units.kind),
        "activity": activity(units.job, units.is_fortified),
        "transported_by": read(public["id"], own.row_of(units.carrier)),
    }
    return _table(public["id"] > 0, public, private)


def _map(knowledge: Knowledge, units: Fields) -> Fields:
    grid, tiles = knowledge.grid, knowledge.tiles
    places = jnp.where(units["mask"], units["x"] * grid.height + units["y"], grid.size)
    has_extra = (tiles.extras[:, None] >> np.arange(len(Extra))) & 1 == 1
    has_resource = tiles.resource[:, None] == np.arange(1, len(RESOURCE_ROWS))
    outputs = [bare_output(tiles, name) for name in OUTPUTS[:3]]
    unit_owner = grid.marked(places, units["owner"], -1)
    planes = {
        "status": jnp.int32(tiles.is_known) + knowledge.own.memory.in_sight,
        "terrain": jnp.where(tiles.is_known, tiles.terrain, NOBODY),
        "extras": jnp.concatenate([has_extra, has_resource], -1),
        "output": jnp.pad(jnp.stack(outputs, -1), [(0, 0), (0, 3)]),
        "tile_owner": jnp.where(tiles.owner < 0, NOBODY, tiles.owner),
        "city_owner": jnp.where(tiles.has_city, tiles.owner, NOBODY),
        "unit_owner": jnp.where(unit_owner < 0, NOBODY, unit_owner),
        "unit": jnp.zeros((grid.size, len(UNITS)), jnp.uint8)
        .at[places, units["type"]]
        .add(1, mode="drop"),
    }
    return {name: x.astype(jnp.uint8).reshape(*grid, *x.shape[1:]) for name, x in planes.items()}


def _cities(knowledge: Knowledge, books: Report) -> Fields:
    own, cities, dossier = knowledge.own, knowledge.own.cities, knowledge.dossier or {}
    ids = jnp.append(cities.id, own.towns.id)
    x, y = knowledge.grid.xy(jnp.append(cities.place, own.towns.place))
    public = {
        "id": ids,
        "name": ids,
        "owner": jnp.repeat(jnp.append(own.seat, knowledge.rivals.seat), len(cities.id)),
        "x": x,
        "y": y,
        "size": jnp.append(cities.size, own.towns.size),
    }
    table = _table(ids > 0, public, sheets(knowledge, books))
    is_investigated = (ids > 0) & (ids == dossier.get("id", 0))
    for name in dossier.keys() - public.keys():
        where = jnp.expand_dims(is_investigated, range(1, table[name].ndim))
        table[name] = jnp.where(where, dossier[name], table[name])
    return table


def _players(knowledge: Knowledge, bulbs: Ints) -> Fields:
    own, rivals, embassies = knowledge.own, knowledge.rivals, knowledge.embassies

    def everyone(ours: Any, theirs: Any) -> Any:
        return jax.tree.map(jnp.append, ours, theirs)

    seats, state = everyone(own.seat, rivals.seat), everyone(own.government, rivals.government)
    studies = everyone(own.research.replace(last_bulbs=bulbs), rivals.research)
    is_settled = (state.current >= 0) & (state.chosen < 0)
    public = {
        "player_id": seats,
        "name": seats,
        "team": seats,
        "nation": everyone(own.label, rivals.label),
        "is_alive": everyone(own.is_alive, rivals.is_alive),
        "turns_alive": everyone(own.turns_alive, rivals.turns_alive),
        "embassy_txt": everyone(_OWN_EMBASSY, embassies + 2 * rivals.ties.has_embassy),
        "love": everyone(0, rivals.ties.love),
        "score": everyone(score_of(own), rivals.score),
        "gold": everyone(own.gold, rivals.gold),
        "government": state.current,
        "government_name": state.current,
        "target_government": jnp.where(is_settled, NO_GOVERNMENT, state.chosen),
        "techs": studies.techs.flags(len(TECHS))[:, 1:],
    }
    by_embassy = {
        "tax": 100 - state.science_rate - state.luxury_rate,
        "science": state.science_rate,
        "luxury": state.luxury_rate,
        "revolution_finishes": ~is_settled * jnp.maximum(state.revolution_ends - knowledge.turn, 0),
        "researching": studies.target,
        "research_name": studies.target,
        "bulbs_researched": studies.bulbs,
        "researching_cost": research.cost(studies),
        "tech_goal": studies.goal,
        "techs_researched": research.known_count(studies),
        "last_tech": studies.last,
        "total_bulbs_prod": studies.last_bulbs,
    }
    public |= {name: jnp.where(everyone(True, embassies), x, -1) for name, x in by_embassy.items()}
    private = {
        "mood": knowledge.turn - own.last_fight <= _WARLIKE_TURNS,
        "science_cost": 100,
        "tech_upkeep": 0,
        "culture": 0,
    }
    table = _table(seats >= 0, public, {name: jnp.asarray(x)[None] for name, x in private.items()})
    return _by_seat(knowledge, table)


def _dealings(knowledge: Knowledge) -> Fields:
    own, ours, theirs = knowledge.own, knowledge.own.ties, knowledge.rivals.ties
    host = jnp.select([ours.is_host, theirs.is_host], [own.seat, knowledge.rivals.seat], -1)
    clauses = jnp.stack([ours.gifts.T, theirs.gifts.T], axis=1)
    table = {
        "mask": np.arange(own.players) > 0,
        "diplomatic_state": jnp.append(jnp.int32(Relation.TEAM), ours.relation),
        "diplomacy_clause_map": jnp.pad(clauses, [(1, 0), (0, 0), (0, 0)]),
        "meeting_initializers": jnp.append(jnp.int32(-1), host),
        "has_accepted": jnp.append(False, theirs.has_accepted),
    }
    return _by_seat(knowledge, table)


def _by_seat(knowledge: Knowledge, table: Fields) -> Fields:
    return read(table, knowledge.own.rank_of(np.arange(knowledge.own.players)))


def _techs(knowledge: Knowledge) -> Fields:
    """Row n is tech n + 1."""
    studies, ids = knowledge.own.research, np.arange(1, len(TECHS), dtype=np.int32)
    is_known, is_needed = studies.techs.has(ids), read(research.LINEAGE, studies.goal).has(ids)
    return {
        "mask": np.ones(len(ids), bool),
        "name": ids,
        "inv_state": jnp.int32(2 * is_known + research.available(studies.techs)[1:]),
        "is_researching": ids == studies.target,
        "is_tech_goal": ids == studies.goal,
        "is_req_for_goal": is_needed,
        "sup_units": UNITS["tech"] == ids[:, None],
        "sup_improvements": IMPROVEMENTS["tech"] == ids[:, None],
        "reqs": np.zeros((len(ids), 0), np.int32),
    }
