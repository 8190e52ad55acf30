"""Which tiles a city's citizens work, whenever its size changes or it loses one."""

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import economy
from target_gym.civ.arrays import Flags, Ints, changed, first, read, slots, total, write
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.output import Circumstances, Specialists, Yield, report, tile_yield
from target_gym.civ.sight import known
from target_gym.civ.state import PerPlace, World
from target_gym.core.fusion import stored
from target_gym.core.loops import repeat_while

_MOST_ENTERTAINERS = 6
_Pending = tuple[Flags, PerPlace, Specialists]


@jax.jit
def place_citizens(world: World) -> World:
    """Cities choose in slot order, so the lower takes a tile that two want."""
    knowledge, cities = known(world), world.own.cities
    places, is_worked = economy.city_places(knowledge), economy.worked(knowledge)
    is_lost = read(world.tiles, places).is_foreign(world.own.seat)
    is_lost |= read(knowledge.presence, places).has_enemy
    citizens = total(is_worked) - 1 + cities.specialists.total
    is_unsettled = cities.exists & ((citizens != cities.size) | (is_worked & is_lost).any(-1))
    circumstances = economy.circumstances(knowledge)

    def place_next(pending: _Pending) -> _Pending:
        waiting, worked_by, specialists = pending
        slot = first(waiting)
        own_places, mark = read(places, slot), read(world.own.city_marks, slot)
        workers = read(worked_by, own_places)
        is_free = economy.is_open(knowledge, own_places) & ((workers == 0) | (workers == mark))
        chosen, idle = _choice(knowledge, slot, own_places, is_free, read(circumstances, slot))
        is_touched = waiting.any() & (chosen | (workers == mark))
        worked_by = write(worked_by, own_places, chosen * mark, is_touched)
        is_placed = slots(waiting) == slot
        placed = changed(cities.replace(specialists=specialists), is_placed, specialists=idle)
        return waiting & ~is_placed, worked_by, placed.specialists

    start = is_unsettled, world.worked_by, cities.specialists
    _, worked_by, specialists = repeat_while(lambda pending: pending[0], place_next, start)
    cities = cities.replace(specialists=specialists)
    return world.replace(worked_by=worked_by).with_own(cities=cities)


def _choice(
    knowledge: Knowledge, slot: Ints, places: Ints, is_free: Flags, circumstances: Circumstances
) -> tuple[Flags, Specialists]:
    """The best free tiles, less the fewest that must be given up to end disorder."""
    city, realm, numbers = read(knowledge.own.cities, slot), knowledge.realm, slots(places)
    yields = tile_yield(read(knowledge.tiles, places), realm, city.buildings, city.is_celebrating)
    value = jnp.where(city.size == 1, 20, 10) * yields.food + 5 * yields.shield + 2 * yields.trade
    is_free &= numbers > 0
    order = jnp.where(is_free, (value + 1) * len(numbers) - numbers, 0)
    order, yields = stored((order, yields))
    ranks = jnp.where(numbers == 0, -1, total(order[:, None] > order, axis=0))

    spared = np.arange(_MOST_ENTERTAINERS + 1, dtype=np.int32)
    workers = jnp.maximum(jnp.minimum(city.size, total(is_free)) - spared, 0)
    land = Yield(*(total(each, ranks < workers[:, None]) for each in yields))
    land = land._replace(trade=land.trade + city.route_trade)
    idle = Specialists(city.size - workers, 0, 0)
    people = report(land, city.size, idle, city.buildings, realm, circumstances).people
    count = read(workers, first(~people.are_in_disorder | (spared == _MOST_ENTERTAINERS)))
    return ranks < count, Specialists(city.size - count, 0, 0)
