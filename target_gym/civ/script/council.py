"""The script's government, rates and research."""

import jax.numpy as jnp

from target_gym.civ.arrays import Ints, best, first, read, total
from target_gym.civ.bits import Bits
from target_gym.civ.keys import GOVERNMENT_KEYS, TECH_KEYS
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.output import Report
from target_gym.civ.research import LINEAGE, available
from target_gym.civ.ruleset import DESPOTISM, GOVERNMENTS, TECHS
from target_gym.civ.script.choosing import first_legal

_GOALS = ("Monarchy", "The Republic")


def decree(knowledge: Knowledge, legal: Bits, books: Report) -> Ints:
    """Science moves ten points a turn towards the highest rate that keeps gold from falling."""
    state, exists = knowledge.own.government, knowledge.own.cities.exists
    income, tenth = total(books.surplus.gold, exists), total(books.made.trade, exists) // 10
    science = state.science_rate + 10 * (jnp.int32(income > tenth) - (income < 0))
    science = jnp.clip(science, 100 - (limit := GOVERNMENTS.max_rate(state.current)), limit)
    rates = first((GOVERNMENT_KEYS["science"] == science) & (GOVERNMENT_KEYS["luxury"] == 0))
    is_settled = state.chosen < 0
    wishes = [
        (
            is_settled & (state.current < GOVERNMENTS.row("Republic")),
            GOVERNMENT_KEYS.row("change_gov_Republic"),
        ),
        (state.current == DESPOTISM, GOVERNMENT_KEYS.row("change_gov_Monarchy")),
        (is_settled & (science != state.science_rate), rates),
    ]
    return first_legal(legal, GOVERNMENT_KEYS, wishes)


def research(knowledge: Knowledge, legal: Bits) -> Ints:
    """The cheapest step to each goal in turn, and then the cheapest tech."""
    state = knowledge.own.research
    options = available(state.techs)
    for goal in _GOALS:
        steps = options & read(LINEAGE, TECHS.row(goal)).flags(len(TECHS))
        options = jnp.where(steps.any(), steps, options)
    return first_legal(legal, TECH_KEYS, [(state.target == 0, best(-TECHS["cost"], options) - 1)])
