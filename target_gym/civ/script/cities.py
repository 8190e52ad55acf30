"""What the script has its cities do."""

import jax.numpy as jnp
import numpy as np

from target_gym.civ import economy, legality, production
from target_gym.civ.arrays import Flags, Ints, best, rank, read, slots, some, total
from target_gym.civ.bits import Bits
from target_gym.civ.keys import CITY_KEYS, CityVerb, key_of
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.output import Report
from target_gym.civ.ruleset import COINAGE, FIRST_UNIT, ITEMS, UNITS, Relation
from target_gym.civ.script.choosing import first_legal, first_of
from target_gym.civ.script.paths import NO_GOAL, Goals
from target_gym.core.fusion import stored

_CIVIC = ("Granary", "Library", "Marketplace", "Aqueduct")
_ATTACKERS_PER_CITY = 2
UNITS.add(is_attacker=UNITS["is_land"] & (UNITS["attack"] > UNITS["defense"]))


def orders(knowledge: Knowledge, legal: Bits, books: Report, goals: Goals) -> Ints:
    cities, item = knowledge.own.cities, _wanted_item(knowledge, books, goals)
    # A switch of kind costs half the stock, which only an empty city is worth.
    is_cheap = (ITEMS.group(item) == ITEMS.group(cities.item)) | (
        cities.shields <= 2 * cities.last_surplus
    )
    is_cheap |= (cities.last_built >= knowledge.turn - 1) | (
        cities.shields >= ITEMS.cost(cities.item)
    )
    is_empty = economy.circumstances(knowledge).garrison == 0
    works = economy.worked(knowledge)
    can_afford = knowledge.own.gold > 2 * production.price(cities.item, cities.shields)
    wishes = [
        (
            books.people.are_in_disorder,
            key_of(CITY_KEYS, CityVerb.UNWORK, target=best(slots(works), works)),
        ),
        (is_cheap | is_empty, key_of(CITY_KEYS, CityVerb.PRODUCE, target=item)),
        (can_afford, CITY_KEYS.row("city_buy_production")),
    ]
    return first_legal(legal, CITY_KEYS, wishes)


def _wanted_item(knowledge: Knowledge, books: Report, goals: Goals) -> Ints:
    own, tiles = knowledge.own, knowledge.tiles
    cities, units, count = own.cities, own.units, own.city_count
    can_produce, kind = stored(legality.can_produce(knowledge)), units.kind
    is_empty = economy.circumstances(knowledge).garrison == 0
    spare = cities.exists & ~is_empty

    def up_to(quota: Ints, candidates: Flags) -> Flags:
        return candidates & (rank(candidates) < quota)

    def number(kinds: Flags) -> Ints:
        return total(kinds, units.exists)

    is_site, hulls = goals.settler < NO_GOAL, can_produce[:, FIRST_UNIT:] & UNITS["is_ferry"]
    has_home_sites, ferries = some(is_site & ~knowledge.overseas), number(UNITS.is_ferry(kind))
    # Once the home continent is full, a ferry takes Settlers from the ports to other land.
    is_port = hulls.any(-1) & ~has_home_sites & (count < len(cities.id))
    settles = spare & (cities.size >= 2) & some(is_site)
    settles &= has_home_sites | is_port | read(knowledge.overseas, cities.place)
    ferry = FIRST_UNIT + best(UNITS["capacity"], hulls)
    settles = up_to(len(cities.id) - count - number(UNITS.founder(kind)), settles)
    workers = number(UNITS.worker(kind) & ~UNITS.founder(kind))
    is_restless = (books.people.unhappy > 0) | (cities.specialists.entertainers > 0)
    has_target = (tiles.has_city & own.stands(tiles.owner, Relation.WAR)).any()
    attackers = number(UNITS.is_attacker(kind))
    is_attacker = UNITS["is_attacker"] & can_produce[:, FIRST_UNIT:]
    attacker = FIRST_UNIT + best(UNITS["attack"] * UNITS["hp"] * UNITS["firepower"], is_attacker)
    # One city at a time takes on a wonder, the cheapest.
    builder = slots(cities.id) == best(
        books.surplus.shield + 100 * ITEMS.is_wonder(cities.item), spare
    )
    wishes: list[tuple[Flags, Ints]] = [
        (is_empty, jnp.full_like(cities.id, production.default_item(own.research.techs))),
        (up_to(1 - ferries, spare & is_port), ferry),
        (settles, ITEMS.row("Settlers")),
        (up_to(count // 2 - workers, spare & ~settles), ITEMS.row("Workers")),
        (is_restless, ITEMS.row("Temple")),
        (up_to(has_target * _ATTACKERS_PER_CITY * count - attackers, spare & ~settles), attacker),
        *((np.True_, ITEMS.row(name)) for name in _CIVIC),
        (builder, best(-ITEMS["cost"], ITEMS["is_wonder"] & can_produce)),
    ]
    items = stored(Bits.where(can_produce, 4))
    return first_of(
        [(wanted & items.has(x) & (x < len(ITEMS)), x) for wanted, x in wishes], COINAGE
    )
