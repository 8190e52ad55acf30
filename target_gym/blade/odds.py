"""Losses and survival odds over many runs, with 95% intervals."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from target_gym.blade.catalogue import Catalogue
from target_gym.blade.json_text import Json
from target_gym.scenario.state import Params, State, Status

LOST = (Status.DESTROYED, Status.OUT_OF_FUEL, Status.LOST_WITH_BASE)
_UPPER = 0.975


class Totals(NamedTuple):
    """Sums over runs."""

    statuses: np.ndarray  # the runs that each unit ended with each status
    launches: np.ndarray  # by unit
    kills: np.ndarray  # by unit
    losses: np.ndarray  # the runs in which each side lost each number of units

    @classmethod
    def of(cls, batch: State, params: Params) -> "Totals":
        status, sizes = np.asarray(batch.units.status), batch.capacities
        lost = np.isin(status, LOST)
        by_side = [lost[:, params.side == side].sum(axis=1) for side in range(sizes.sides)]
        return cls(
            statuses=np.array([np.sum(status == value, axis=0) for value in Status]),
            launches=np.sum(batch.events.launches, axis=0, dtype=np.int64),
            kills=np.sum(batch.events.kills, axis=0, dtype=np.int64),
            losses=np.array([np.bincount(runs, minlength=sizes.units + 1) for runs in by_side]),
        )

    def __add__(self, other: Any) -> "Totals":
        return Totals(*map(np.add, self, other))


def summary(totals: Totals, catalogue: Catalogue) -> Json:
    runs = int(totals.losses[0].sum())
    units = [
        {
            "id": unit["id"],
            "name": unit["name"],
            "kind": catalogue.kinds[row].name.lower(),
            "side": unit["sideId"],
            "survival": _share(runs - int(totals.statuses[LOST, row].sum()), runs),
            **{status.name.lower(): int(totals.statuses[status, row]) / runs for status in LOST},
            "launches": int(totals.launches[row]) / runs,
            "kills": int(totals.kills[row]) / runs,
        }
        for row, unit in catalogue.units.items()
    ]
    sides = []
    for side, histogram in zip(catalogue.body["sides"], totals.losses, strict=False):
        size = sum(unit["side"] == side["id"] for unit in units)
        losses = _mean(np.repeat(np.arange(len(histogram)), histogram), size)
        left = [1 - losses[key] / max(size, 1) for key in ("mean", "high", "low")]
        sides.append(
            {
                "id": side["id"],
                "name": side["name"],
                "units": size,
                "losses": losses,
                "survival": dict(zip(("mean", "low", "high"), left, strict=True)),
                "no_loss": _share(int(histogram[0]), runs),
            }
        )
    return {"sides": sides, "units": units}


def _share(successes: int, runs: int) -> Json:
    """With Wilson's interval. (scipy.stats has it, and takes seconds to import.)"""
    z = float(special.ndtri(_UPPER))
    middle = (successes + z**2 / 2) / (runs + z**2)
    half = z * math.sqrt(successes * (runs - successes) / runs + z**2 / 4) / (runs + z**2)
    share = successes / runs
    return {
        "mean": share,
        "low": min(max(middle - half, 0), share),
        "high": max(min(middle + half, 1), share),
    }


def _mean(counts: np.ndarray, most: int) -> Json:
    """With Student's interval, kept from 0 to `most`.

    Runs that all agree prove nothing rare, so it is never narrower than one unit's unseen loss.
    """
    mean, freedom = float(counts.mean()), len(counts) - 1
    half = (
        float(special.stdtrit(freedom, _UPPER) * counts.std() / freedom**0.5)
        if freedom
        else math.inf
    )
    half = max(half, _share(0, len(counts))["high"])
    return {"mean": mean, "low": max(mean - half, 0), "high": min(mean + half, most)}
