"""What is shown of a flight task's state, in NumPy and float64."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Complex, Float

from target_gym.flight.team_state import TeamState

PerAircraft = Float[np.ndarray, "*frames aircraft"]
Ground = Complex[np.ndarray, "*frames aircraft"]
"""x + iy, in metres."""


class Fleet(NamedTuple):
    """The lead comes first. Its slot is over its own position, at the target altitude."""

    ground: Ground
    altitude: PerAircraft
    heading: PerAircraft  # anticlockwise from x, as `Aircraft.psi`
    pitch: PerAircraft
    bank: PerAircraft  # positive in a left turn
    speed: PerAircraft
    fuel: PerAircraft
    slot_ground: Ground
    slot_altitude: PerAircraft
    target_heading: PerAircraft
    restarted: Bool[np.ndarray, "*frames"]

    @classmethod
    def of(cls, state: Any, continuing: bool = True) -> "Fleet":
        """One state, or a stack of them. Only a `continuing` task restarts after a trip."""
        state = jax.tree.map(lambda leaf: np.asarray(leaf, float), state)
        is_team = isinstance(state, TeamState)
        aircraft, slots = (state.fleet, state.slots) if is_team else ([state], [])

        def each(field: str) -> PerAircraft:
            return np.stack([getattr(one, field) for one in aircraft], -1)

        origin = state.origin_x + 1j * state.origin_y if is_team else np.zeros_like(state.x)
        ground, altitude = origin[..., None] + each("x") + 1j * each("y"), each("z")
        velocity = each("x_dot") + 1j * each("y_dot")
        heading = np.angle(velocity)
        lead, height, track = ground[..., 0], altitude[..., 0], heading[..., 0]
        behind = [lead - (slot.back + 1j * slot.right) * np.exp(1j * track) for slot in slots]
        return cls(
            ground=ground,
            altitude=altitude,
            heading=heading,
            pitch=each("theta"),
            bank=each("phi"),
            speed=np.hypot(abs(velocity), each("z_dot")),
            fuel=each("fuel"),
            slot_ground=np.stack([lead, *behind], -1),
            slot_altitude=np.stack([state.target_altitude, *(height + s.up for s in slots)], -1),
            target_heading=np.stack([state.target_heading, *(track for _ in slots)], -1),
            restarted=(lead == 0) & (state.time > 0) & continuing,  # starts are over the origin
        )

    @classmethod
    def stacked(cls, frames: list["Fleet"]) -> "Fleet":
        return cls(*map(np.array, zip(*frames, strict=True)))

    @property
    def off_slot(self) -> PerAircraft:
        return np.hypot(abs(self.ground - self.slot_ground), self.altitude - self.slot_altitude)

    @property
    def off_heading(self) -> PerAircraft:
        return wrapped(self.heading - self.target_heading)


def wrapped(radians: Any) -> Any:
    return np.angle(np.exp(1j * radians))
