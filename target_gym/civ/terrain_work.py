"""Roads, irrigation, mines, bases, changes of terrain, and pillage."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from target_gym.civ.arrays import Flags, Ints, changed, read, total, winners, write
from target_gym.civ.bits import Bits
from target_gym.civ.grid import CITY_TILES, Grid
from target_gym.civ.keys import Verb
from target_gym.civ.ruleset import EXTRAS, FRAGMENTS, TECHS, TERRAINS, UNITS, Extra, Table
from target_gym.civ.state import Units, World
from target_gym.civ.tiles import RESOURCE_ROWS, Tile, bits_of

_MINES = bits_of(Extra.MINE, Extra.OIL_WELL)
_FIELDS = bits_of(Extra.IRRIGATION, Extra.FARMLAND)
_BUILT = _MINES | _FIELDS | bits_of(Extra.FORTRESS, Extra.AIRBASE, Extra.ROAD, Extra.RAILROAD)
_CHANGES = {Verb.CULTIVATE: "cultivate", Verb.PLANT: "plant", Verb.TRANSFORM_TERRAIN: "transform"}
_WORKS = {
    Verb.BUILD_RAILROAD: Extra.RAILROAD,
    Verb.FORTRESS: Extra.FORTRESS,
    Verb.AIRBASE: Extra.AIRBASE,
}


def _jobs() -> Table:
    """For each verb and terrain, the turns that it takes, or 0, and the terrain that it leaves."""
    is_land = ~TERRAINS["water"]
    time = np.zeros((len(Verb), len(TERRAINS)), np.int32)
    terrain = time + np.arange(len(TERRAINS))
    time[Verb.PILLAGE] = 1
    time[Verb.IRRIGATION], time[Verb.MINE] = TERRAINS["irrigation_time"], TERRAINS["mine_time"]
    time[Verb.BUILD_ROAD] = TERRAINS["road_time"]
    for verb, extra in _WORKS.items():
        time[verb] = is_land * EXTRAS["build_time"][extra]
    for verb, name in _CHANGES.items():
        stays_land = is_land & is_land[TERRAINS[f"{name}_to"]]
        time[verb], terrain[verb] = stays_land * TERRAINS[f"{name}_time"], TERRAINS[f"{name}_to"]
    return Table({"name": [verb.name for verb in Verb], "time": [*time], "terrain": [*terrain]})


JOBS = _jobs()
TERRAINS.add(allows=[np.isin(RESOURCE_ROWS, own) for own in TERRAINS.columns["resources"]])


def possible(units: Units, grid: Grid, tiles: Tile, techs: Bits) -> dict[Verb, Flags]:
    """The jobs that each unit could do where it stands."""

    def knows(name: str) -> Flags:
        return techs.has(TECHS.row(name))

    def can_add(extra: Extra) -> Flags:
        return ~tile.has(extra) & techs.has(int(EXTRAS["tech"][extra]))

    tile, kind = read(tiles, units.spot), units.kind
    has_water = is_wet(read(tiles, grid.around(units.spot, CITY_TILES[:5]))).any(-1)
    is_desert = tile.terrain == TERRAINS.row("Desert")
    can_drill = jnp.where(is_desert, knows("Construction"), knows("Refining"))
    conditions = {
        Verb.IRRIGATION: has_water & (~tile.has(Extra.IRRIGATION) | can_add(Extra.FARMLAND)),
        Verb.MINE: ~tile.has(Extra.MINE, Extra.OIL_WELL)
        & (~TERRAINS.oil(tile.terrain) | can_drill),
        Verb.BUILD_ROAD: can_add(Extra.ROAD) & can_pave(tile, techs),
        Verb.BUILD_RAILROAD: can_add(Extra.RAILROAD) & tile.has(Extra.ROAD),
        Verb.FORTRESS: can_add(Extra.FORTRESS),
        Verb.AIRBASE: can_add(Extra.AIRBASE) & UNITS.airbase(kind),
        Verb.CULTIVATE: True,
        Verb.PLANT: True,
        Verb.TRANSFORM_TERRAIN: UNITS.transform(kind),
    }
    can_work = UNITS.worker(kind) & ~tile.has_city & ~units.is_cargo
    return {
        verb: can_work & condition & is_suited(tile, verb) for verb, condition in conditions.items()
    } | {
        Verb.FORTIFY: UNITS.is_land(kind) & ~UNITS.no_fortify(kind) & ~units.is_cargo,
        Verb.PILLAGE: UNITS.is_land(kind) & ~tile.has_city & (tile.extras & _BUILT != 0),
    }


def is_suited(tile: Tile, job: Verb) -> Flags:
    return Bits.where(JOBS["time"][job] > 0).has(tile.terrain)


def is_wet(tile: Tile) -> Flags:
    """Whether it can water itself and the tiles at its sides."""
    return tile.is_water | tile.has(Extra.RIVER, Extra.IRRIGATION)


def can_pave(tile: Tile, techs: Bits) -> Flags:
    return ~tile.has(Extra.RIVER) | techs.has(TECHS.row("Bridge Building"))


def finished(tile: Tile, job: Ints) -> Tile:
    """The tile once a job is done."""
    extras, terrain = tile.extras, JOBS.terrain(job, tile.terrain)
    field = jnp.where(tile.has(Extra.IRRIGATION), _FIELDS, bits_of(Extra.IRRIGATION))
    mine = jnp.where(TERRAINS.oil(terrain), bits_of(Extra.OIL_WELL), bits_of(Extra.MINE))
    results = {verb: extras | bits_of(extra) for verb, extra in _WORKS.items()} | {
        Verb.BUILD_ROAD: extras | bits_of(Extra.ROAD),
        Verb.IRRIGATION: extras & ~_MINES | field,
        Verb.MINE: extras & ~_FIELDS | mine,
        Verb.PILLAGE: extras & ~(1 << (31 - lax.clz(extras & _BUILT))),
    }
    extras = jnp.select([job == verb for verb in results], list(results.values()), extras)
    lost = _FIELDS * (TERRAINS.irrigation_time(terrain) == 0)
    lost |= _MINES & ~(mine * (TERRAINS.mine_time(terrain) > 0))
    resource = tile.resource * TERRAINS.allows(terrain, tile.resource)
    return tile.with_(terrain=terrain, extras=extras & ~lost, resource=resource)


def work(world: World) -> World:
    """A turn of every job. Workers at one job add up, and one job a tile can end in a turn."""
    units, techs = world.own.units, world.own.research.techs
    tile, jobs = read(world.tiles, units.spot), possible(units, world.grid, world.tiles, techs)
    is_busy = units.exists & (sum((units.job == job) & can for job, can in jobs.items()) > 0)
    is_working = is_busy & (units.job != Verb.FORTIFY)
    effort = jnp.where(is_working, (units.moves > 0) * UNITS.moves(units.kind) // FRAGMENTS, 1)
    progress = jnp.where(is_working, units.progress + effort, 1)

    task = units.spot * len(Verb) + units.job
    is_mate = is_working & (task == task[:, None])
    is_ripe = is_working & (total(progress, is_mate) >= JOBS.time(units.job, tile.terrain))
    finishes = winners(units.spot, world.grid.size, is_ripe)
    tiles = write(world.tiles, units.spot, finished(tile, units.job), finishes)
    is_idle = ~is_busy | (is_mate & finishes).any(-1)
    units = changed(units.replace(progress=progress), is_idle, job=int(Verb.NOTHING), progress=0)
    return world.replace(tiles=tiles).with_own(units=units)
