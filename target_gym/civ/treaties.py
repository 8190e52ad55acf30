"""Meetings, their clauses, and what a treaty hands over."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from target_gym.civ import diplomacy, foreign_cities, research, settlement, sight
from target_gym.civ.arrays import Flags, Ints, first, read, slots, total
from target_gym.civ.bits import Bits
from target_gym.civ.keys import CLAUSES, MOST_CITIES, TREATY_KEYS, Clause, Talk, clause_rows
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.ruleset import PALACE, TECHS, Relation
from target_gym.civ.state import Gifts, Nation, RivalFlags, Slots, Ties, World
from target_gym.core.loops import only_if, repeat_while

Answer = Callable[[World], RivalFlags]  # which rivals accept, there and then, what is on the table

_KINDS = CLAUSES["kind"][:, None]
PACTS = np.isin(_KINDS, (Clause.CEASEFIRE, Clause.PEACE, Clause.ALLIANCE))
GOLD = (_KINDS == Clause.TRADE_GOLD) * CLAUSES["value"][:, None]
_TECHS, _CITIES = map(clause_rows, (Clause.ADVANCE, Clause.TRADE_CITY))


def includes(gifts: Gifts, kind: Clause) -> RivalFlags:
    return gifts[clause_rows(kind)].any(0)


def legal(knowledge: Knowledge) -> Flags:
    """For each rival, each of the `TREATY_KEYS`."""
    ours, theirs = knowledge.own.ties, knowledge.rivals.ties
    can_give, can_get = validity(knowledge)
    is_sound = jnp.all((can_give | ~ours.gifts) & (can_get | ~theirs.gifts), axis=0)
    can_ask = can_get & ~PACTS & ((_KINDS != Clause.ADVANCE) | knowledge.embassies)
    tables = {
        Talk.NOTHING: jnp.zeros_like(is_sound),
        Talk.STOP_NEGOTIATION: knowledge.is_meeting,
        Talk.ACCEPT_TREATY: knowledge.is_meeting & is_sound,
        Talk.CANCEL_TREATY: ours.has_pact & ~diplomacy.is_vetoed(knowledge.realm),
        Talk.CANCEL_VISION: ours.gives_vision,
        Talk.GIVE: knowledge.in_touch & can_give & ~ours.gifts,
        Talk.ASK: knowledge.in_touch & can_ask & ~theirs.gifts,
        Talk.WITHHOLD: ours.gifts,
        Talk.WAIVE: theirs.gifts,
    }
    rows = [jnp.atleast_2d(tables[talk]) for talk in Talk]
    firsts = np.cumsum([0, *map(len, rows)])
    keys = jnp.concatenate(rows)[firsts[TREATY_KEYS["verb"]] + TREATY_KEYS["clause"]]
    is_nothing = np.arange(len(TREATY_KEYS)) == len(TREATY_KEYS) - 1
    has_listener = (
        knowledge.rivals.is_alive | (TREATY_KEYS["verb"] == Talk.STOP_NEGOTIATION)[:, None]
    )
    return (keys & has_listener & knowledge.can_act).T | is_nothing


def validity(knowledge: Knowledge) -> tuple[Gifts, Gifts]:
    """Which clauses the player could give, and which each rival could, as far as it knows."""
    own, rivals, ties = knowledge.own, knowledge.rivals, knowledge.own.ties
    techs = np.arange(1, len(TECHS))[:, None]
    we_know, they_know = own.research.techs.has(techs), rivals.research.techs.has(techs)
    is_hostile = ~ties.has_pact

    def clauses(giver: Ties, has_embassy: Flags, techs: Flags, gold: Ints, cities: Slots) -> Gifts:
        is_spare = jnp.atleast_2d(cities.exists & ~cities.buildings.has(PALACE)).T  # type: ignore[attr-defined]
        tests = {
            Clause.SHARE_MAP: True,
            Clause.SHARE_SEA_MAP: True,
            Clause.CEASEFIRE: is_hostile,
            Clause.PEACE: is_hostile | ties.stands(Relation.CEASEFIRE),
            Clause.ALLIANCE: rivals.can_ally & ~ties.stands(Relation.ALLIANCE),
            Clause.VISION: ~giver.gives_vision,
            Clause.EMBASSY: ~has_embassy,
            Clause.ADVANCE: techs,
            Clause.TRADE_GOLD: GOLD[clause_rows(Clause.TRADE_GOLD)] <= gold,
            Clause.TRADE_CITY: jnp.pad(is_spare, [(0, MOST_CITIES - len(is_spare)), (0, 0)]),
        }
        parts = (jnp.atleast_2d(tests[kind]) for kind in dict.fromkeys(CLAUSES["kind"]))
        return jnp.concatenate([jnp.broadcast_to(x, (len(x), len(is_hostile))) for x in parts])

    they_offer = they_know | rivals.ties.gifts[_TECHS]
    their_gold = jnp.where(knowledge.in_touch, rivals.gold, GOLD.max())  # signing checks it
    return (
        clauses(ties, rivals.ties.has_embassy, we_know & ~they_know, own.gold, own.cities),
        clauses(rivals.ties, knowledge.embassies, they_offer & ~we_know, their_gold, own.towns),
    )


def negotiate(world: World, actions: Ints, answer: Answer | None) -> World:
    """What the player says to each rival, and all that follows from it."""
    talks, clauses = TREATY_KEYS.verb(actions), TREATY_KEYS.clause(actions)
    is_theirs = (talks == Talk.ASK) | (talks == Talk.WAIVE)
    clauses = jnp.where(is_theirs, foreign_cities.to_owner_clauses(world, clauses), clauses)
    # Asking for a city that has changed hands since it was seen comes to nothing.
    talks = jnp.where(clauses < len(CLAUSES), talks, int(Talk.NOTHING))

    def talked() -> World:
        after = diplomacy.cancelled(_edited(world, talks, clauses), talks == Talk.CANCEL_TREATY)
        after = after.with_own_ties(talks == Talk.CANCEL_VISION, gives_vision=False)
        after = after.with_own_ties(talks == Talk.ACCEPT_TREATY, has_accepted=True)
        if answer is not None:
            is_asked = (talks >= Talk.GIVE) | (talks == Talk.ACCEPT_TREATY)
            after = after.with_their_ties(is_asked & answer(after), has_accepted=True)
        return repeat_while(lambda pending: pending[0], _sign_next, (_are_agreed(after), after))[1]

    return only_if(talks != Talk.NOTHING, talked, world)


def _are_agreed(world: World) -> RivalFlags:
    return world.own.ties.has_accepted & world.their_ties.has_accepted


def _edited(world: World, talks: Ints, clauses: Ints) -> World:
    """Any edit opens the meeting, and clears both acceptances."""
    ours, theirs = world.own.ties, world.their_ties
    is_named, kinds = slots(CLAUSES["kind"])[:, None] == clauses, CLAUSES.kind(clauses)
    is_new_pact = (talks == Talk.GIVE) & read(PACTS[:, 0], clauses)

    def gifts(old: Gifts, adds: Talk, removes: Talk) -> Gifts:
        is_new_gold = (talks == adds) & (kinds == Clause.TRADE_GOLD)
        is_dropped = (is_new_pact & PACTS) | (is_new_gold & (GOLD > 0))
        return (old & ~is_dropped & ~(is_named & (talks == removes))) | (is_named & (talks == adds))

    is_edit = talks >= Talk.GIVE
    world = world.with_own_ties(
        gifts=gifts(ours.gifts, Talk.GIVE, Talk.WITHHOLD),
        is_host=ours.is_host | (is_edit & ~theirs.is_host),
    )
    world = world.with_their_ties(gifts=gifts(theirs.gifts, Talk.ASK, Talk.WAIVE))
    return _closed(world.with_ties(is_edit, has_accepted=False), talks == Talk.STOP_NEGOTIATION)


def _closed(world: World, where: RivalFlags) -> World:
    return world.with_ties(where, is_host=False, has_accepted=False, gifts=False)


def _sign_next(pending: tuple[RivalFlags, World]) -> tuple[RivalFlags, World]:
    """A treaty that one side can no longer honour, or has no room for, is not signed."""
    waiting, world = pending
    rival = first(waiting)
    is_it, nations = (slots(waiting) == rival) & _are_agreed(world), world.nations
    # From here on the player and the rivals are along one axis, with what each gives and gets.
    ours, theirs = (x.gifts & is_it for x in (world.own.ties, world.their_ties))
    gives = jnp.concatenate([ours.any(-1, keepdims=True), theirs], -1)
    gets = jnp.concatenate([theirs.any(-1, keepdims=True), ours], -1)
    cedes = gives[_CITIES][: len(world.own.cities.id)].T
    has_room = jnp.all(nations.city_count + total(gets[_CITIES], axis=0) <= cedes.shape[-1])
    is_sound = has_room & jnp.all(total(GOLD, gives, axis=0) <= nations.gold)
    is_sound &= ~jnp.any(cedes & nations.cities.buildings.has(PALACE))
    is_sound &= ~jnp.any(includes(ours | theirs, Clause.ALLIANCE) & ~sight.can_ally(world))
    gives, gets, cedes = gives & is_sound, gets & is_sound, cedes & is_sound

    world = world.replace(overflow=world.overflow | ~has_room)
    world = world.with_nations(_exchanged(nations, gives, gets))
    world = _bound(world, ours & is_sound, theirs & is_sound)
    world = _closed(world.with_ties(is_it, has_accepted=False), is_it & is_sound)
    heirs = jnp.where(slots(nations.seat) == 0, rival + 1, 0)
    return waiting & (slots(waiting) != rival), settlement.cede(world, cedes, heirs)


def _exchanged(nations: Nation, gives: Gifts, gets: Gifts) -> Nation:
    """Gold, techs and maps."""
    techs = Bits.where(jnp.pad(gets[_TECHS].T, [(0, 0), (1, 0)])) - nations.research.techs
    tiles = nations.memory.tiles
    is_shown = includes(gives, Clause.SHARE_MAP)[:, None] & tiles.is_known
    is_shown |= includes(gives, Clause.SHARE_SEA_MAP)[:, None] & tiles.is_water
    # Each of the two takes both maps, since it has its own already.
    reads = includes(gets, Clause.SHARE_MAP) | includes(gets, Clause.SHARE_SEA_MAP)
    return nations.replace(
        gold=nations.gold + total(GOLD, gets, axis=0) - total(GOLD, gives, axis=0),
        research=jax.vmap(research.acquire)(nations.research, techs),
        techs_traded=nations.techs_traded + techs.count(),
        memory=sight.share_maps(nations, is_shown, reads),
    )


def _bound(world: World, ours: Gifts, theirs: Gifts) -> World:
    """Pacts, vision and embassies."""
    pacts = {
        Clause.CEASEFIRE: Relation.CEASEFIRE,
        Clause.PEACE: Relation.ARMISTICE,
        Clause.ALLIANCE: Relation.ALLIANCE,
    }
    agreed = [includes(ours | theirs, clause) for clause in pacts]
    relation = jnp.select(agreed, list(map(int, pacts.values())), -1)
    world = diplomacy.with_relation(world, relation >= 0, relation)

    def granted(ties: Ties, gives: Gifts, gets: Gifts) -> dict[str, Flags]:
        return {
            "gives_vision": ties.gives_vision | includes(gives, Clause.VISION),
            "has_embassy": ties.has_embassy | includes(gets, Clause.EMBASSY),
        }

    world = world.with_own_ties(**granted(world.own.ties, ours, theirs))
    return world.with_their_ties(**granted(world.their_ties, theirs, ours))
