"""Which of a unit's weapons it fires. Stores are the first axis, of NumPy or JAX arrays."""

from typing import Any

from target_gym.scenario.state import Round


def reach_nm(round: Round) -> Any:
    """How far a round flies on its fuel."""
    xp: Any = round.speed.__array_namespace__()
    burns = round.fuel_rate > 0
    return xp.where(burns, round.speed * round.fuel / xp.where(burns, round.fuel_rate, 1), xp.inf)


def best_store(rounds: Any, reach: Any) -> Any:
    """The first store of greatest reach that has a round left. With none, an empty one."""
    xp = rounds.__array_namespace__()
    return xp.argmax(xp.where(rounds > 0, reach, -xp.inf), axis=0).astype(xp.int32)


def of_store(values: Any, store: Any) -> Any:
    """Each unit's value for one of its stores."""
    if len(values) == 1:
        return values[0]
    xp = values.__array_namespace__()
    return xp.take_along_axis(values, store[None], axis=0, mode="clip")[0]
