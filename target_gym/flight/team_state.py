"""The state of a lead and its followers."""

from typing import Any, Self

import jax.numpy as jnp
from jaxtyping import Array, Float

from target_gym.core.batching import stack, unstack
from target_gym.core.types import Scalar, like
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.slots import Offset
from target_gym.flight.task import FlightState


class TeamState(FlightState):
    """A lead with a route, and followers with slots.

    Read aircraft through `lead` and `wingmen`, and set them with `replace`. They are stored
    relative to an origin that moves with the lead, so slot errors keep their precision however
    far the team flies.
    """

    origin_x: Scalar
    origin_y: Scalar
    fleet: tuple[Aircraft, ...]  # the lead first
    slots: tuple[Offset, ...]
    lead_turn_rate: Scalar  # rad per step
    lead_turn_schedule: Float[Array, " legs"]

    @property
    def lead(self) -> Aircraft:
        """The lead, in world axes."""
        return _shifted(self.fleet[0], self.origin_x, self.origin_y)

    @property
    def wingmen(self) -> Aircraft:
        """The followers, in world axes. Each field has one more axis, after any batch axes."""
        return self._joined([_shifted(one, self.origin_x, self.origin_y) for one in self.fleet[1:]])

    @property
    def slot_back(self) -> Float[Array, "..."]:
        return self._joined(self.slots).back

    @property
    def slot_right(self) -> Float[Array, "..."]:
        return self._joined(self.slots).right

    @property
    def slot_up(self) -> Float[Array, "..."]:
        return self._joined(self.slots).up

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, which may be any of the properties above."""
        if "lead" in changes or "wingmen" in changes:
            lead = like(self.lead, changes.pop("lead", self.lead))
            wingmen = like(self.wingmen, changes.pop("wingmen", self.wingmen))
            changes |= self._placed([lead, *self._parted(wingmen)])
        axes = [axis for axis in Offset._fields if f"slot_{axis}" in changes]
        if axes:
            old = self._joined(self.slots)
            new = old._replace(**{axis: changes.pop(f"slot_{axis}") for axis in axes})
            changes["slots"] = self._parted(like(old, new))
        return super().replace(**changes)

    def recentred(self) -> Self:
        """The same state, with the origin below the lead."""
        x, y = self.fleet[0].x, self.fleet[0].y
        fleet = tuple(_shifted(aircraft, -x, -y) for aircraft in self.fleet)
        return self.replace(fleet=fleet, origin_x=self.origin_x + x, origin_y=self.origin_y + y)

    def _placed(self, fleet: list[Aircraft]) -> dict[str, Any]:
        """The fields that store a fleet given in world axes. Unmoved aircraft lose no precision."""
        lead = fleet[0]

        def relative(world: Scalar, stored: Scalar, origin: Scalar, new_origin: Scalar) -> Scalar:
            unmoved = world == stored + origin
            return jnp.where(unmoved, stored + (origin - new_origin), world - new_origin)

        placed = tuple(
            new.replace(
                x=relative(new.x, old.x, self.origin_x, lead.x),
                y=relative(new.y, old.y, self.origin_y, lead.y),
            )
            for new, old in zip(fleet, self.fleet, strict=True)
        )
        return {"fleet": placed, "origin_x": lead.x, "origin_y": lead.y}

    def _joined(self, per_follower: Any) -> Any:
        return stack(per_follower)

    def _parted(self, joined: Any) -> tuple[Any, ...]:
        return unstack(joined)


def _shifted(aircraft: Aircraft, x: Scalar, y: Scalar) -> Aircraft:
    return aircraft.replace(x=aircraft.x + x, y=aircraft.y + y)
