"""The numbers of the flight tasks. PHYSICS.md and docs/flight.md say what each one means."""

from collections.abc import Iterator

from target_gym.core.params import Params, episode_length, number, switch

Range = tuple[float, float]

# A trip is charged at twice the cost of the worst errors that do not trip.
_WORST_ALTITUDE_COST = 12192.0**2
_WORST_HEADING_COST = (3.14159 / 0.0087) ** 2
_WORST_WINGMAN_COST = 500.0**2 + _WORST_HEADING_COST
_MOST_COST = 1e30  # so that the charge stays finite in float32
_START_BOUNDS = {"at_least": -1e9, "at_most": 1e9}  # so that a state's squares stay finite too


class PlaneParams3D(Params):
    """An A320-like airframe, its air, and the `plane3d_heading` task."""

    max_steps_in_episode: int = episode_length(300)
    delta_t: float = number(1.0, "s", above=0)
    continuing: bool = switch(True)
    trimmed_start: bool = switch(False)

    gravity: float = number(9.81, "m/s²", at_least=0)
    initial_mass: float = number(73500.0, "kg", above=0)
    initial_fuel_quantity: float = number(19088.0, "kg", at_least=0, at_most=1e9)
    I: float = number(9e6, "kg·m²", above=0)  # noqa: E741
    I_x: float = number(2.5e6, "kg·m²", above=0)

    thrust_output_at_sea_level: float = number(240000.0, "N", at_least=0)
    specific_fuel_consumption: float = number(0.0175, "kg/(kN·s)", at_least=0)
    power_response_rate: float = number(0.05, "1/s", at_least=0)
    stick_response_rate: float = number(0.9, "1/s", at_least=0)
    aileron_response_rate: float = number(0.9, "1/s", at_least=0)

    wings_surface: float = number(122.6, "m²", at_least=0)
    stabilizer_surface: float = number(27.0, "m²", at_least=0)
    elevator_surface: float = number(10.0, "m²", at_least=0)
    aileron_surface: float = number(6.0, "m²", at_least=0)
    moment_arm_wings: float = number(1.5, "m")
    moment_arm_stabilizer: float = number(15.0, "m", at_least=0)
    moment_arm_aileron: float = number(14.0, "m", at_least=0)
    wingspan: float = number(35.8, "m", above=0)

    cl0: float = number(0.2)
    cl_alpha: float = number(0.08786, "1/°", at_least=0)
    CL_max: float = number(1.5)
    CL_min: float = number(-1.0)
    aoa_stall: float = number(15.0, "°", above=0)
    aoa_stall_width: float = number(3.0, "°", above=0)
    cd0: float = number(0.02, at_least=0)
    k: float = number(0.045, at_least=0)
    aspect_ratio: float = number(9.48, above=0)
    aileron_effectiveness: float = number(0.4, at_least=0)
    C_lp: float = number(-0.4)
    M_crit: float = number(0.8, above=0, at_most=1)
    k_drag: float = number(5.0, at_least=0)
    k_shock_stall: float = number(4.0, at_least=0)
    shock_stall_floor: float = number(0.25, at_least=0, at_most=1)

    wind_x: float = number(0.0, "m/s", **_START_BOUNDS)
    wind_y: float = number(0.0, "m/s", **_START_BOUNDS)
    wind_z: float = number(0.0, "m/s", **_START_BOUNDS)
    wind_shear_x: float = number(0.0, "1/s", **_START_BOUNDS)
    wind_shear_y: float = number(0.0, "1/s", **_START_BOUNDS)
    shear_ref_alt: float = number(0.0, "m", **_START_BOUNDS)
    turbulence_sigma: float = number(1.2, "m/s per √s", at_least=0)
    turbulence_theta: float = number(0.2, "1/s", at_least=0)

    target_altitude_range: Range = number((3000.0, 8000.0), "m", **_START_BOUNDS)
    target_heading_range: Range = number((-3.14159, 3.14159), "rad", **_START_BOUNDS)
    initial_altitude_range: Range = number((3000.0, 8000.0), "m", **_START_BOUNDS)
    initial_altitude_offset_range: Range = number((-600.0, 600.0), "m", **_START_BOUNDS)
    initial_x_dot: float = number(200.0, "m/s", **_START_BOUNDS)
    initial_y_dot: float = number(0.0, "m/s", **_START_BOUNDS)
    initial_z_dot: float = number(0.0, "m/s", **_START_BOUNDS)
    initial_power: float = number(1.0, at_least=0, at_most=1)
    initial_theta: float = number(0.0, "°", **_START_BOUNDS)
    initial_phi: float = number(0.0, "°", **_START_BOUNDS)
    initial_stick: float = number(0.0, "°", at_least=-15, at_most=15)
    initial_aileron: float = number(0.0, "°", at_least=-25, at_most=25)
    initial_theta_dot: float = number(0.0, "°/s", **_START_BOUNDS)
    initial_phi_dot: float = number(0.0, "°/s", **_START_BOUNDS)

    e_floor_altitude: float = number(1.0, "m", above=0)
    e_tol_altitude: float = number(0.0, "m", at_least=0)
    e_floor_heading: float = number(0.0087, "rad", above=0)
    tracking_exponent: float = number(2.0, above=0)
    restart_steps: float = number(3600.0, "steps", at_least=0, at_most=1e8)
    failure_cost: float = number(2 * _WORST_ALTITUDE_COST, at_least=0, at_most=_MOST_COST)
    min_alt: float = number(0.0, "m")
    max_alt: float = number(40000 / 3.281, "m")
    precision_floor: float = number(1.0, "m", above=0)
    heading_precision_floor: float = number(0.0087, "rad", above=0)

    def orderings(self) -> Iterator[tuple[str, str]]:
        yield "initial_fuel_quantity", "initial_mass"
        yield "CL_min", "CL_max"
        yield "min_alt", "max_alt"


class PatrolParams(PlaneParams3D):
    """Adds the lead's route, and the slot beside it."""

    max_steps_in_episode: int = episode_length(200)
    safe_start: bool = switch(True)
    swept_collisions: bool = switch(True)

    slot_back_range: Range = number((150.0, 300.0), "m", **_START_BOUNDS)
    slot_right_range: Range = number((-150.0, 150.0), "m", **_START_BOUNDS)
    slot_up_range: Range = number((-60.0, 60.0), "m", **_START_BOUNDS)
    follower_spawn_noise: float = number(40.0, "m", at_least=0, at_most=1e9)
    lead_turn_rate_range: Range = number((-0.003, 0.003), "rad/step", **_START_BOUNDS)
    lead_leg_seconds: float = number(60.0, "s", above=0)

    min_separation: float = number(25.0, "m", at_least=0)
    max_slot_error: float = number(1500.0, "m", above=0)
    e_floor_slot: float = number(3.0, "m", above=0)
    e_tol_slot: float = number(0.0, "m", at_least=0)
    slot_precision_floor: float = number(3.0, "m", above=0)
    failure_cost: float = number(2 * _WORST_WINGMAN_COST, at_least=0, at_most=_MOST_COST)


class FormationParams(PatrolParams):
    """Adds the spacing of a V. `slot_right_range` is not read."""

    slot_lateral_range: Range = number((60.0, 150.0), "m", **_START_BOUNDS)
    failure_cost: float = number(
        2 * (_WORST_ALTITUDE_COST + _WORST_HEADING_COST + 2 * _WORST_WINGMAN_COST),
        at_least=0,
        at_most=_MOST_COST,
    )
