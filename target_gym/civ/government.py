"""Revolutions and tax rates."""

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.civ.arrays import Flags, Ints, changed
from target_gym.civ.effects import Realm, effect
from target_gym.civ.keys import GOVERNMENT_KEYS
from target_gym.civ.ruleset import ANARCHY, GOVERNMENTS
from target_gym.civ.state import Government
from target_gym.core import random

_LONGEST_ANARCHY = 5


def legal(realm: Realm) -> Flags:
    """For each of the `GOVERNMENT_KEYS`."""
    wanted, science, luxury = (GOVERNMENT_KEYS[x] for x in ("government", "science", "luxury"))
    is_known = realm.techs.has(GOVERNMENTS["tech"][wanted]) | (effect("any_government", realm) > 0)
    highest = jnp.maximum(jnp.maximum(science, luxury), 100 - science - luxury)
    can_set = (science >= 0) & (highest <= GOVERNMENTS.max_rate(realm.government))
    return can_set | ((wanted >= 0) & (wanted != realm.government) & is_known)


def decree(
    key: PRNGKeyArray, state: Government, action: Ints, turn: Ints, realm: Realm
) -> Government:
    science, luxury = GOVERNMENT_KEYS.science(action), GOVERNMENT_KEYS.luxury(action)
    state = changed(state, science >= 0, science_rate=science, luxury_rate=luxury)
    wanted = GOVERNMENT_KEYS.government(action)
    state = changed(state, (science >= 0) | (wanted >= 0), last_decree=turn)
    return revolt(key, state, wanted, turn, realm)


def revolt(
    key: PRNGKeyArray, state: Government, wanted: Ints, turn: Ints, realm: Realm
) -> Government:
    """Towards a government, unless it is -1. A new choice in a revolution keeps its end."""
    length = 1 + jnp.int32(random.uniform(key, 0, _LONGEST_ANARCHY))
    ends = turn + length * (effect("no_anarchy", realm) == 0)
    state = changed(state, (wanted >= 0) & (state.chosen < 0), revolution_ends=ends)
    return settled(changed(state, wanted >= 0, current=ANARCHY, chosen=wanted), turn)


def settled(state: Government, turn: Ints) -> Government:
    """A revolution that is due ends. Rates above the limit spill into science, tax and luxury."""
    is_due = (state.chosen >= 0) & (turn >= state.revolution_ends)
    state = changed(state, is_due, current=state.chosen, chosen=-1)
    limit = GOVERNMENTS.max_rate(state.current)
    tax = jnp.minimum(100 - state.science_rate - state.luxury_rate, limit)
    luxury = jnp.minimum(state.luxury_rate, limit)
    science = jnp.minimum(100 - tax - luxury, limit)
    tax = jnp.minimum(100 - science - luxury, limit)
    return state.replace(science_rate=science, luxury_rate=100 - science - tax)
