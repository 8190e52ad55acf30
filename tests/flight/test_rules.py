"""The rules of the three tasks, on hand-built positions and against plain `jax.random`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import KEY, assert_close, assert_equal, cruising, row
from target_gym.flight import step_aircraft
from target_gym_baselines.episodes import episode_keys

ENV, PARAMS = tg.make("formation")
IDLE = jnp.zeros(9)
TRIP_COSTS = {
    "plane3d_heading": 1.0702430208e12,
    "patrol": 2.7388430657e9,
    "formation": 1.07665955e12,
}


def uniform(key, bounds, shape=()):
    return jax.random.uniform(key, shape, jnp.float32, *bounds)


def wrap(angle):
    return np.arctan2(np.sin(angle), np.cos(angle))


def on_station(**wingman_changes):
    """Flying along x at 5000 m, with each wingman 200 m back and 100 m to its side."""
    wingmen = cruising(**{"x": [-200, -200], "y": [-100, 100]} | wingman_changes)
    return ENV.reset(KEY)[1].replace(
        lead=cruising(),
        wingmen=wingmen,
        slot_back=200,
        slot_right=[100, -100],
        slot_up=0,
        target_altitude=jnp.float32(5000),
        target_heading=jnp.float32(0),
    )


def tripped(state, params=PARAMS):
    return bool(ENV.step_env(KEY, state, IDLE, params)[4]["tripped"])


def test_seed_0_is_the_published_episode():
    reset_key, step_keys = episode_keys(0, 200)
    _, state = ENV.reset_env(reset_key, PARAMS)
    wingman = row(state.wingmen, 0)
    assert_close((state.target_altitude, state.target_heading), (3358.7288, -2.6225755), rtol=1e-7)
    assert_close(state.lead_turn_schedule[0], -0.00236756, rtol=0, atol=1e-8)
    slot = state.slot_back[0], state.slot_right[0], state.slot_up[0]
    assert_close(slot, (204.8886, 135.4610, -5.1166), rtol=0, atol=1e-4)
    assert_close(tuple(wingman.position), (188.9509, 229.8692, 3350.1570), rtol=0, atol=2e-4)
    gust = ENV.step_env(step_keys[0], state, IDLE, PARAMS)[1].gust
    assert_close(np.array(gust) / 1.2, np.array([-1.310984, 1.310597, 0.768920]), rtol=0, atol=1e-6)


def test_heading_start_draws_from_the_documented_keys():
    env, params = tg.make(
        "plane3d_heading", initial_phi=10.0, initial_theta_dot=2.0, initial_y_dot=5.0
    )
    for key in jax.random.split(KEY, 20):
        rest, offset_key, altitude_key = jax.random.split(key, 3)
        altitude = uniform(altitude_key, (3000, 8000))
        height = np.clip(altitude + uniform(offset_key, (-600, 600)), 3000, 8000)
        heading = uniform(jax.random.split(rest)[1], (-3.14159, 3.14159))
        own = [200, 5, height, 0, 0, np.radians(2), np.radians(10), 0, 0, np.arctan2(5, 200)]
        assert_close(env.reset(key, params)[0], np.array([*own, altitude, heading, 1, 0, 0]))


def test_patrol_start_draws_from_the_documented_keys():
    _, state = tg.PlanePatrol().reset(KEY)
    keys = jax.random.split(KEY, 8)
    bounds = {1: (3000, 8000), 2: (-3.14159, 3.14159), 4: (150, 300), 5: (-150, 150), 6: (-60, 60)}
    altitude, heading, back, right, up = (uniform(keys[i], ends) for i, ends in bounds.items())
    cos, sin = np.cos(heading), np.sin(heading)
    station = np.array([right * sin - back * cos, -right * cos - back * sin, altitude + up])
    assert_close(np.array(state.follower.position), station + 40 * jax.random.normal(keys[7], (3,)))
    assert_close((state.slot_back, state.slot_right, state.slot_up), (back, right, up))
    assert_close(state.lead_turn_schedule, uniform(keys[3], (-0.003, 0.003), (8,)), atol=1e-9)
    assert_close(tuple(state.follower.velocity), (200 * cos, 200 * sin, 0), atol=1e-4)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_slots_form_a_v_and_the_joint_observation_is_the_seats_in_order(count):
    env = tg.Formation(count)
    obs, state = env.reset(KEY)
    ranks, sides = np.array([1, 1, 2, 2])[:count], np.array([1, -1, 1, -1])[:count]
    assert_close(state.slot_back, ranks * state.slot_back[0])
    assert_close(state.slot_right, ranks * sides * state.slot_right[0])
    assert_close(state.slot_up, ranks * state.slot_up[0])

    lead, wingmen = obs[: 16 + 3 * count], obs[16 + 3 * count :].reshape(count, 26)
    assert_close(lead[11], wrap(state.target_heading + state.lead_turn_schedule[0]))
    assert_equal((lead[10], lead[15]), (state.target_altitude, state.lead_turn_schedule[0]))
    assert_equal(lead[16:].reshape(count, 3), wingmen[:, 10:13])
    assert_equal(wingmen[:, 2], state.wingmen.z)
    assert env.obs_value_index == (2, *(16 + 3 * count + 24 + 26 * np.arange(count)))
    assert env.obs_target_index == (10, *(16 + 3 * count + 25 + 26 * np.arange(count)))


def test_signs_of_a_wingmans_observation():
    state = on_station(
        x=[-210, -200], y=[-120, 100], z=[5030, 5000], x_dot=[203, 200], y_dot=[-4, 0], z_dot=[5, 0]
    )
    obs = ENV.get_obs(state)[22:48]
    too_far_back_right_and_high, own_minus_lead, slot = [10, 20, 30], [3, 4, 5], [200, 100, 0]
    lead_minus_own_heading = np.arctan2(4, 203)
    expected = [*too_far_back_right_and_high, *own_minus_lead, *slot, lead_minus_own_heading, 200]
    assert_close(obs[10:], np.array([*expected, 0.5, 0, 0, np.sqrt(1400), 0]))


def test_each_aircraft_flies_the_airframe_in_the_wind_at_its_own_height():
    params = PARAMS.replace(
        wind_x=5.0,
        wind_y=-3.0,
        wind_z=1.0,
        wind_shear_x=0.02,
        wind_shear_y=-0.01,
        shear_ref_alt=4000.0,
    )
    before = on_station(z=[5400, 4700]).replace(time=jnp.int32(17))
    before = before.replace(gust=before.gust._replace(x=jnp.float32(2)))
    action = jnp.linspace(-0.5, 0.5, 9)
    after = ENV.step_env(KEY, before, action, params)[1]

    kick = jax.random.normal(jax.random.split(jax.random.fold_in(KEY, 17), 3)[0], (3,))
    gust = 0.8 * np.array([2, 0, 0]) + 1.2 * kick
    assert_close(np.array(after.gust), gust)
    fleets = ([s.lead, row(s.wingmen, 0), row(s.wingmen, 1)] for s in (before, after))
    for start, end, controls in zip(*fleets, action.reshape(3, 3), strict=True):
        wind = gust + np.array([5, -3, 1]) + (start.z - 4000) * np.array([0.02, -0.01, 0])
        assert_close(end, step_aircraft(start, controls, wind, params), atol=1e-4)


def test_observed_wind_is_the_wind_at_the_aircraft():
    env, params = tg.make("plane3d_heading", observe_wind=True, wind_y=7.0, wind_shear_x=0.001)
    obs, state, *_ = env.step_env(KEY, env.reset(KEY, params)[1], jnp.zeros(3), params)
    assert_close(obs[15:], np.array(state.gust) + np.array([0.001 * state.z, 7, 0]))


@pytest.mark.parametrize(
    ("time", "leg"), [(0, 0), (58, 0), (59, 1), (119, 2), (479, 0), (99_959, 2)]
)
def test_the_route_turns_at_the_live_rate_and_changes_leg_every_minute(time, leg):
    before = on_station().replace(time=jnp.int32(time), target_heading=jnp.float32(3.1415))
    before = before.replace(lead_turn_rate=jnp.float32(0.002))
    after = ENV.step_env(KEY, before, IDLE, PARAMS)[1]
    assert_close(after.target_heading, wrap(3.1415 + 0.002))
    assert after.lead_turn_rate == before.lead_turn_schedule[leg]


@pytest.mark.parametrize(("power", "slack"), [(2.0, 0.0), (1.0, 0.0), (1.5, 2.0)])
def test_costs_are_taken_after_the_move(power, slack):
    params = PARAMS.replace(tracking_exponent=power, e_tol_slot=slack, e_tol_altitude=slack / 2)
    state = on_station(x=[-230, -200], y_dot=[3, 0], z=[5020, 5000])
    obs, state, reward, _, info = ENV.step_env(KEY, state, IDLE, params)

    def cost(error, unit, tolerance=0):
        return (np.maximum(np.abs(error) - tolerance, 0) / unit) ** power

    lead = cost(state.lead.z - 5000, 1, slack / 2) + cost(
        state.lead.psi - state.target_heading, 0.0087
    )
    wingmen = cost(obs[46::26], 3, slack) + cost(state.wingmen.psi - state.lead.psi, 0.0087)
    assert_close(
        info["costs"], {"lead": lead, "wingman_0": wingmen[0], "wingman_1": wingmen[1]}, 1e-4
    )
    assert_close(reward, -(lead + wingmen.sum()), 1e-4)
    assert (info["tripped"], info["trip_cost"]) == (False, 0)


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ({"x": [-26, -200], "y": [0, 100]}, {"x": [-24, -200], "y": [0, 100]}),
        ({"y": [-13, 13]}, {"y": [-12, 12]}),
        ({"x": [-200, -1690]}, {"x": [-200, -1710]}),
    ],
    ids=["near the lead", "near each other", "lost"],
)
def test_separation_and_slot_limits(inside, outside):
    assert not tripped(on_station(**inside))
    assert tripped(on_station(**outside))


def test_any_aircraft_on_or_past_an_altitude_limit_trips():
    state = on_station(z=[4900, 5100])
    low, high = map(float, ENV.step_env(KEY, state, IDLE, PARAMS)[1].wingmen.z)
    assert not tripped(state, PARAMS.replace(min_alt=low - 0.01, max_alt=high + 0.01))
    assert tripped(state, PARAMS.replace(min_alt=low))
    assert tripped(state, PARAMS.replace(max_alt=high))


def test_a_pass_within_one_step_trips_from_version_2():
    swept, published = PARAMS, PARAMS.replace(swept_collisions=False)
    crossing = {"y": [-40, 40], "y_dot": [80, -80]}
    assert not tripped(on_station(**crossing), published)
    assert tripped(on_station(**crossing), swept)
    assert not tripped(on_station(**crossing, z=[5000, 5030]), swept)


@pytest.mark.parametrize("name", TRIP_COSTS)
def test_a_trip_costs_the_charge_and_restarts_with_the_clock_kept(name):
    env, params = tg.make(name, min_alt=9000.0)
    state = env.reset(KEY, params)[1].replace(time=jnp.int32(70))
    obs, state, reward, terminated, info = env.step_env(
        KEY, state, jnp.zeros(env.num_actions), params
    )
    assert (info["tripped"], terminated) == (True, False)
    assert reward == -info["trip_cost"] == pytest.approx(-TRIP_COSTS[name], rel=1e-7)
    assert not any(info.get("costs", {}).values())
    fresh_obs, fresh = env.reset(
        jax.random.fold_in(jax.random.fold_in(KEY, 71), 0x52535452), params
    )
    assert_close((obs, state), (fresh_obs, fresh.replace(time=71)), atol=1e-4)


def test_without_continuing_a_trip_ends_the_episode_where_it_happened():
    params = PARAMS.replace(continuing=False)
    _, state, reward, terminated, _ = ENV.step_env(KEY, on_station(y=[-5, 5]), IDLE, params)
    assert (terminated, state.time) == (True, 1)
    assert reward == pytest.approx(-TRIP_COSTS["formation"], rel=1e-7)
    assert_close(state.wingmen.y, np.array([-5, 5]), atol=0.1)


def test_safe_start_mends_unsafe_starts_and_leaves_the_rest():
    def starts(safe_start):
        params = PARAMS.replace(safe_start=safe_start)
        obs = jax.vmap(lambda key: ENV.reset(key, params)[0])(jax.random.split(KEY, 50_000))
        first, second = (obs[:, at + 10 : at + 13] + obs[:, at + 16 : at + 19] for at in (22, 48))
        gap = np.linalg.norm([first, second, first - second], axis=-1).min(axis=0)
        return np.array(obs), gap, first[:, 1] < second[:, 1]

    (plain, gap, swapped), (safe, safe_gap, safe_swapped) = starts(False), starts(True)
    assert (gap <= 25).any()
    assert swapped.any()
    assert safe_gap.min() > 49.99
    assert not safe_swapped.any()
    already_safe = (gap > 50.01) & ~swapped
    assert_close(safe[already_safe], plain[already_safe], atol=1e-3)


def test_a_trimmed_start_stays_level_with_the_controls_left_alone():
    params = PARAMS.replace(trimmed_start=True, turbulence_sigma=0.0, wind_x=15.0)
    obs, state = ENV.reset(KEY, params)
    start = state
    settings = np.array([obs[12:15], obs[43:46], obs[69:72]])
    action = (settings * [2, 1 / np.radians(15), 0] - [1, 0, 0]).ravel()
    for _ in range(10):
        state = ENV.step_env(KEY, state, action, PARAMS.replace(turbulence_sigma=0.0, wind_x=15.0))[
            1
        ]
    assert_close(
        (state.lead.z, state.wingmen.z), (start.lead.z, start.wingmen.z), rtol=0, atol=0.05
    )


def test_setting_one_aircraft_leaves_the_others_where_they_are():
    state = ENV.step_env(KEY, on_station(), IDLE, PARAMS)[1]
    assert state.lead.x == pytest.approx(200, abs=1)
    moved = state.replace(lead=state.lead.replace(x=1000.0))
    assert moved.lead.x == 1000
    assert_close(moved.wingmen, state.wingmen, atol=1e-4)


def test_editing_a_distant_team_keeps_its_slot_errors():
    far = ENV.reset(KEY)[1].replace(origin_x=jnp.float32(2e7))
    refuelled = far.replace(lead=far.lead.replace(fuel=100.0))
    assert_equal(ENV.get_obs(refuelled), ENV.get_obs(far))


def test_a_state_built_by_hand_may_hold_plain_numbers():
    state = on_station().replace(target_altitude=5010, gust=np.zeros(3), lead_turn_schedule=0)
    obs = ENV.step_env(KEY, state, IDLE, PARAMS)[0]
    assert (obs[10], obs[15]) == (5010, 0)
