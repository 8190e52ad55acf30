"""What each team detects, and a tick in which its units steer by nothing else.

The engine's strikes, chases and returns follow their target at any distance. A unit's heading and
position are in its observation, so in a task they would reveal a unit that is not detected.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from target_gym.core.loops import skip_on_cpu
from target_gym.scenario.command.briefing import Briefing
from target_gym.scenario.geometry import KM_PER_NM, Place, Values, gap, gap_of
from target_gym.scenario.phases import tick
from target_gym.scenario.state import Kind, Params, State
from target_gym.scenario.strike import TargetKnowledge
from target_gym.scenario.tables import NONE, Mask, holds, pick

TeamMask = Bool[Array, "teams units"]


def compute_coverage(
    briefing: Briefing, world: State, params: Params, rows: Int[np.ndarray, " n"] | None = None
) -> TeamMask:
    """Return whether each team would detect each unit, were it active.

    Args:
        briefing: The teams.
        world: The units' positions.
        params: The detection radii.
        rows: The units to test; by default, all. For the others the result is false.
    """
    if briefing.full_view:
        return jnp.ones(briefing.own.shape, bool)
    units, radius = world.units, _compute_radius(world, params)

    def find_in_range(watchers: np.ndarray, positions: Place) -> Mask:
        gaps = gap(units.place[:, watchers, None], positions[:, None])
        return jnp.any(gaps <= radius[watchers, None], axis=0)

    positions = units.place if rows is None else units.place[:, rows]
    in_range = jnp.stack([find_in_range(np.flatnonzero(own), positions) for own in briefing.own])
    if rows is not None:
        in_range = jnp.zeros(briefing.own.shape, bool).at[:, rows].set(in_range)
    is_briefed = briefing.objective & (params.kind <= Kind.FACILITY)
    if briefing.foreign_home.max() != NONE:
        is_briefed |= briefing.is_foreign_home & (params.kind == Kind.AIRBASE)
    return in_range | is_briefed


def make_lost_targets(briefing: Briefing) -> TeamMask | None:
    """Return the initial `lost_targets` of `tick_with_detection`, or None if none is needed."""
    is_needed = briefing.strike_targets is not None and not briefing.full_view
    return jnp.zeros(briefing.own.shape, bool) if is_needed else None


def tick_with_detection(
    key: PRNGKeyArray,
    briefing: Briefing,
    world: State,
    params: Params,
    lost_targets: TeamMask | None,
) -> tuple[State, TeamMask | None]:
    """Return `world` and `lost_targets` after one tick.

    `lost_targets` holds the strike targets that each team last detected as lost or landed.
    """
    if briefing.full_view:
        return tick(key, world, params), None
    world = _drop_undetected_targets(briefing, mask_homes(briefing, world, params), params)
    if lost_targets is None:
        return tick(key, world, params), None
    covered = compute_coverage(briefing, world, params, briefing.strike_targets) | briefing.own
    lost_targets = jnp.where(covered, ~world.units.active, lost_targets)

    targets = world.missions.targets
    is_detected, may_exist = jnp.ones(targets.shape, bool), jnp.zeros(targets.shape, bool)
    for team, side in enumerate(briefing.side):
        is_own = jnp.any(holds(jnp.asarray(briefing.own[team]), world.missions.members), axis=0)
        is_own |= world.missions.side == side
        is_detected &= ~is_own | holds(covered[team], targets)
        may_exist |= is_own & holds(~lost_targets[team], targets)
    knowledge = TargetKnowledge(jnp.where(is_detected, targets, NONE), jnp.any(may_exist, axis=0))
    return tick(key, world, params, knowledge), lost_targets


def mask_homes(briefing: Briefing, world: State, params: Params) -> State:
    """Return `world` with another side's ship as an aircraft's home only while it is detected."""
    homes = briefing.foreign_home
    if briefing.full_view or homes.max() == NONE:
        return world
    covered = compute_coverage(briefing, world, params, np.unique(homes[homes != NONE]))
    is_detected = jnp.any(briefing.own & covered[:, homes], axis=0)
    home = world.units.home
    is_unchanged = (homes != NONE) & ((home == homes) | (home == NONE))
    return world.with_units(home=jnp.where(is_unchanged, jnp.where(is_detected, homes, NONE), home))


def _drop_undetected_targets(briefing: Briefing, world: State, params: Params) -> State:
    units = world.units
    has_target = briefing.own.any(axis=0) & (units.target >= 0)
    has_target &= units.target < world.capacities.units

    def find_undetected() -> Mask:
        covered = compute_coverage(briefing, world, params) | briefing.own
        return has_target & ~jnp.any(briefing.own & pick(covered, units.target), axis=0)

    is_undetected = skip_on_cpu(has_target, find_undetected, has_target)
    return world.with_units(target=jnp.where(is_undetected, NONE, units.target))


def _compute_radius(world: State, params: Params) -> Values:
    can_detect = world.units.active & (params.detection_nm > 0)
    return jnp.where(can_detect, gap_of(KM_PER_NM * params.detection_nm), -1)
