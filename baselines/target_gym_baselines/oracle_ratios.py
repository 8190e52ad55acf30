"""The oracle's recorded `ratio` on each flight task, which is the unit of `score`."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from target_gym import registry

# By task and version: on seeds 0-9, and on seeds 1000-1199. They are the results page's.
ORACLE_RATIOS = {
    ("formation", 1): (1.69501, 1.69925),
    ("formation", 2): (1.69547, 1.69911),
    ("patrol", 1): (1.21439, 1.30961),
    ("patrol", 2): (1.21477, 1.30970),
    ("plane3d_heading", 1): (1.75216, 1.53349),
}


def find_oracle_ratio(env: Any, params: Any, seeds: Sequence[int]) -> float | None:
    """Return the recorded ratio, or None unless `env` and `params` are a recorded setup."""
    for (name, version), (scored_ratio, test_ratio) in ORACLE_RATIOS.items():
        recorded_env, recorded_params = registry.make(name, version=version)
        if env == recorded_env and _are_params_equal(params, recorded_params):
            return scored_ratio if sorted(seeds) == list(range(10)) else test_ratio
    return None


def _are_params_equal(params: Any, expected: Any) -> bool:
    (leaves, structure), (others, other_structure) = map(jax.tree.flatten, (params, expected))
    is_same_structure = len({structure, other_structure}) == 1
    return is_same_structure and np.array_equal(np.float32(leaves), np.float32(others))
