"""One step of a game: a player's orders, and then the phases of any scripted players."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import PRNGKeyArray

from target_gym.civ import economy
from target_gym.civ.arrays import Flags, Ints, changed
from target_gym.civ.forms import Orders
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.legality import NOTHING, ByActor, judged, options
from target_gym.civ.output import Report
from target_gym.civ.script import script
from target_gym.civ.script.talks import scripts_answer
from target_gym.civ.sight import known
from target_gym.civ.state import World
from target_gym.civ.turn import act, pass_on, put_in_order
from target_gym.core import random
from target_gym.core.batching import select
from target_gym.core.loops import repeat_while
from target_gym.core.types import Number

_Progress = tuple[Ints, World, Flags]


def play(
    key: PRNGKeyArray, world: World, orders: Orders, scripted: int, skill: Number, rounds: int
) -> tuple[World, Flags]:
    """Also gives whether any order was illegal.

    Orders and ends of phases take turns in one loop, so that each part is compiled once.
    """
    ends, given = orders.ends_phase, (orders.actions, orders.repeats)

    def give_orders(
        key: PRNGKeyArray, stage: Ints, world: World, *seen: Any
    ) -> tuple[World, Flags]:
        legal = options(*seen)

        def planned() -> tuple[ByActor, Ints]:
            # An env whose turn goes on waits for the rest of its batch.
            return script(random.child(key, 0), *seen, legal, skill * ends)

        actions, repeats = lax.cond(stage > 0, planned, lambda: given) if scripted else given
        actions, is_illegal = judged(legal, actions)
        has_spoken = jax.tree.map(lambda x, idle: jnp.any(x != idle), actions, NOTHING)
        own = changed(world.own, jnp.stack(has_spoken).any(), last_order=world.turn)
        answer = scripts_answer if scripted else None
        world = act(random.child(key, 1), world.replace(own=own), actions, repeats, rounds, answer)
        return world, is_illegal & (stage == 0)

    def end_phase(
        key: PRNGKeyArray, _: Ints, world: World, knowledge: Knowledge, books: Report
    ) -> tuple[World, Flags]:
        return select(ends, pass_on(key, world, books, knowledge.loads), world), jnp.asarray(False)

    def take_stage(progress: _Progress) -> _Progress:
        stage, world, was_illegal = progress
        knowledge, overflow = known(world), world.overflow
        inputs = random.child(key, stage), stage, world, knowledge, economy.reports(knowledge)
        world, is_illegal = lax.switch(stage % 2, (give_orders, end_phase), *inputs)
        # A script's full table is hidden from the player, whose own stages are 0 and 1.
        world = world.replace(overflow=jnp.where(stage < 2, world.overflow, overflow))
        return stage + 1, put_in_order(world), was_illegal | is_illegal

    def is_unfinished(progress: _Progress) -> Flags:
        return progress[0] <= (2 * scripted + 1) * ends

    start = jnp.int32(0), world.replace(overflow=jnp.asarray(False)), orders.is_malformed
    return repeat_while(is_unfinished, take_stage, start)[1:]
