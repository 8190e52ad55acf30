"""How the script deals with other players."""

import jax
import numpy as np

from target_gym.civ import treaties
from target_gym.civ.arrays import Flags, Ints, best, read, slots, total
from target_gym.civ.bits import Bits
from target_gym.civ.keys import CLAUSES, TREATY_KEYS, Clause, Talk, key_of
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.score import score_of
from target_gym.civ.script.choosing import first_legal
from target_gym.civ.state import Gifts, RivalFlags, World

_FAVOUR, _CITY = 50, 300  # the price of a map, vision or an embassy, and of a city that it gets
_KIND = CLAUSES["kind"]
_TECH = (_KIND == Clause.ADVANCE) * CLAUSES["value"]
_PRICE = np.select(
    [CLAUSES["price"] > 0, _KIND == Clause.TRADE_CITY, treaties.PACTS[:, 0]],
    [CLAUSES["price"], _CITY, 0],
    _FAVOUR,
).astype(np.int32)
# It pays nothing for what could be sold to it again and again.
_WORTH = _PRICE * ~np.isin(_KIND, (Clause.SHARE_MAP, Clause.SHARE_SEA_MAP, Clause.VISION))


def is_fair(gets: Gifts, gives: Gifts, techs: Bits, love: Ints, is_weaker: Flags) -> RivalFlags:
    """To a script that knows `techs`."""
    is_new = (_TECH == 0)[:, None] | ~techs.has(_TECH[:, None])
    gain = total(_WORTH[:, None], gets & is_new, axis=0) - total(_PRICE[:, None], gives, axis=0)
    is_unwanted = (treaties.PACTS & (gets | gives)).any(0) & ~is_weaker & (love < 0)
    return (gain >= 0) & ~is_unwanted & ~treaties.includes(gives, Clause.TRADE_CITY)


def scripts_answer(world: World) -> RivalFlags:
    """Every seat but the first is scripted."""
    others, theirs = world.others, world.their_ties
    is_weaker = jax.vmap(score_of)(others) < score_of(world.own)
    offer = world.own.ties.gifts, theirs.gifts
    return (others.seat > 0) & is_fair(*offer, others.research.techs, theirs.love, is_weaker)


def orders(knowledge: Knowledge, legal: Flags) -> Ints:
    """With an embassy it asks for the cheapest tech that it can match, and then matches it."""
    own, ours, theirs = knowledge.own, knowledge.own.ties, knowledge.rivals.ties
    score, their_score = score_of(own), knowledge.rivals.score
    can_give, can_get = (x.T & (_TECH > 0) for x in treaties.validity(knowledge))
    wanted = best(-_WORTH, can_get & knowledge.embassies[:, None])
    offered = best(-_WORTH, can_give & (read(_WORTH, wanted)[:, None] <= _WORTH))
    has_deal = (wanted < len(CLAUSES)) & (offered < len(CLAUSES)) & ~theirs.is_host
    pairs = (theirs.gifts, wanted), (ours.gifts, offered)
    is_on_table = sum(((slots(_TECH) == row[:, None]) != x.T).any(-1) for x, row in pairs) == 0

    is_welcome = is_fair(
        theirs.gifts, ours.gifts, own.research.techs, ours.love, score < their_score
    )
    accepts = (has_deal & is_on_table) | (is_welcome & theirs.is_host)
    wishes = [
        (accepts & ~ours.has_accepted, TREATY_KEYS.row("accept_treaty_them")),
        (
            knowledge.in_touch & (score > 0) & (score >= 2 * their_score),
            TREATY_KEYS.row("cancel_treaty_them"),
        ),
        (has_deal, key_of(TREATY_KEYS, Talk.ASK, clause=wanted)),
        (has_deal, key_of(TREATY_KEYS, Talk.GIVE, clause=offered)),
        (ours.is_host & ~accepts, TREATY_KEYS.row("stop_negotiation_them")),
    ]
    return first_legal(legal, TREATY_KEYS, wishes)
