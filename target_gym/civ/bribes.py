"""What it costs to buy a foreign unit."""

import jax
import jax.numpy as jnp

from target_gym.civ.arrays import NOWHERE, Ints
from target_gym.civ.duel import Fighter
from target_gym.civ.ruleset import DEMOCRACY, UNITS
from target_gym.civ.state import Nation, World

_BASE_GOLD, _FURTHEST_STEPS = 750, 32


def price(unit: Fighter, gold: Ints, palace_steps: Ints) -> Ints:
    """`gold` is its owner's. With no Palace, give any large number of steps."""
    full, rank_pct = UNITS.hp(unit.kind), UNITS.veteran_pct(unit.kind, unit.level)
    base = (gold + _BASE_GOLD) // (jnp.minimum(palace_steps, _FURTHEST_STEPS) + 2)
    share = UNITS.cost(unit.kind) * rank_pct * (full + unit.hp) / (2000 * full)
    return jnp.int32(base * share / (1 + UNITS.founder(unit.kind)))


def prices(world: World) -> Ints:
    """Of each foreign unit, or 0 if it will take no bribe from the player."""

    def of(nation: Nation) -> Ints:
        units = nation.units
        steps = jnp.where(
            nation.capital < NOWHERE, world.grid.steps(units.place, nation.capital), NOWHERE
        )
        is_for_sale = units.exists & ~units.is_cargo & ~UNITS.unbribable(units.kind)
        is_for_sale &= world.own.is_unallied(nation.seat) & (nation.government.current != DEMOCRACY)
        return is_for_sale * jnp.maximum(price(Fighter.of(units), nation.gold, steps), 1)

    return jax.vmap(of)(world.others)
