"""The baselines that TargetGym published for formation-v2, patrol-v3 and plane3d_heading-v4."""

from typing import NamedTuple


class Published(NamedTuple):
    """On seeds 0-9. The hold is on seeds 0-2, and the errors (m) are on seeds 0-1."""

    episode_cost: float
    hold: float
    errors: tuple[float, ...]


PUBLISHED_VERSION = 1  # of our tasks, whose rules are the published ones

PUBLISHED = {
    "formation": {
        "PID": Published(291.9, 4.516, (1.16, 4.9, 5.5)),
        "oracle": Published(26.6, 1.012, (0.86, 0.25, 0.25)),
    },
    "patrol": {
        "PID": Published(142.3, 0.847, (2.91,)),
        "oracle": Published(19.5, 0.0532, (0.11,)),
    },
    "plane3d_heading": {
        "PID": Published(5573.0, 3.468, (1.63,)),
        "oracle": Published(2298.0, 0.612, (0.61,)),
    },
}

# Seconds to record ten PID and ten oracle episodes, compiling included, on their CPU.
RECORDING_SECONDS = {"formation": 2839, "patrol": 1030, "plane3d_heading": 1810}
