"""Techs."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.civ.arrays import Flags, Ints, any_of, best, changed, first, read, total
from target_gym.civ.bits import Bits
from target_gym.civ.effects import effect
from target_gym.civ.ruleset import EFFECTS, TECHS
from target_gym.civ.state import Research, World
from target_gym.core import random
from target_gym.core.loops import only_if, repeat_while

FUTURE = len(TECHS)  # stands for any tech after the last
_LEAST_SCHOLARS = min(row[0] for row in EFFECTS["shared_techs"])
_PHILOSOPHY = TECHS.row("Philosophy")


def _lineage() -> Bits:
    needs = np.eye(len(TECHS), dtype=bool)
    for _ in range(len(TECHS)):
        needs |= needs[TECHS["req1"]] | needs[TECHS["req2"]]
    return Bits.where(needs)


LINEAGE = _lineage()  # each tech and all that it needs


def available(techs: Bits) -> Flags:
    """For each tech, whether it can be researched now."""
    return ~techs.flags(len(TECHS)) & techs.has(TECHS["req1"]) & techs.has(TECHS["req2"])


def cost(research: Research) -> Ints:
    """Of the target."""
    return jnp.where(
        research.target == FUTURE, 20 * known_count(research), TECHS.cost(research.target)
    )


def known_count(research: Research) -> Ints:
    """CivRealm's `techs_researched`, which counts "None"."""
    return research.techs.count() + research.future_techs


def choose(research: Research, tech: Ints) -> Research:
    """Make a tech the target, or the goal if it is out of reach. 0 changes nothing."""
    is_available = read(available(research.techs), tech)
    keeps_bulbs = (research.first_target == 0) | (research.first_target == tech)
    research = changed(
        research, is_available, target=tech, bulbs=keeps_bulbs * research.first_bulbs
    )
    research = changed(research, tech > 0, is_chosen=True)
    return changed(research, ~is_available & (tech > 0), goal=tech)


def study(key: PRNGKeyArray, world: World, bulbs: Ints, free_techs: Ints) -> World:
    """Add a turn's bulbs. They buy one tech at most, and the rest carry over."""
    research, techs = world.own.research, world.others.research.techs
    research = changed(research, research.target == 0, target=_next(random.child(key, 0), research))
    research = research.replace(bulbs=research.bulbs + bulbs, last_bulbs=bulbs)
    tech, is_paid = research.target, research.bulbs >= cost(research)
    research = learn(
        changed(research, is_paid, bulbs=research.bulbs - cost(research)), tech, is_paid
    )
    is_unheard_of = ~world.discovered.has(_PHILOSOPHY)
    is_first = is_unheard_of & research.techs.has(_PHILOSOPHY)

    def take_free(pending: tuple[Ints, Research]) -> tuple[Ints, Research]:
        left, research = pending
        tech = _next(random.child(key, known_count(research)), research)
        earns_another = (left > 0) & is_unheard_of & (tech == _PHILOSOPHY)
        return jnp.maximum(left - 1, 0) + earns_another, learn(research, tech, left > 0)

    research = repeat_while(lambda x: x[0] > 0, take_free, (is_first + free_techs, research))[1]
    needed = effect("shared_techs", world.realm)

    def with_shared() -> Research:
        scholars = total(techs.flags(len(TECHS)), world.others.is_alive[:, None], axis=0)
        is_common = (needed > 0) & (scholars >= needed) & ~research.techs.flags(len(TECHS))
        return learn(research, first(is_common), is_common.any())

    if world.own.players > _LEAST_SCHOLARS:
        research = only_if(needed > 0, with_shared, research)
    return world.replace(discovered=world.discovered | research.techs).with_own(research=research)


def learn(research: Research, tech: Ints, where: Flags) -> Research:
    research = changed(research, where, future_techs=research.future_techs + (tech == FUTURE))
    return acquire(research, Bits.only(tech, where))


def acquire(research: Research, techs: Bits) -> Research:
    """`techs` are new to it, or `FUTURE`, which is not kept."""
    research = changed(
        research,
        techs.any(),
        techs=research.techs | (techs - Bits.of([FUTURE])),
        last=techs.highest(),
        is_chosen=False,
        goal=research.goal * ~techs.has(research.goal),
    )
    was_target = techs.has(research.target)
    return changed(research, was_target, target=0, first_target=0, first_bulbs=research.bulbs)


def _next(key: PRNGKeyArray, research: Research) -> Ints:
    """The cheapest step towards the goal, or else any."""
    options = available(research.techs)
    steps = options & read(LINEAGE, research.goal).flags(len(TECHS))
    chosen = jnp.where(steps.any(), best(-TECHS["cost"], steps), any_of(key, options))
    return jnp.minimum(chosen, FUTURE)
