"""What the script tells its units."""

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import duel, production
from target_gym.civ.arrays import Flags, Ints, best, first, read, slots, total, winners
from target_gym.civ.bits import Bits
from target_gym.civ.duel import Fighter
from target_gym.civ.keys import UNIT_KEYS, Verb
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.legality import allows, directions_of
from target_gym.civ.ruleset import FIRST_UNIT, UNITS, Extra
from target_gym.civ.script.choosing import first_legal
from target_gym.civ.script.paths import NO_GOAL, STEP, Goals, fields, is_for_mining
from target_gym.core.loops import only_if

_DIRECTIONS = np.arange(8, dtype=np.int32)
_BOLD, _BOLD_IN_NUMBERS, _NUMBERS = 0.6, 0.3, 3  # chances of a win that are worth an attack
_FIRST_CITY_TURN, _PATIENT_TURNS = 3, 30
_DANGER = 4 * STEP
_LONGEST_RUN = 3


def orders(knowledge: Knowledge, legal: Bits, goals: Goals) -> tuple[Ints, Ints]:
    """Each unit's order, and how often to repeat it."""
    own = knowledge.own
    units, kind, tile = own.units, own.units.kind, read(knowledge.tiles, own.units.spot)
    is_settler, is_leader, is_soldier = (
        UNITS.founder(kind),
        UNITS.leader(kind),
        ~UNITS.civilian(kind) & ~UNITS.is_ship(kind),
    )
    is_worker, is_ship = UNITS.worker(kind) & ~is_settler, UNITS.is_ship(kind)
    # Settlers take any ferry from the home continent, and leave it at the first other land.
    is_emigrant = is_settler & ~units.is_cargo & ~read(knowledge.overseas, units.spot)
    boards = is_emigrant & allows(legal, UNIT_KEYS, UNIT_KEYS.row("board"))
    is_laden = (knowledge.loads > 0) | read(knowledge.grid.marked(units.spot, boards), units.spot)
    is_fighter = is_soldier | is_leader
    roles = Goals(
        settler=is_settler,
        worker=is_worker,
        explorer=~(is_fighter | is_ship),
        soldier=is_fighter,
        ship=~is_laden,
        laden_ship=is_laden,
    )
    role = jnp.select(list(roles), list(range(len(roles))))
    beside = knowledge.grid.towards(units.spot[:, None], _DIRECTIONS)
    landing = read(goals.settler, beside)
    can_land = directions_of(legal, Verb.DISEMBARK) & read(knowledge.overseas, beside)
    can_land &= landing < NO_GOAL
    is_guard = winners(
        tile.city,
        len(own.cities.id),
        units.exists & is_soldier & tile.has_city,
        UNITS.defense(kind),
    )
    is_guard |= is_soldier & tile.has_city & (UNITS.defense(kind) >= UNITS.attack(kind))

    has_hut = directions_of(legal, Verb.HUT_ENTER)
    can_go = directions_of(legal, Verb.GOTO) | has_hut
    way, gains, repeats, cost = _way(knowledge, fields(knowledge, goals), role, can_go)
    goal = read(jnp.concatenate(goals), role * knowledge.grid.size + units.place)
    has_arrived = (goal < NO_GOAL) & (goal <= cost)
    is_overdue = (own.city_count == 0) & (knowledge.turn >= _FIRST_CITY_TURN)
    is_free = is_worker & (units.job == Verb.NOTHING)
    aim, is_bold = _attack(knowledge, directions_of(legal, Verb.ATTACK))
    is_bare = ~tile.has(Extra.IRRIGATION, Extra.MINE, Extra.OIL_WELL)
    # A ship waits while Settlers can step aboard, or ashore.
    is_moored = is_ship & (cost <= STEP) & own.cities.exists.any() & ~tile.has_city
    wishes = [
        (boards, UNIT_KEYS.row("board")),
        (is_emigrant, _key(Verb.EMBARK, first(directions_of(legal, Verb.EMBARK)))),
        (can_land.any(-1), _key(Verb.DISEMBARK, best(-landing, can_land))),
        (is_settler & (has_arrived | is_overdue), UNIT_KEYS.row("build_city")),
        (is_settler & ((cost >= NO_GOAL) | own.cities.exists.all()), UNIT_KEYS.row("join_city")),
        (is_free & has_arrived, UNIT_KEYS.row("build_road")),
        (is_free & has_arrived & is_for_mining(tile), UNIT_KEYS.row("mine")),
        (is_free & has_arrived & is_bare, UNIT_KEYS.row("irrigation")),
        (
            ~is_guard,
            _key(Verb.CONQUER_CITY, best(-_DIRECTIONS, directions_of(legal, Verb.CONQUER_CITY))),
        ),
        (is_bold, _key(Verb.ATTACK, aim)),
        (~is_guard & (is_free | ~is_worker), _key(Verb.HUT_ENTER, first(has_hut))),
        (gains & ~is_guard & (is_free | ~is_worker) & ~is_moored, _key(Verb.GOTO, way)),
        (is_fighter, UNIT_KEYS.row("fortify")),
    ]
    chosen = first_legal(legal, UNIT_KEYS, wishes)
    return chosen, jnp.where(UNIT_KEYS.verb(chosen) == Verb.GOTO, repeats, 1)


def _key(verb: Verb, direction: Ints) -> Ints:
    return UNIT_KEYS.row(f"{verb.name.lower()}_0") + (direction & 7)


def _way(
    knowledge: Knowledge, field: Ints, role: Ints, can_go: Flags
) -> tuple[Ints, Flags, Ints, Ints]:
    """The best direction, whether it gains, for how many tiles, and the cost where it is."""
    grid, units = knowledge.grid, knowledge.own.units
    is_leader = UNITS.leader(units.kind)

    def cost_at(places: Ints) -> Ints:
        cost = read(field.ravel(), role[:, None] * grid.size + places).astype(jnp.int32)
        # A Leader climbs the soldiers' field, until it is out of danger.
        cost = jnp.where(is_leader[:, None], -jnp.minimum(cost, _DANGER), cost)
        return jnp.where(places < grid.size, cost, NO_GOAL)

    # Ties go a different way for each unit, so that they spread out.
    ties = (_DIRECTIONS + 3 * slots(role)[:, None]) & 7
    way = best(-8 * cost_at(grid.towards(units.spot[:, None], _DIRECTIONS)) - ties, can_go)
    path = [units.spot]
    for _ in range(_LONGEST_RUN):
        path.append(grid.towards(path[-1], way & 7))
    costs = cost_at(jnp.stack(path, -1))
    run = jnp.minimum(first(costs[:, 1:] >= costs[:, :-1]), _LONGEST_RUN)
    return way, (run > 0) & (costs[:, 0] < NO_GOAL), jnp.maximum(run, 1), costs[:, 0]


def _attack(knowledge: Knowledge, can_attack: Flags) -> tuple[Ints, Flags]:
    """The direction of the weakest stack, and whether the odds there are good enough."""
    grid, own = knowledge.grid, knowledge.own
    units, strangers = own.units, jax.tree.map(jnp.ravel, knowledge.strangers)

    def judged() -> tuple[Ints, Flags]:
        count = len(strangers.id) + 1
        might = UNITS.defense(strangers.kind) * strangers.hp * count + slots(strangers.id) + 1
        stacks = read(
            grid.marked(strangers.spot, might), grid.towards(units.spot[:, None], _DIRECTIONS)
        )
        aim = best(-stacks, can_attack) & 7
        target, champion = grid.towards(units.spot, aim), jax.vmap(read)(stacks, aim) % count - 1
        # A city hides its defenders, so expect one like our own.
        usual = production.default_item(own.research.techs) - FIRST_UNIT
        guess, seen = Fighter(usual, 0, UNITS.hp(usual)), read(Fighter.of(strangers), champion)
        foe = Fighter(*(jnp.where(champion < 0, *pair) for pair in zip(guess, seen, strict=True)))
        tile, realm = read(knowledge.tiles, target), knowledge.realm._replace(wonders=Bits.of())
        chance = duel.win_chance(*duel.sides(Fighter.of(units), foe, False, tile, Bits.of(), realm))
        beside = grid.distance(units.place, target[:, None]) == 1
        has_numbers = total(can_attack.any(-1), beside) >= _NUMBERS
        # An army with no city gains nothing by waiting.
        patience = jnp.where(own.city_count > 0, 1, 1 - knowledge.turn / _PATIENT_TURNS)
        return aim, chance >= patience * jnp.where(has_numbers, _BOLD_IN_NUMBERS, _BOLD)

    return only_if(can_attack, judged, (jnp.zeros_like(units.id), jnp.zeros_like(units.is_done)))
