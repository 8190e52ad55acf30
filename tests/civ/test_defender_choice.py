"""The choice of a stack's defender, against exact arithmetic."""

import math
from fractions import Fraction

import jax
import numpy as np

from target_gym.civ import duel
from target_gym.civ.ruleset import UNITS


@jax.jit
def choose_defenders(kind, defender, attacker):
    """Each row of the arguments is one stack."""
    groups = np.indices(kind.shape)[0].ravel()
    columns = jax.tree.map(lambda x: x.ravel(), (kind >= 0, kind, defender, attacker))
    return duel.defenders(groups, len(kind), *columns).reshape(kind.shape).argmax(-1)


def compute_exact_priority(kind, defender, attacker):
    hits_needed = math.ceil(defender.hp / attacker.firepower)
    p = Fraction(attacker.strength, attacker.strength + defender.strength)
    loss_chance = sum(
        math.comb(hits_needed - 1 + k, k) * p**hits_needed * (1 - p) ** k
        for k in range(math.ceil(attacker.hp / defender.firepower))
    )
    rating = 100_000 if loss_chance <= Fraction(1, 2**54) else int(100_000 * (1 - loss_chance))
    return rating, -UNITS["cost"][kind], defender.strength * hits_needed * defender.firepower


def test_defender_with_full_rating_beats_cheaper_unit():
    kind = np.int32([[UNITS.row("Chariot"), UNITS.row("Alpine Troops")]])
    defender = duel.Side(*np.int32([[[76, 391]], [[1, 1]], [[10, 20]]]))
    pikemen = duel.Side(*np.int32([[[10, 10]], [[1, 1]], [[8, 8]]]))
    assert choose_defenders(kind, defender, pikemen) == 1


def test_defender_matches_exact_ratings_in_random_stacks():
    rng, shape = np.random.default_rng(0), (500, 3)
    kind = rng.integers(len(UNITS), size=shape, dtype=np.int32)

    def sample_sides(kind):
        strength = np.exp(rng.uniform(np.log(10), np.log(600), kind.shape))
        values = strength, UNITS["firepower"][kind], rng.integers(UNITS["hp"][kind]) + 1
        return duel.Side(*(np.broadcast_to(np.int32(x), shape) for x in values))

    stacks = kind, sample_sides(kind), sample_sides(kind[::-1, :1])

    def get_priority(*index):
        return compute_exact_priority(*jax.tree.map(lambda x: int(x[index]), stacks))

    expected = [max(range(3), key=lambda n: get_priority(row, n)) for row in range(len(kind))]
    assert choose_defenders(*stacks).tolist() == expected
