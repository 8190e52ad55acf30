"""BLADE's rules as pure functions on fixed-shape arrays, which `target_gym.blade` loads."""

from target_gym.scenario.compose import make_order
from target_gym.scenario.orders import Order, Reply, Verb, give
from target_gym.scenario.phases import tick
from target_gym.scenario.state import (
    Capacities,
    Ending,
    Fate,
    Homeward,
    Kind,
    Params,
    State,
    Status,
)

__all__ = [
    "Capacities",
    "Ending",
    "Fate",
    "Homeward",
    "Kind",
    "Order",
    "Params",
    "Reply",
    "State",
    "Status",
    "Verb",
    "give",
    "make_order",
    "tick",
]
