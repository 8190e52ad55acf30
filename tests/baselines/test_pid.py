import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import KEY, assert_close, assert_equal, row
from target_gym_baselines import tune
from target_gym_baselines.episodes import fly_episodes

slow = pytest.mark.slow


def fly(name, seeds, **overrides):
    return fly_episodes(*tg.make(name, **overrides), tg.make_expert(name, **overrides), seeds)


def test_the_team_meets_its_targets_on_the_scored_and_the_held_out_seeds():
    costs, tripped, *_ = jax.device_get(fly("formation", np.r_[0:10, 1000:2000]))
    assert costs[:10].mean() <= 146
    clean = ~tripped[10:].any(axis=1)
    assert np.sum(~clean) <= 3
    assert costs[10:][clean].mean() <= 200


@pytest.mark.parametrize(("name", "published"), [("plane3d_heading", 5573), ("patrol", 142.3)])
def test_the_single_seats_cost_less_than_the_published_pids(name, published):
    assert fly(name, range(10)).costs.mean() < published


@pytest.mark.parametrize(
    "overrides",
    [
        {"num_wingmen": 4},
        pytest.param({"num_wingmen": 1}, marks=slow),
        pytest.param({"num_wingmen": 3}, marks=slow),
        pytest.param({"wind_x": 30.0, "wind_shear_y": 0.003}, marks=slow),
        pytest.param({"slot_back_range": (0.0, 0.0), "safe_start": True}, marks=slow),
        pytest.param({"initial_mass": 62000.0}, marks=slow),
        pytest.param({"delta_t": 0.5, "max_steps_in_episode": 400}, marks=slow),
    ],
    ids=str,
)
def test_other_sizes_and_conditions_settle_within_the_instruments_resolution(overrides):
    costs, tripped, *_ = fly("formation", range(300, 332), **overrides)
    ceiling = 2 + 2 * overrides.get("num_wingmen", 2)
    assert not tripped.any()
    assert costs[:, costs.shape[1] // 2 :].mean() < ceiling


def test_tuning_never_sees_a_scored_seed():
    assert not np.isin(np.r_[tune.TUNING_SEEDS, tune.CHECK_SEEDS], np.r_[0:10, 1000:2000]).any()


def test_the_tuner_backs_away_from_a_cliff():
    def loss(point):
        return jnp.where(point[0] > 0.5, jnp.nan, -point[0])

    assert 0.49 < tune.minimise(loss, jnp.zeros(1), 100)[0] <= 0.5


def test_host_and_batched_forms_are_one_law():
    env, params = tg.make("formation")
    expert = tg.make_expert("formation")
    seen = tg.rollout(env, params, expert, KEY, num_envs=2, num_steps=20, record=["obs", "action"])
    observations, actions = seen.record["obs"], seen.record["action"]

    host = expert.host()
    for episode in range(2):
        host.reset()
        flown = [host(obs) for obs in np.asarray(observations[episode])]
        assert type(flown[0]) is np.ndarray
        assert_close(np.array(flown), actions[episode], atol=1e-4)

    batched = expert.batched()
    memory = fresh = batched.init_state(2)
    for step in range(20):
        action, memory = batched(memory, observations[:, step])
        assert_close(action, actions[:, step], atol=1e-4)
    cleared = tg.reset_where_done(np.array([True, False]), memory, fresh)
    assert_equal((row(cleared, 0), row(cleared, 1)), (expert.init_state, row(memory, 1)))


def test_a_wrong_observation_says_what_was_expected():
    expert = tg.make_expert("formation", num_wingmen=3)
    with pytest.raises(ValueError, match=r"shape \(103,\), got \(74,\)"):
        expert.host()(np.zeros(74))
    with pytest.raises(ValueError, match=r"shape \(envs, 103\), got \(103,\)"):
        expert.batched()(expert.init_state, np.zeros(103))


def test_a_patrol_policy_flies_a_wingman_seat_unchanged():
    marl = tg.FormationMARL()
    team, patrol = tg.make_expert("formation").host(), tg.make_expert("patrol").host()
    obs, state = marl.reset(KEY)
    for key in jax.random.split(KEY, 120):
        joint = team(np.concatenate([obs[agent] for agent in marl.agents]))
        actions = {
            "lead": joint[:3],
            "wingman_0": joint[3:6],
            "wingman_1": patrol(obs["wingman_1"]),
        }
        obs, state, *_, info = marl.step(key, state, actions)
        assert not info["tripped"]
    assert obs["wingman_1"][24] < 3


def test_the_patrols_lead_holds_its_route():
    env, params = tg.make("patrol")

    def errors(step):
        lead, state = step.state.lead, step.state
        return lead.z - state.target_altitude, jnp.sin(lead.psi - state.target_heading)

    run = tg.rollout(env, params, tg.make_expert("patrol"), KEY, num_envs=32, record=errors)
    altitude, heading = run.record
    assert np.abs(altitude).max() < 30
    assert np.sqrt(np.mean(altitude[:, 100:] ** 2)) < 1
    assert np.sqrt(np.mean(heading[:, 100:] ** 2)) < 0.0087


def test_slot_precision_holds_for_100_000_steps():
    calm = {"turbulence_sigma": 0.0, "lead_turn_rate_range": (0.0, 0.0)}
    env, params = tg.make("formation", max_steps_in_episode=10**6, **calm)
    expert = tg.make_expert("formation")
    run = tg.rollout(env, params, expert, KEY, num_envs=1, num_steps=100_000, record="obs")
    assert run.trips == 0
    # Out here, neighbouring float32 world positions are a metre or two apart.
    assert np.hypot(run.state.lead.x, run.state.lead.y) > 1.5e7
    assert run.record["obs"][0, -10_000:, [46, 72]].max() < 0.02
