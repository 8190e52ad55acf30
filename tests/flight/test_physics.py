"""The airframe against closed-form physics. PHYSICS.md quotes these checks."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import FIELDS, assert_close, cruising
from target_gym.flight import air, step_aircraft, trimmed
from target_gym.flight.airframe import FULL_STICK
from target_gym.flight.forces import Held, Motion, rates
from target_gym.flight.geometry import Vector
from target_gym.flight.surface import Angle, coefficients, compressibility

pytestmark = pytest.mark.usefixtures("float64")

PARAMS = tg.PlaneParams3D(specific_fuel_consumption=0.0)
WEIGHT = 73500 * 9.81
CALM = Vector(0.0, 0.0, 0.0)
IDLE = np.array([-1.0, 0.0, 0.0])


@partial(jax.jit, static_argnames=("steps", "method"))
def fly(aircraft, action, params=PARAMS, wind=(0.0, 0.0, 0.0), steps=60, method="rk4_2"):
    def step(aircraft, _):
        return (step_aircraft(aircraft, action, wind, params, method),) * 2

    return jax.lax.scan(step, aircraft, length=steps)[1]


def holding(aircraft):
    return np.array([2 * aircraft.power - 1, aircraft.stick / FULL_STICK, 0.0])


def hand_areas(alpha, stick, mach):
    """Lift and drag per unit of dynamic pressure, from the linear lift and the parabolic polar."""
    lifts = 0.2 + 0.08786 * (np.degrees(alpha) - np.array([0, 3, 3 + np.degrees(stick)]))
    areas = np.array([122.6, 27, 10])
    return areas @ lifts / np.sqrt(1 - mach**2), areas @ (0.02 + 0.045 * lifts**2)


@pytest.mark.parametrize(
    ("altitude", "density", "sound"),
    [(0, 1.225, 340.3), (5000, 0.7361, 320.5), (11000, 0.3639, 295.1)],
)
def test_air_is_the_standard_atmosphere(altitude, density, sound):
    assert air.density(altitude) == pytest.approx(density, rel=2e-4)
    assert air.mach_number(sound, altitude) == pytest.approx(1, rel=3e-4)


def test_trim_balances_the_forces_and_holds():
    level = trimmed(cruising(), CALM, PARAMS)
    lift, drag = np.array(hand_areas(level.theta, level.stick, 200 / 320.5)) * 0.7361 * 200**2 / 2
    thrust = level.power * 240000 * 0.7361 / 1.225 / (1 + (200 / 320.5) ** 2 / 2)
    assert lift + thrust * np.sin(level.theta) == pytest.approx(WEIGHT, rel=1e-3)
    assert thrust * np.cos(level.theta) == pytest.approx(drag, rel=1e-3)
    flown = fly(level, holding(level))
    assert np.abs(flown.z - 5000).max() < 1e-6


def test_stall_speed_follows_from_the_greatest_lift():
    def lift_left_over(speed, pitch):
        aircraft = cruising(z=0.0, x_dot=speed, theta=pitch, power=0.0)
        return rates(Motion.of(aircraft), Held.of(aircraft, CALM, PARAMS), PARAMS).z_dot

    speeds, pitches = jnp.arange(60, 90, 0.05), jnp.radians(jnp.arange(0, 40, 0.1))
    spare = jax.vmap(jax.vmap(lift_left_over, (None, 0)), (0, None))(speeds, pitches)
    stall = speeds[np.argmax(spare.max(axis=1) >= 0)]
    # At the 15° stall angle the wing is at its limit, and the tail, at 12°, is still linear.
    lift_area = (122.6 * 1.5 + 37 * (0.2 + 0.08786 * 12)) / np.sqrt(1 - (stall / 340.3) ** 2)
    assert stall == pytest.approx(np.sqrt(2 * WEIGHT / (1.225 * lift_area)), rel=0.01)
    assert np.degrees(pitches[spare[0].argmax()]) == pytest.approx(15, abs=0.5)


def test_a_glide_covers_lift_over_drag_metres_for_each_metre_of_energy():
    start = trimmed(cruising(z=3000.0, x_dot=135.0, z_dot=-8.0), CALM, PARAMS).replace(
        power=jnp.zeros(())
    )
    glide = fly(start, holding(start))
    energy_height = glide.z + glide.speed**2 / (2 * 9.81)
    ratio = (glide.x[-1] - glide.x[0]) / (energy_height[0] - energy_height[-1])
    mach = air.mach_number(glide.speed, glide.z).mean()
    lift, drag = hand_areas(glide.alpha.mean(), start.stick, mach)
    assert ratio == pytest.approx(lift / drag, rel=0.01)


@pytest.mark.parametrize("degrees", [15, -30, 45])
def test_a_level_turn_has_the_coordinated_rate(degrees):
    banked = trimmed(cruising(phi=np.radians(degrees)), CALM, PARAMS)
    turn = fly(banked, holding(banked))
    rate = (np.unwrap(turn.psi)[-1] - turn.psi[0]) / 59
    assert rate == pytest.approx(9.81 * np.tan(np.radians(degrees)) / 200, rel=0.01)


def test_lift_does_no_work_and_drag_only_takes_energy():
    def energy(params):
        flown = fly(cruising(power=0.0, phi=0.3), IDLE, params)
        return flown.z + flown.speed**2 / (2 * 9.81)

    frictionless = energy(PARAMS.replace(cd0=0.0, k=0.0, k_drag=0.0))
    assert np.ptp(frictionless) / frictionless[0] < 1e-5
    assert np.all(np.diff(energy(PARAMS)) < 0)


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk2", 2), ("rk4", 4)])
def test_order_of_convergence(method, order):
    def motion(method):
        flown = fly(cruising(phi=0.2), np.array([0.0, 0.3, 0.2]), steps=1, method=method)
        return np.array(Motion.of(flown))

    coarse, fine = (np.linalg.norm(motion(f"{method}_{n}") - motion("rk4_512")) for n in (32, 64))
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.1)


def test_a_steady_wind_only_carries_the_aircraft_along():
    action = np.array([0.2, 0.1, 0.05])
    still = fly(cruising(), action)
    carried = fly(cruising(x_dot=230.0, y_dot=-20.0), action, wind=(30.0, -20.0, 0.0))
    seconds = np.arange(1, 61)
    assert_close(carried.x - 30 * seconds, still.x, rtol=1e-9)
    assert_close(carried.y + 20 * seconds, still.y, rtol=1e-9)
    assert_close(carried.z, still.z, rtol=1e-9)


def test_positive_stick_climbs_and_positive_aileron_turns_left():
    level = trimmed(cruising(), CALM, PARAMS)
    assert fly(level, holding(level) + np.array([0, 0.1, 0])).z[10] > 5010
    turn = fly(level, holding(level) + np.array([0, 0, 0.05]))
    assert min(turn.phi[10], turn.psi[10], turn.y[10]) > 0


def test_a_stalled_surface_is_a_flat_plate():
    lift, drag = coefficients(Angle.of(jnp.radians(45.0)), compressibility(0.3, PARAMS), PARAMS)
    normal = 1.11 + 0.018 * 9.48
    assert (lift, drag) == pytest.approx((normal / 2, 0.02 + normal / 2))


def test_past_the_critical_mach_number_drag_rises_and_the_lift_limit_falls():
    angle = Angle.of(jnp.radians(13.0))
    (_, slow_drag), (lift, drag) = (
        coefficients(angle, compressibility(mach, PARAMS), PARAMS) for mach in (0.8, 0.9)
    )
    assert drag - slow_drag == pytest.approx(5 * 0.1**2, rel=1e-3)
    assert lift == pytest.approx(1.5 * (1 - 4 * 0.1) / 0.6, rel=1e-3)


def test_controls_lag_are_clipped_and_never_overshoot():
    params = tg.PlaneParams3D(aileron_response_rate=0.3)
    after = step_aircraft(cruising(), [9.0, -9.0, 9.0], CALM, params)
    expected = (0.5 + 0.05 * 0.5, -0.9 * np.radians(15), 0.3 * np.radians(25))
    assert_close((after.power, after.stick, after.aileron), expected)
    after = step_aircraft(cruising(), [0.0, 1.0, 0.0], CALM, params.replace(delta_t=2.5))
    assert after.stick == pytest.approx(np.radians(15))


def test_fuel_burns_with_thrust_and_stops_at_empty():
    params = tg.PlaneParams3D()
    after = step_aircraft(cruising(z=0.0, power=1.0), [1.0, 0, 0], CALM, params)
    burnt = 0.0175 * 240 / (1 + (200 / 340.3) ** 2 / 2)
    assert 73500 - after.mass(params) == pytest.approx(burnt, rel=1e-3)
    assert step_aircraft(cruising(fuel=0.1), [1.0, 0, 0], CALM, params).fuel == 0


@pytest.mark.parametrize("sink", [0.0, -50.0])
def test_gradients_are_finite_with_no_horizontal_airspeed(sink):
    def outcome(aircraft):
        after = step_aircraft(aircraft, IDLE, CALM, PARAMS)
        return sum(getattr(after, name) for name in FIELDS) + aircraft.psi + aircraft.gamma

    with jax.enable_x64(False):
        gradient = jax.grad(outcome)(cruising(x_dot=0.0, z_dot=sink, power=0.0))
    assert np.isfinite(jax.tree.leaves(gradient)).all()


def test_an_aircraft_keeps_its_own_precision():
    single = jax.tree.map(jnp.float32, cruising())
    after = step_aircraft(single, IDLE, CALM, PARAMS)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(after)} == {"float32"}


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match=r"action of shape \(3,\).*got .*\(2,\)"):
        step_aircraft(cruising(), [0.0, 0.0], CALM, PARAMS)
