"""Treaties, agents, trade and one-off wonders, on hand-built positions."""

import jax
import numpy as np
import pytest

from positions import (
    EAST,
    HOME,
    WEST,
    at,
    books,
    is_refused,
    kinds,
    known,
    later,
    ordered,
    position,
    rival,
    side,
    with_city,
    with_units,
)
from support import assert_equal
from target_gym.civ import fields, sheets
from target_gym.civ.bits import Bits
from target_gym.civ.keys import CLAUSES
from target_gym.civ.ruleset import (
    DEMOCRACY,
    GOVERNMENTS,
    IMPROVEMENTS,
    ITEMS,
    TECHS,
    Extra,
    Relation,
)
from target_gym.civ.script.talks import is_fair

pytestmark = pytest.mark.slow

NEXT_DOOR, ACCEPT, CANCEL = at(4, 3), "accept_treaty_them", "cancel_treaty_them"
POTTERY, ALPHABET = map(TECHS.row, ("Pottery", "Alphabet"))


@jax.jit
def view(world):
    return fields.fields(known(world).replace(dossier=sheets.dossier(world)), books(world))


def neighbours(ours=(), theirs=(), third=None):
    """Two players in contact, with two cities each. The first has an embassy."""
    cities = [[(at(x, 0), 2, ["Palace"]), (at(x, 6), 3, ["Temple"])] for x in (1, 7)]
    return position(
        side([("Warriors", HOME), *ours], cities[0], ["Pottery"], has_embassies=True),
        side([("Warriors", NEXT_DOOR), *theirs], cities[1], ["Alphabet"]),
        third=third,
    )


def said(world, *keys, to=0):
    for key in keys:
        world = ordered(world, dipl={to: key})
    return world


def agreed(world, *keys):
    """The first rival accepts in its phase, and then it is the player's again."""
    world = said(ordered(said(world, *keys, ACCEPT), ends=True), ACCEPT, to=1)
    while world.own.seat:
        world = ordered(world, ends=True)
    return world


def pact(name):
    return f"add_clause_{name}_1_us_them"


def test_a_treaty_swaps_techs_and_gold_once_both_accept():
    clauses = [
        f"trade_tech_clause_Advance_{POTTERY}_us_them",
        f"trade_tech_clause_Advance_{ALPHABET}_them_us",
    ]
    clauses += [f"trade_gold_clause_TradeGold_{gold}_us_them" for gold in (25, 44)]
    world = said(neighbours(), *clauses, ACCEPT)
    assert world.own.ties.gifts.sum() == 2 and not world.own.research.techs.has(ALPHABET)
    assert view(world)["dipl"]["meeting_initializers"].tolist() == [-1, 0, -1]
    assert is_refused(world, dipl={0: "trade_gold_clause_TradeGold_60_us_them"})
    world = ordered(world, ends=True)
    gold, after = (world.own.gold, rival(world, 1).gold), said(world, ACCEPT, to=1)
    assert after.own.research.techs.has(POTTERY) and rival(after, 1).research.techs.has(ALPHABET)
    assert (after.own.gold - gold[0], rival(after, 1).gold - gold[1]) == (44, -44)
    assert not known(after).is_meeting.any()


def test_an_edit_clears_an_acceptance():
    world = ordered(said(neighbours(), pact("Ceasefire"), ACCEPT), ends=True)
    world = said(world, "trade_gold_clause_TradeGold_25_them_us", ACCEPT, to=1)
    assert (world.own.ties.relation[1], known(world).is_meeting[1]) == (Relation.WAR, True)
    assert not said(world, "stop_negotiation_them", to=1).others.ties.gifts.any()


def test_gold_that_has_been_spent_cannot_be_handed_over():
    world = said(neighbours(), "trade_gold_clause_TradeGold_44_us_them", ACCEPT)
    world = ordered(world.with_own(gold=np.int32(10)), ends=True)
    assert is_refused(world, dipl={1: ACCEPT})


def test_talks_need_contact_and_asking_for_a_tech_needs_an_embassy():
    strangers = position(side([("Warriors", HOME)]))
    assert is_refused(strangers, dipl={0: pact("Peace")})
    world = ordered(neighbours(), ends=True)
    assert is_refused(world, dipl={1: f"trade_tech_clause_Advance_{POTTERY}_them_us"})
    assert view(world)["player"]["tax"].tolist() == [-1, 40, -1]
    player = view(ordered(agreed(neighbours(), pact("Embassy")), ends=True))["player"]
    assert (player["techs"][0, POTTERY - 1], player["embassy_txt"][0], player["tax"][0]) == (
        1,
        3,
        40,
    )


def test_a_ceasefire_lapses_after_sixteen_turns():
    world = agreed(neighbours(), pact("Peace"), pact("Ceasefire"))
    assert is_refused(world, unit={0: f"attack_{EAST}"}) and is_refused(
        world, dipl={0: pact("Ceasefire")}
    )
    world = later(world, 14)
    assert (world.turn, world.own.ties.relation[0], world.own.ties.love[0]) == (
        16,
        Relation.CEASEFIRE,
        150,
    )
    world = later(world)
    assert world.own.ties.relation[0] == world.their_ties.relation[0] == Relation.WAR


def test_peace_follows_an_armistice_and_clears_the_land_of_soldiers():
    world = agreed(neighbours([("Legion", at(8, 1)), ("Explorer", at(8, 1))]), pact("Peace"))
    assert world.own.ties.relation[0] == Relation.ARMISTICE
    world = later(world, 14)
    assert "Legion" in kinds(world.own)
    world = later(world)
    assert world.own.ties.relation[0] == Relation.PEACE
    assert "Legion" not in kinds(world.own) and "Explorer" in kinds(world.own)
    assert said(world, CANCEL).their_ties.relation[0] == Relation.WAR
    republic = world.own.government.replace(current=np.int32(GOVERNMENTS.row("Republic")))
    assert is_refused(world.with_own(government=republic), dipl={0: CANCEL})


def test_allies_share_tiles_and_cities_until_they_part():
    world = agreed(neighbours([("Legion", at(8, 6))]), pact("Alliance"))
    world = ordered(world, unit={0: f"goto_{EAST}", 1: f"goto_{WEST}"})
    assert world.own.units.place[:2].tolist() == [NEXT_DOOR, at(7, 6)]
    world = said(world, CANCEL)
    assert world.own.ties.relation[0] == Relation.ARMISTICE
    assert world.own.units.place[:2].tolist() == [at(1, 0), at(1, 6)]


def test_no_alliance_with_an_allys_enemy():
    world = agreed(neighbours(third=side([("Warriors", at(2, 3))])), pact("Alliance"))
    assert is_refused(world, dipl={1: pact("Alliance")})
    assert not is_refused(world, dipl={1: pact("Peace")})


def test_maps_and_vision_are_shared():
    world, far = neighbours(), at(7, 6)
    assert not world.own.memory.tiles.is_known[far]
    assert not agreed(world, "add_clause_ShareSeaMap_1_them_us").own.memory.tiles.is_known[far]
    mapped = agreed(world, "add_clause_ShareMap_1_them_us")
    assert mapped.own.towns.exists.sum() == 2 and not mapped.own.memory.in_sight[far]
    assert not ordered(mapped, ends=True).own.towns.exists.any()
    watching = agreed(world, "add_clause_Vision_1_them_us")
    assert watching.own.memory.in_sight[far]
    blinded = ordered(said(ordered(watching, ends=True), "cancel_vision_them", to=1), ends=True)
    assert not blinded.own.memory.in_sight[far]


def test_a_city_is_ceded_whole_and_its_garrison_leaves():
    world = with_units(neighbours([("Phalanx", at(1, 6)), ("Legion", at(2, 4))]), home=[-1, 1, 1])
    assert is_refused(world, dipl={0: "trade_city_clause_TradeCity_0_us_them"})
    world = said(world, "trade_city_clause_TradeCity_1_us_them", ACCEPT)
    assert ordered(world, ends=True).own.towns.id[1, 0] == world.own.cities.id[1]
    after = agreed(world)
    cities, units = rival(after).cities, after.own.units
    assert (cities.place[2], cities.size[2], after.tiles.owner[at(1, 6)]) == (at(1, 6), 3, 1)
    assert cities.buildings.has(IMPROVEMENTS.row("Temple"))[2] and after.own.city_count == 1
    assert (units.place[1], units.home[1:3].tolist(), units.exists[:3].all()) == (
        at(1, 0),
        [0, 0],
        True,
    )


def towns(x):
    return [(at(x, 0), 2, ["Palace"]), (at(x, 6), 3, [], "Armor")]


def test_a_city_that_is_promised_twice_is_paid_for_once():
    world = position(
        *(side([], towns(x), has_embassies=True) for x in (1, 5)), third=side([], towns(9))
    )
    for key in "trade_city_clause_TradeCity_1_us_them", "trade_gold_clause_TradeGold_44_them_us":
        world = ordered(world, dipl={0: key, 1: key})
    for us in (1, 0):
        world = said(ordered(world, ends=True), ACCEPT, to=us)
    world = ordered(world, ends=True)
    after = ordered(world, dipl={0: ACCEPT, 1: ACCEPT})
    assert (after.others.gold - world.others.gold).tolist() == [-44, 0]
    assert not (after.own.ties.has_accepted.any() or after.others.ties.has_accepted.any())


def test_a_ceded_city_builds_only_what_its_new_owner_can():
    world = position(side([], towns(1), has_embassies=True), side([], towns(7)))
    stock = np.int32([0, 80, 0])
    world = world.with_own(cities=world.own.cities.replace(shields=stock, first_shields=stock))
    world = ordered(said(world, "trade_city_clause_TradeCity_1_us_them", ACCEPT), ends=True)
    left, cities = rival(world, 1).cities.shields[1], said(world, ACCEPT, to=1).own.cities
    assert (ITEMS.names[cities.item[2]], cities.first_shields[2]) == ("Warriors", left)


def test_an_offer_through_a_one_way_embassy_can_be_accepted():
    world = position(side([], towns(1), has_embassies=True), side([], towns(7)))
    world = agreed(world, pact("Alliance"), "trade_gold_clause_TradeGold_25_us_them")
    assert world.own.ties.relation[0] == Relation.ALLIANCE


def test_a_meeting_with_a_beaten_player_can_be_closed():
    world = position(side([("Armor", HOME)]), side([("Warriors", NEXT_DOOR)]))
    world = ordered(said(world, pact("Peace")), unit={0: f"attack_{EAST}"})
    assert is_refused(world, dipl={0: ACCEPT})
    assert not known(said(world, "stop_negotiation_them")).is_meeting.any()


def test_sabotage_lapses_under_a_new_ceasefire():
    world = ordered(said(neighbours([("Diplomat", at(6, 6))]), pact("Ceasefire")), ends=True)
    world = ordered(said(world, ACCEPT, to=1), ends=True)
    after = ordered(world, dipl={0: ACCEPT}, unit={1: f"spy_sabotage_city_{EAST}"})
    assert "Diplomat" in kinds(after.own)
    assert_equal(after.others.cities, world.others.cities)


def with_a_passenger(third=None, port="Ocean"):
    """Our Caravel holds the Warriors of the first rival, who is our ally."""
    ours = side([("Caravel", HOME)], towns(0), has_embassies=True)
    theirs = side([("Warriors", NEXT_DOOR)], towns(7))
    tiles = {HOME: ("Ocean", ()), at(2, 2): (port, ())}
    world = agreed(position(ours, theirs, tiles=tiles, third=third), pact("Alliance"))
    world = ordered(ordered(world, ends=True), unit={0: f"embark_{WEST}"})
    while world.own.seat:
        world = ordered(world, ends=True)
    return world


def test_a_former_ally_leaves_our_ship_which_stays():
    world = said(with_a_passenger(), CANCEL)
    assert (kinds(world.own), world.own.units.place[0]) == (["Caravel"], HOME)
    assert rival(world).units.place[0] in (at(7, 0), at(7, 6))


@pytest.mark.parametrize(
    ("third", "ground"),
    [(side([], [(at(2, 2), 3, ["Palace"])]), "Plains"), (side([("Frigate", at(2, 2))]), "Ocean")],
)
def test_a_passenger_is_not_carried_among_those_who_are_not_its_allies(third, ground):
    world = with_a_passenger(third, ground)
    world = world.with_ties(np.array([False, True]), relation=int(Relation.ALLIANCE))
    world = ordered(world, unit={0: "goto_0"})
    assert world.own.units.place[0] == at(2, 2)
    assert rival(world).units.place[0] in (at(7, 0), at(7, 6))


def test_the_script_takes_only_what_is_worth_its_price():
    def fair(gets, gives, love=0, is_weaker=False):
        gifts = (np.isin(CLAUSES.names, each)[:, None] for each in (gets, gives))
        return is_fair(*gifts, Bits.of([0, POTTERY]), np.int32([love]), np.bool_([is_weaker]))[0]

    pottery = f"Advance_{POTTERY}"
    assert fair([f"Advance_{ALPHABET}"], [pottery]) and fair(["TradeGold_33"], [pottery])
    assert not fair(["TradeGold_25"], [pottery]) and not fair([pottery], ["TradeGold_25"])
    assert not fair(["TradeGold_1500"], ["TradeCity_1"])
    assert not fair(["ShareMap_1", "ShareSeaMap_1", "Vision_1"], ["TradeGold_25"])
    assert fair(["TradeGold_60"], ["ShareMap_1"]) and not fair(["TradeGold_44"], ["ShareMap_1"])
    assert (
        fair(["Peace_1"], []) and not fair(["Peace_1"], [], -1) and fair(["Peace_1"], [], -1, True)
    )


def embassy_town():
    theirs = side([], [(NEXT_DOOR, 4, ["Palace", "Temple"], "Barracks")], ["Pottery"])
    world = position(side([("Diplomat", HOME)] * 2 + [("Spy", HOME), ("Warriors", HOME)]), theirs)
    return later(world, 2)


def test_a_diplomat_opens_an_embassy_or_reads_a_citys_books():
    world = embassy_town()
    assert is_refused(world, unit={2: f"embassy_stay_{EAST}"})
    after = ordered(world, unit={0: f"embassy_stay_{EAST}"})
    assert known(after).embassies[0] and kinds(after.own) == ["Diplomat", "Spy", "Warriors"]
    assert is_refused(after, unit={1: f"embassy_stay_{EAST}"})

    assert view(world)["city"]["prod_food"][3] == -1
    world = ordered(world, unit={0: f"investigate_spend_{EAST}"})
    ours, theirs = view(world)["city"], view(ordered(world, ends=True))["city"]
    del ours["before_change_shields"], theirs["before_change_shields"]  # set as a phase starts
    assert_equal(
        {name: x[3] for name, x in ours.items()}, {name: x[0] for name, x in theirs.items()}
    )
    assert view(ordered(later(world)))["city"]["prod_food"][3] == -1


def test_second_investigation_in_one_step_keeps_its_diplomat():
    after = ordered(embassy_town(), unit=dict.fromkeys([0, 1], f"investigate_spend_{EAST}"))
    assert kinds(after.own) == ["Diplomat", "Spy", "Warriors"]


def test_shared_map_shows_tiles_as_the_giver_remembers_them():
    world, tile_index = later(neighbours()), at(8, 6)
    world = said(world, "add_clause_ShareMap_1_them_us", ACCEPT)
    world = said(ordered(world, ends=True), ACCEPT, to=1)
    is_changed = np.arange(len(world.tiles.code)) == tile_index
    world = world.replace(tiles=world.tiles.with_(extras=is_changed << Extra.FORTRESS))
    tiles = ordered(world, ends=True).own.memory.tiles
    assert tiles.is_known[tile_index] and not tiles.has(Extra.FORTRESS)[tile_index]


def test_city_clause_indexes_the_observers_row():
    # The rival's second city is the only one in sight, so it is in row 0.
    world = neighbours([("Explorer", at(6, 6))])
    ask = "trade_city_clause_TradeCity_0_them_us"
    assert world.own.towns.place[0, 0] == at(7, 6) == world.others.cities.place[0, 1]
    asked = said(world, ask)
    gifts = np.asarray(known(asked).rivals.ties.gifts[:, 0])
    assert CLAUSES["name"][gifts].tolist() == ["TradeCity_0"]
    assert not said(asked, "remove_clause_TradeCity_0_them_us").others.ties.gifts.any()
    assert agreed(world, ask).own.cities.place[2] == at(7, 6)


def test_tech_goal_requirements_include_the_goal_and_known_ancestors():
    def get_requirements(world):
        return {TECHS.names[n + 1] for n in np.flatnonzero(view(world)["tech"]["is_req_for_goal"])}

    world = position(side(cities=[(HOME, 1)], techs=["Alphabet"]))
    assert get_requirements(world) == set()
    expected = {"Monarchy", "Code of Laws", "Alphabet", "Ceremonial Burial"}
    assert get_requirements(ordered(world, tech="Monarchy")) == expected


def test_theft_works_four_times_in_five_and_once_a_city():
    world, steal = embassy_town(), f"spy_steal_tech_{EAST}"
    world = world.with_others(
        research=world.others.research.replace(
            techs=world.others.research.techs | Bits.of([ALPHABET])
        )
    )
    gains = [
        ordered(world, unit={0: steal}, seed=n).own.research.last.item() > 0 for n in range(100)
    ]
    assert set(gains) == {0, 1} and 70 <= sum(gains) <= 90
    twice = (ordered(world, unit={0: steal, 1: steal}, seed=n) for n in range(10))
    assert max(each.own.research.techs.count() - 1 for each in twice) == 1


def test_sabotage_takes_a_building_or_the_shields():
    def left(seed):
        cities = rival(ordered(world, unit={0: f"spy_sabotage_city_{EAST}"}, seed=seed)).cities
        return int(cities.buildings.count()[0]), bool(cities.shields[0])

    world = embassy_town()
    assert set(map(left, range(30))) == {(2, True), (1, True), (2, False)}
    at_peace = world.with_ties(relation=int(Relation.PEACE))
    assert is_refused(at_peace, unit={0: f"spy_sabotage_city_{EAST}"})


def test_a_bribe_buys_one_unit_once():
    bribe = {0: f"spy_bribe_unit_{EAST}", 1: f"spy_bribe_unit_{EAST}"}
    ours = side([("Spy", HOME), ("Diplomat", HOME)])

    def facing(*units, **rest):
        theirs = side([(name, NEXT_DOOR) for name in units], [(at(9, 3), 1, ["Palace"])], **rest)
        return position(ours, theirs).with_own(gold=np.int32(1000))

    # (50 + 750) / (5 + 2) * 40 / 10
    world = ordered(facing("Legion"), unit=bribe)
    assert (kinds(world.own)[2:], kinds(world.others), world.own.gold) == (
        ["Legion"],
        [],
        1000 - 456,
    )
    poor = facing("Legion").with_own(gold=np.int32(455))
    for world in (
        poor,
        facing("Legion", "Legion"),
        facing("Leader"),
        facing("Legion", government=DEMOCRACY),
    ):
        assert is_refused(world, unit=bribe)


def test_a_caravan_opens_a_route_that_ends_with_either_city():
    ours = side([("Caravan", at(5, 3))] * 2 + [("Howitzer", at(5, 3))], [(at(0, 0), 6, ["Palace"])])
    world = position(ours, side([], [(at(6, 3), 6, ["Palace"]), (at(9, 7), 1)]), ground="Plains")
    world = with_city(with_units(world, home=[0, 0]), last_trade=12)
    assert is_refused(world, unit={0: f"marketplace_{EAST}"})
    # u(9 steps) is 19, so the bonus is 3 * 29 * 12 / 24, rounded up; u(6) is 13.
    routed = ordered(world, unit={0: f"trade_route_{EAST}"})
    assert (routed.own.gold - 50, routed.own.research.bulbs) == (43, 43)
    assert routed.own.cities.route_trade[0] == (13 + 12) * 2 // 12
    assert books(routed).made.trade[0] > books(world).made.trade[0]
    assert ordered(routed, ends=True).own.cities.route_trade[0] == 4
    assert is_refused(routed, unit={1: f"trade_route_{EAST}"})
    assert ordered(routed, unit={1: f"marketplace_{EAST}"}).own.gold == routed.own.gold + 14
    both = ordered(world, unit=dict.fromkeys([0, 1], f"trade_route_{EAST}"))
    assert ((both.own.routes > 0).sum(), both.own.gold - 50) == (1, 43 + 14)
    taken = ordered(routed, unit={2: f"conquer_city_{EAST}"})
    assert not (taken.own.routes.any() or taken.own.cities.route_trade.any())


def with_wonder(name, units=(), techs=(), theirs=None, third=None):
    return position(side(units, [(HOME, 1, [name])], techs), theirs, third=third)


def test_darwins_voyage_gives_two_techs_once():
    ours = side(cities=[(HOME, 1, (), "Darwin's Voyage")], techs=["Railroad"])
    world = later(with_city(position(ours), shields=300), 2)
    assert world.own.research.techs.count() == 2 + 2


def test_the_great_library_gives_what_two_others_know():
    scholars = [
        side([("Explorer", at(9, y))], techs=x)
        for y, x in [(0, ["Pottery", "Alphabet"]), (7, ["Pottery"])]
    ]
    techs = later(
        with_wonder("Great Library", theirs=scholars[0], third=scholars[1]), 2
    ).own.research.techs
    assert techs.has(POTTERY) and not techs.has(ALPHABET)


def test_leonardos_workshop_upgrades_a_unit_a_turn():
    world = with_wonder("Leonardo's Workshop", [("Warriors", at(0, 0))] * 2, ["Feudalism"])
    assert kinds(later(world).own) == ["Pikemen", "Warriors"]


def test_wonders_give_embassies_the_map_love_and_moves():
    assert known(with_wonder("Marco Polo's Embassy")).embassies.all()
    assert with_wonder("Apollo Program").own.memory.tiles.is_known.all()
    assert later(with_wonder("Eiffel Tower"), 2).their_ties.love[0] == 40
    assert later(with_wonder("Magellan's Expedition", [("Galleon", HOME)])).own.units.moves[0] == 18


def test_restricted_actions():
    world = position(side([("Workers", HOME)], [(at(0, 0), 1)])).with_own(is_restricted=np.True_)
    world = ordered(world, unit={0: "build_road"}, gov="set_sci_lux_tax_50_0_50", tech="Pottery")
    assert is_refused(world, gov="set_sci_lux_tax_60_0_40")
    world = later(world)
    assert not is_refused(world, gov="set_sci_lux_tax_60_0_40")
    for orders in {"unit": {0: "goto_1"}}, {"tech": "Alphabet"}, {"city": {0: "produce_Settlers"}}:
        assert is_refused(world, **orders)
        assert not is_refused(world.with_own(is_restricted=np.False_), **orders)
