"""Formation flight: one airframe, and the tasks flown with it. PHYSICS.md has the equations."""

from target_gym.flight.aircraft import Aircraft
from target_gym.flight.airframe import step_aircraft
from target_gym.flight.trim import trimmed

__all__ = ["Aircraft", "step_aircraft", "trimmed"]
