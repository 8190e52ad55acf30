"""The tables of Freeciv's `classic` ruleset, in CivRealm's order."""

import json
import math
from enum import IntEnum
from importlib.resources import files
from typing import Any

import jax.numpy as jnp
import numpy as np

from target_gym.civ.arrays import Ints
from target_gym.civ.bits import Bits


class Table:
    """Columns by name. `table.cost(rows)` reads one under `jit`; `table["cost"]` is all of it."""

    def __init__(self, columns: dict[str, list[Any]]) -> None:
        self.columns = columns
        self.names: list[str] = columns["name"]
        self.row = self.names.index

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: str) -> np.ndarray:
        values = np.array(self.columns[name])
        return values.astype(np.int32) if values.dtype.kind == "i" else values

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        values = self[name]
        if values.size == len(values) <= 96 and np.isin(values, (0, 1)).all():  # bits are quicker
            has = Bits.where(values == 1, math.ceil(len(values) / 32)).has
            return lambda rows: jnp.asarray(has(rows), values.dtype)
        return lambda *rows: (
            jnp.asarray(values).at[rows].get(mode="clip", wrap_negative_indices=False)
        )

    def add(self, **columns: Any) -> None:
        self.columns |= {name: list(values) for name, values in columns.items()}


def _table(name: str, *flags: str) -> Table:
    titles, rows = _RULESET[name]["columns"], _RULESET[name]["rows"]
    table = Table(dict(zip(titles, map(list, zip(*rows, strict=True)), strict=True)))
    table.add(**{flag: table[flag] != 0 for flag in flags})
    return table


_RULESET = json.loads(files(__package__).joinpath("ruleset.json").read_bytes())

EFFECTS: dict[str, list[list[Any]]] = _RULESET["effects"]
GOLD_LEVELS: list[int] = _RULESET["gold_levels"]
TECHS = _table("techs")
TERRAINS = _table("terrains", "water", "oil")
EXTRAS = _table("extras")
CLASSES = _table("unit_classes", "slowed_by_damage", "occupies_city", "unreachable")
UNITS = _table("units")
IMPROVEMENTS = _table("improvements")
GOVERNMENTS = _table("governments", "tile_penalty", "rapture")

# A unit type has its class's columns, and a column for each flag and each class.
UNITS.add(
    **{
        name: [CLASSES.columns[name][row] for row in UNITS["class"]]
        for name in CLASSES.columns.keys() - {"name"}
    },
    **{f"is_{name.lower()}": UNITS["class"] == row for row, name in enumerate(CLASSES.names)},
    **{
        flag: [flag in own for own in UNITS.columns["flags"]]
        for flag in set().union(*UNITS.columns["flags"])
    },
)
UNITS.add(
    is_armed=UNITS["attack"] > 0,
    is_ship=UNITS["is_sea"] | UNITS["is_trireme"],
    levels=map(len, UNITS.columns["veteran_pct"]),
    veteran_pct=[(own * 4)[:4] for own in UNITS.columns["veteran_pct"]],
    terrains=[sum(1 << terrain for terrain in own) for own in UNITS.columns["terrains"]],
)

# What a city can build: the improvements, and then the units.
FIRST_UNIT = len(IMPROVEMENTS)
ITEMS = Table({name: IMPROVEMENTS.columns[name] + UNITS.columns[name] for name in ("name", "cost")})
ITEMS.add(kind=IMPROVEMENTS.columns["kind"] + ["unit"] * len(UNITS))

PALACE, COINAGE = map(IMPROVEMENTS.row, ("Palace", "Coinage"))
BARRACKS = Bits.of(row for row, name in enumerate(IMPROVEMENTS.names) if "Barracks" in name)
WONDERS = Bits.where(IMPROVEMENTS["kind"] == "wonder")
BUILDINGS = Bits.where(IMPROVEMENTS["kind"] == "building")  # those that can be sold
ANARCHY, DESPOTISM, DEMOCRACY = map(GOVERNMENTS.row, ("Anarchy", "Despotism", "Democracy"))

PLAYER_NAMES = ("Blue", "Red", "Purple", "Orange")
OUTPUTS = ("food", "shield", "trade", "gold", "luxury", "science")
FRAGMENTS = 3  # of a move point
MOST_ROUTES = sum(row[0] for row in EFFECTS["trade_routes"])  # of a city
NEVER = 32767  # turns until something that is not coming


class Extra(IntEnum):
    """The extras that are not resources."""

    IRRIGATION = 0
    MINE = 1
    OIL_WELL = 2
    POLLUTION = 3
    HUT = 4
    FARMLAND = 5
    FALLOUT = 6
    FORTRESS = 7
    AIRBASE = 8
    BUOY = 9
    RUINS = 10
    ROAD = 11
    RAILROAD = 12
    RIVER = 13


class Relation(IntEnum):
    ARMISTICE = 0
    WAR = 1
    CEASEFIRE = 2
    PEACE = 3
    ALLIANCE = 4
    NO_CONTACT = 5
    TEAM = 6  # what a player is shown as to itself


def obsolete(techs: Bits) -> Bits:
    """The improvements that these techs put out of date."""
    ends = IMPROVEMENTS["obsolete_tech"]
    return Bits.where((ends > 0) & techs.widened().has(ends))


def is_native(kind: Ints, terrain: Ints) -> Any:
    return (UNITS.terrains(kind) >> terrain) & 1 == 1
