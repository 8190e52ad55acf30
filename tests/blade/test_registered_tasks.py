"""`strike`, `air_battle` and `fleet_defence`: their files, starts, rewards and versions."""

import json
from functools import cache

import jax
import numpy as np
import pytest

import target_gym as tg
import worlds
from support import KEY, ROOT, assert_close, assert_equal
from target_gym.blade import Game
from target_gym.blade.tasks.shipped import document_of
from target_gym.registry import find_task
from target_gym.scenario.command.tactics import dogfight
from target_gym_baselines import measures
from target_gym_baselines.episodes import fly_in_python, joined
from target_gym_baselines.learning.algorithms import make_trainer
from target_gym_baselines.results import scenario_tasks
from target_gym_baselines.results.measure import MORE_SEEDS, SCORED_SEEDS

every_task = pytest.mark.parametrize("name", scenario_tasks.NAMES)

# After 12 steps of the script from key 2027: the return, the observation's sum of sizes, launches.
RECORDED = {
    ("strike", 1): [0.08667888, 5529.28, 0.0],
    ("air_battle", 1): [0.125, 19559.78, 30.0],
    ("fleet_defence", 1): [0.1, 37001.67, 3.0],
}


@cache
def scripted(name, seed=2027, steps=None, **sizes):
    """Each `(obs, state, reward, info)` of one episode."""
    env, params = tg.make(name, **sizes)
    expert, key = tg.make_expert(name, **sizes).host(), jax.random.key(seed)
    obs, state = env.reset(key, params)
    history = []
    for _ in range(steps or params.max_steps_in_episode):
        obs, state, reward, over, info = env.step_env(key, state, expert(obs), params)
        history.append((obs, state, float(reward), info))
        if over:
            break
    return history


@every_task
def test_its_file_is_whole_and_opens_in_the_web_app(name):
    file = document_of(name)
    worlds.assert_the_web_app_opens(file)
    assert Game(json.dumps(file)).export_scenario() == file


@pytest.mark.slow
@every_task
def test_behaviour_moves_only_with_the_version(name):
    history = scripted(name)[:12]
    obs, state, *_ = history[-1]
    played = [sum(step[2] for step in history), abs(obs).sum(), state.world.launched]
    assert_close(list(map(float, played)), RECORDED[name, find_task(name).version], rtol=1e-4)


@pytest.mark.slow
@every_task
@pytest.mark.long
def test_the_results_page_holds(name):
    env, params = tg.make(name)
    recorded = json.loads((ROOT / "docs" / "baselines.json").read_bytes())["tasks"][name]["rows"]
    policies = scenario_tasks.entrants(name)
    assert list(policies) == [row["policy"] for row in recorded]

    def returns(policy, seeds):
        return measures.returns(
            joined([fly_in_python(env, params, policy.host(), s) for s in seeds])
        )

    for row in recorded:
        label = row["policy"]
        if label in (scenario_tasks.SCRIPT, scenario_tasks.IDLE):
            agree = np.isclose(
                returns(policies[label], SCORED_SEEDS), row["scored"]["returns"], atol=1e-3
            )
            assert agree.sum() >= 9, label  # rounding can tip one choice, and so an episode
        else:  # Rounding can swap two rows that are equally near, and so change all later draws.
            played = returns(policies[label], MORE_SEEDS[:50])
            error = (
                np.ptp(row["more"]["return_ci"])
                / (2 * 1.96)
                * np.sqrt(len(MORE_SEEDS) / len(played))
            )
            assert played.mean() == pytest.approx(row["more"]["return"], abs=4 * error), label


@pytest.mark.slow
def test_a_strike_pays_for_the_depot_and_both_legs_and_ends_on_landing():
    env, _ = tg.make("strike")
    history = next(
        history
        for history in (scripted("strike", seed) for seed in range(20))
        if env.scenario(history[-1][1]).get_facility("depot") is None
        and len(env.scenario(history[-1][1]).get_airbase("base").aircraft) == 2
    )
    # They start up to 11 miles along the first leg of 70, and fire from up to 8 miles short.
    assert 1.4 + 0.5 * (2 - 30 / 70) < sum(step[2] for step in history) < 2.4
    assert sum(step[3]["objectives"] for step in history) == 1 and len(history) < 60


@pytest.mark.slow
def test_a_battle_pays_for_kills_and_the_zone_and_self_play_is_the_same_game():
    history = scripted("air_battle")
    env, _ = tg.make("air_battle")
    end = env.scenario(history[-1][1])
    zone, standing = end.get_patrol_mission("blue-zone"), {}
    for side in ("blue", "red"):
        left = [plane for plane in end.aircraft if plane.side_id == side]
        inside = [p for p in left if zone.checkIfCoordinatesIsWithinPatrolArea(worlds.at(p))]
        standing[side] = len(left) + 0.5 * len(left if len(left) == len(end.aircraft) else inside)
    assert len(end.aircraft) < 8
    assert sum(step[2] for step in history) == pytest.approx(
        (standing["blue"] - standing["red"]) / 4
    )

    both = scripted("air_battle", self_play=True)
    assert [step[2] for step in both] == [step[2] for step in history]
    assert_equal(both[-1][1].world.units.status, history[-1][1].world.units.status)
    signs = {seat.name: seat.sign for seat in tg.make("air_battle", self_play=True)[0].seats}
    assert signs == {
        f"{s}-{n}": sign for s, sign in [("blue", 1), ("red", -1)] for n in range(1, 5)
    }


@pytest.mark.slow
def test_raids_come_in_pairs_from_every_bearing_and_at_their_own_times():
    env, params = tg.make("fleet_defence")
    bearings, ranges = [], []
    for key in jax.random.split(KEY, 50):
        start = env.scenario(env.reset(key, params)[1])
        carrier = worlds.at(start.get_ship("carrier"))
        for lead, wing in zip(start.aircraft[::2], start.aircraft[1::2], strict=True):
            assert worlds.km(worlds.at(lead), worlds.at(wing)) < 1.852 * 13
            bearings.append(worlds.bearing(carrier, worlds.at(lead)))
            ranges.append(worlds.km(carrier, worlds.at(lead)) / 1.852)
    assert np.histogram(bearings, 4, (0, 360))[0].min() > 30
    assert 74 < min(ranges) < 85 and 125 < max(ranges) < 136


@pytest.mark.slow
def test_a_trained_network_turns_with_the_world_and_fits_other_team_sizes():
    env, params = tg.make("air_battle", team_size=6)
    weights, trainer = (
        tg.make_policy("air_battle", team_size=6).params,
        make_trainer(env, "mappo", {}),
    )
    obs = np.array(trainer.env.reset(KEY, params)[0])
    names = [column.name for column in env.observation_columns]
    east = [index for index, name in enumerate(names) if name.endswith("east")]
    north = [index + 1 for index in east]
    turned = obs.copy()
    turned[east], turned[north] = obs[north], -obs[east]  # a quarter turn, clockwise
    odds = np.exp(jax.jit(trainer.actor.log_odds)(weights, np.stack([obs, turned])))
    moves, turned_moves = odds[:, ::2, 4:16]
    assert np.abs(turned_moves - moves).max() > 0.01
    assert_close(turned_moves, np.roll(moves, 3, axis=1), atol=1e-4)


def test_default_params_are_made_once_for_each_precision():
    env, _ = tg.make("strike")
    single = env.default_params
    with jax.enable_x64():
        assert env.default_params.world.speed.dtype == np.float64
    assert env.default_params is single
    assert single.world.speed.dtype == np.float32


def test_script_traces_in_x64_after_float32():
    def trace_script(dtype):
        env, _ = tg.make("air_battle", team_size=1)
        obs = jax.ShapeDtypeStruct(env.observation_space().shape, dtype)
        return jax.jit(lambda obs: dogfight(env.entities(obs))).trace(obs)

    # JAX's cache of a constant's dtype lasts as long as the first trace does.
    traces = [trace_script(np.float32)]
    with jax.enable_x64():
        traces.append(trace_script(np.float64))
        traces[-1].lower()
    assert [trace.out_info.dtype for trace in traces] == [np.int32] * 2
