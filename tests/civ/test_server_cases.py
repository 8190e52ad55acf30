"""Cases from a Freeciv server, through the functions that the game runs."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import positions
from positions import at, side, stacked
from target_gym.civ import (
    bribes,
    combat,
    duel,
    economy,
    growth,
    legality,
    movement,
    output,
    production,
    score,
    sight,
    terrain_work,
    trade,
)
from target_gym.civ.arrays import read, total
from target_gym.civ.bits import Bits
from target_gym.civ.effects import Realm
from target_gym.civ.grid import Grid
from target_gym.civ.keys import UNIT_KEYS, Verb
from target_gym.civ.ruleset import TECHS, UNITS, WONDERS, obsolete
from target_gym.civ.tiles import Tile

pytestmark = pytest.mark.reference


@pytest.fixture(scope="module")
def cases(reference):
    kinds = json.loads((reference / "civ" / "cases.json").read_bytes())["kinds"]
    return {name: kind["cases"] for name, kind in kinds.items()}


def results(cases, arguments, function):
    """`function(*arguments(case["in"]))` for each case, as plain numbers."""
    assert cases
    batch = jax.jit(jax.vmap(function))(*stacked(arguments(case["in"]) for case in cases))
    batch = jax.device_get(batch)
    return [jax.tree.map(lambda x, n=n: x[n].tolist(), batch) for n in range(len(cases))]


def check(cases, arguments, function):
    for case, result in zip(cases, results(cases, arguments, function), strict=True):
        assert result == case["out"], case["in"]


def fields(*names):
    return lambda given: [given[name] for name in names]


def realm(given):
    wonders = Bits.of(given.get("wonders", []))
    return Realm(
        given.get("government", 1),
        Bits.of([0, *given["techs"]]),
        wonders,
        wonders | Bits.of(given.get("world_wonders", [])),
        obsolete(Bits.of(given["world_techs"])) & WONDERS,
    )


def tile(given, city=False):
    return Tile.of(*given, city=0 if city else -1)


def padded(values, count, filler):
    return stacked([*values, *[filler] * (count - len(values))])


def test_single_formulas(cases):
    check(cases["granary"], fields("size"), growth.granary)
    check(cases["tech_cost"], fields("tech"), TECHS.cost)
    check(cases["upgrade_cost"], fields("from", "to"), production.upgrade_price)
    check(cases["buy_cost"], fields("item", "shield_stock"), production.price)
    parts = fields("citizens", "techs", "wonders", "units_built", "units_killed")
    check(cases["score"], parts, score.score)
    check(
        cases["switch_production"],
        lambda x: (x["from"], x["to"], x["shield_stock"], x["last_surplus"] * x["built_last_turn"]),
        production.after_switch,
    )


def test_tile_output(cases):
    def arguments(x):
        return (
            tile(x["tile"], x["centre"]),
            realm(x),
            Bits.of(x["buildings"]),
            bool(x["celebrating"]),
        )

    check(cases["tile_output"], arguments, lambda *given: list(output.tile_yield(*given)))


def test_cities(cases):
    def arguments(x):
        tiles = padded([tile(x["centre"], True), *map(tile, x["worked"])], 21, Tile.of(0))
        kinds, away = np.array(x["supported"], int).reshape(-1, 2).T
        is_at_war = UNITS["field"][kinds] | ((away > 0) & (UNITS["attack"][kinds] > 0))
        circumstances = output.Circumstances(
            *x["rates"][:2],
            x["cities"],
            x["palace_distance"],
            *(UNITS[name][kinds].sum(dtype=np.int32) for name in ("upkeep_food", "upkeep_shield")),
            UNITS["unhappy"][kinds][is_at_war].sum(dtype=np.int32),
            int((~UNITS["civilian"][x["garrison"]]).sum()),
        )
        city = x["size"], output.Specialists(*x["specialists"]), Bits.of(x["buildings"])
        is_celebrating = bool(x["was_happy"]) and x["size"] >= 3
        return tiles, x["route_trade"], is_celebrating, *city, realm(x), circumstances

    def books(tiles, route, is_celebrating, size, specialists, buildings, realm, city):
        yields = output.tile_yield(tiles, realm, buildings, is_celebrating)
        food, shield, trade = (total(each, tiles.is_known) for each in yields)
        land = output.Yield(food, shield, trade + route)
        report = output.report(land, size, specialists, buildings, realm, city)
        return {
            "prod": list(report.made),
            "surplus": list(report.surplus),
            "corruption": report.corruption,
            "waste": 0,
            "pollution": report.pollution,
            "people": list(report.people),
            "disorder": report.people.are_in_disorder,
            "happy": report.is_happy,
        }

    check(cases["city"] + cases["city_in_play"], arguments, books)


def test_growth(cases):
    def arguments(x):
        city = growth.Larder(x["size"], x["food_stock"])
        return city, x["food_surplus"], bool(x["celebrating"]), Bits.of(x["buildings"]), realm(x)

    def turn(city, surplus, is_happy, *rest):
        size, food = growth.fed(city, surplus, is_happy, *rest)
        turns = growth.granary_turns(city, surplus, *rest)
        return {"granary_turns": turns, "size": size, "food_stock": food}

    check(cases["growth"], arguments, turn)


def test_what_can_be_built(cases):
    def arguments(x):
        return realm(x), Bits.of(x["buildings"]), production.Site(x["coast"] > 0, x["river"] > 0)

    found = results(cases["can_build"], arguments, production.buildable)
    for case, flags in zip(cases["can_build"], found, strict=True):
        assert np.flatnonzero(flags).tolist() == case["out"], case["in"]


def test_move_cost(cases):
    def arguments(x):
        return x["unit"], tile(x["from"]), tile(x["to"]), x["direction"]

    check(cases["move_cost"], arguments, movement.move_cost)


def test_healing_and_moves(cases):
    def arguments(x):
        unit = x["unit"], x["hp"], not x["moved"], bool(x["fortified"]), False
        return *unit, tile(x["tile"], x["city"]), Bits.of(x["buildings"]), realm(x)

    def turn(kind, hp, *rest):
        gain = movement.healed(kind, hp, *rest) - hp
        return {"hp_gain": gain, "move_rate": movement.move_rate(kind, hp, rest[-1])}

    check(cases["unit_turn"], arguments, turn)


def test_combat(cases):
    most = max(len(case["in"]["defenders"]) for case in cases["combat"])
    fights = {id(case["in"]): case.get("fought", {}) for case in cases["combat"]}

    def arguments(x):
        stack = [(duel.Fighter(*each[:3]), bool(each[3]), True) for each in x["defenders"]]
        stack = padded(stack, most, (duel.Fighter(0, 0, 1), False, False))
        place = tile(x["tile"], x["city_size"]), Bits.of(x["buildings"]), realm(x)
        after = x["moves_left"], fights[id(x)].get("attacker_hp", 0), x["city_size"]
        return duel.Fighter(*x["attacker"]), *stack, place, *after

    def fight(attacker, stack, is_fortified, present, place, moves, hp_after, size):
        ours, theirs = duel.sides(attacker, stack, is_fortified, *place)
        groups = jnp.zeros(most, jnp.int32)
        slot = duel.defenders(groups, 1, present, stack.kind, theirs, ours).argmax()
        ours, theirs = read(jax.tree.map(lambda x: x + groups, (ours, theirs)), slot)
        plain = realm({"techs": [], "world_techs": []})
        spent = combat.moves_spent(attacker.kind, attacker.hp, hp_after, moves, plain)
        return {
            "defender": slot,
            "attack": ours.strength,
            "defense": theirs.strength,
            "firepower": [ours.firepower, theirs.firepower],
            "win_chance": duel.win_chance(ours, theirs),
        }, {
            "moves_left": moves - spent,
            "defenders_left": (total(present) - 1) * combat.is_sheltered(place[0]),
            "city_size": size
            - combat.loses_citizen(size, UNITS.is_land(attacker.kind), *place[1:]),
        }

    found = results(cases["combat"], arguments, fight)
    for case, (odds, after) in zip(cases["combat"], found, strict=True):
        chance = pytest.approx(case["out"]["win_chance"], abs=1e-5)
        assert odds == case["out"] | {"win_chance": chance}, case["in"]
        if case.get("fought", {}).get("won") and not UNITS["is_missile"][case["in"]["attacker"][0]]:
            assert after == {name: case["fought"][name] for name in after}, case


def worlds(starts):
    return jax.vmap(positions.begun)(stacked(starts))


def test_terrain_work(cases):
    def start(x):
        ours = side([(kind, at(2, 2)) for kind in x["units"]], techs=range(len(TECHS)))
        return positions.start(ours, side(), {at(2, 2): x["tile"], at(2, 3): ("Lake", ())})

    def worked(world, job):
        def turn(world, _):
            return terrain_work.work(world), world.own.units.job[0] > 0

        units = world.own.units
        world = world.with_own(units=units.replace(job=job + units.job))
        world, is_busy = jax.lax.scan(turn, world, length=40)
        return world.tiles.code[at(2, 2)], is_busy.sum()

    given = [case["in"] for case in cases["work"]]
    jobs = np.int32([Verb[x["action"].upper()] for x in given])
    found = jax.jit(jax.vmap(worked))(worlds(map(start, given)), jobs)
    for case, code, turns in zip(cases["work"], *jax.device_get(found), strict=True):
        assert (code, turns) == (Tile.of(*case["out"]["tile"]).code, case["out"]["turns"]), case


def test_legal_orders(cases):
    def place(number):
        return at(number % 5, number // 5)

    def start(x):
        units = [[(x["unit"], place(12))], []]
        for number, kind, is_foreign in x["units"]:
            units[is_foreign].append((kind, place(number)))
        owned = [x["own_tiles"], x["foreign_tiles"]]
        cities = [[(place(n), 1) for n in x["cities"] if n in own] for own in owned]
        sides = [side(*each, techs=x["techs"]) for each in zip(units, cities, strict=True)]
        return positions.start(*sides, {place(n): each for n, each in enumerate(x["tiles"])})

    def owners(x):
        plane = np.full(positions.GRID.size, -1, np.int32)
        for seat, own in enumerate([x["own_tiles"], x["foreign_tiles"]]):
            plane[[place(number) for number in own]] = seat
        return plane

    def legal(world, extras, owners, relation):
        world = world.replace(tiles=world.tiles.with_(owner=owners, extras=extras))
        world = sight.look(world.with_ties(relation=relation))
        # The server sees every unit.
        is_ours = world.grid.marked(world.own.units.spot, True)
        knowledge = sight.known(world).replace(presence=sight.presence(world, True, is_ours))
        return legality.masks(legality.options(knowledge, economy.reports(knowledge))).unit[0]

    given = [case["in"] for case in cases["legal"]]
    starts = stacked(map(start, given))
    rest = stacked((owners(x), x["relation"]) for x in given)
    found = jax.jit(jax.vmap(legal))(jax.vmap(positions.begun)(starts), starts.tiles.extras, *rest)
    verbs = UNIT_KEYS["verb"]
    is_covered = np.isin(verbs, [Verb.GOTO, Verb.ATTACK, Verb.CONQUER_CITY, Verb.BUILD_CITY])
    is_covered |= (verbs >= Verb.FORTIFY) & (verbs != Verb.PILLAGE)
    for case, mask in zip(cases["legal"], np.asarray(found), strict=True):
        assert set(UNIT_KEYS["name"][mask & is_covered]) == set(case["out"]), case["in"]


def test_trade(cases):
    for case in cases["trade_route"]:
        x, grid = case["in"], Grid(*case["in"]["map"])
        dx, dy = map(abs, x["offset"])
        ends = sum(x["sizes"]), x["foreign"], x["overseas"]
        earnings = {
            name: trade.bonus(grid, dx + dy, sum(x["trade"]), is_route, Bits.of(x["techs"]))
            for name, is_route in {"bonus": True, "marketplace": False}.items()
        }
        assert earnings | {"route": trade.route_trade(grid, max(dx, dy), *ends)} == case["out"], x


def test_bribes(cases):
    def arguments(x):
        return duel.Fighter(*x["unit"]), x["owner_gold"], x["palace_steps"] % 1000

    found = results(cases["bribe_cost"], arguments, bribes.price)
    np.testing.assert_allclose(found, [case["out"] for case in cases["bribe_cost"]], atol=1)


def test_no_kind_of_case_is_left_out(cases):
    source = Path(__file__).read_text("utf-8")
    assert not [kind for kind in cases if f'cases["{kind}"]' not in source]
