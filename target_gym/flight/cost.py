"""What tracking errors cost, in units of each instrument's resolution."""

from typing import NamedTuple

import jax.numpy as jnp

from target_gym.core.autodiff import is_differentiated
from target_gym.core.fastmath import wrap
from target_gym.core.fusion import kernel
from target_gym.core.types import Number, Scalar
from target_gym.flight.aircraft import Aircraft
from target_gym.flight.geometry import distance
from target_gym.flight.params import PatrolParams, PlaneParams3D
from target_gym.flight.slots import Offset, slot_error


class Term(NamedTuple):
    """One error that is charged for: a signed number, or an offset."""

    error: tuple[Scalar, ...]
    unit: Number
    tolerance: Number
    resolution: Number  # of the instrument that would measure it

    def cost(self, exponent: Number) -> Scalar:
        # A subclass's `cost_at` may do what a kernel cannot.
        return (_compute_cost_fused if type(self) is Term else _compute_cost)(self, exponent)

    def cost_at(self, size: Number, exponent: Number) -> Scalar:
        excess = (size - self.tolerance) / self.unit
        free = excess <= 0
        excess = jnp.where(free, 1.0, excess)  # keeps the gradient of the power finite
        # Exact for the scored exponent of 2, and a CPU vectorises it, unlike pow.
        factor = jnp.exp((exponent - 2) * jnp.log(excess))
        is_square = (exponent == 2) & ~is_differentiated(exponent)  # folds for a constant
        powered = excess**2 * jnp.where(is_square, 1.0, factor)
        return jnp.where(free, 0.0, powered)

    def residuals(self, exponent: Number) -> list[Scalar]:
        """Signed numbers whose squares sum to the cost, for least-squares solvers."""
        size = distance(self.error)
        return [part / size * self.cost_at(size, exponent / 2) for part in self.error]


def route_terms(
    aircraft: Aircraft, altitude: Scalar, heading: Scalar, params: PlaneParams3D
) -> list[Term]:
    """How far an aircraft is off an altitude and a heading."""
    scales = params.e_floor_altitude, params.e_tol_altitude, params.precision_floor
    heading_error = _compute_heading_error(aircraft, heading)
    return [Term((aircraft.z - altitude,), *scales), _make_heading_term(heading_error, params)]


def follower_terms(
    follower: Aircraft, lead: Aircraft, slot: Offset, params: PatrolParams
) -> list[Term]:
    """How far a follower is off its slot and off the lead's heading."""
    scales = params.e_floor_slot, params.e_tol_slot, params.slot_precision_floor
    offset, heading_error = _compute_follower_errors(follower, lead, slot)
    return [Term(offset, *scales), _make_heading_term(heading_error, params)]


def _compute_cost(term: Term, exponent: Number) -> Scalar:
    size = jnp.abs(term.error[0]) if len(term.error) == 1 else distance(term.error)
    return term.cost_at(size, exponent)


_compute_cost_fused = kernel(_compute_cost)


@kernel
def _compute_heading_error(aircraft: Aircraft, heading: Scalar) -> Scalar:
    return wrap(aircraft.psi - heading)


@kernel
def _compute_follower_errors(
    follower: Aircraft, lead: Aircraft, slot: Offset
) -> tuple[Offset, Scalar]:
    return slot_error(follower, lead, slot), wrap(follower.psi - lead.psi)


def _make_heading_term(error: Scalar, params: PlaneParams3D) -> Term:
    return Term((error,), params.e_floor_heading, 0.0, params.heading_precision_floor)
